"""Turn parsed JSON into the type that a hint names, or raise TypeError for what does not fit.

pydantic and cattrs do this too, but take longer to load than a whole run.
"""

from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, cast, get_args, get_origin, get_type_hints

Decoder = Callable[[Any], Any]


@cache
def decoder(hint: Any) -> Decoder:
    """A class may take over with `from_json`. A key that is absent takes its default."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if hint is Any or hint is object:
        return lambda value: value
    if hasattr(hint, "from_json"):
        return cast(Decoder, hint.from_json)
    if words := _literal_words(hint):
        return lambda value: value if value in words else _refuse(value)
    if kind in (Union, UnionType):
        return _either([decoder(part) for part in parts if part is not NoneType], NoneType in parts)
    if kind is float:
        return lambda value: float(_a(value, int, float))
    if hint == tuple[()]:
        return lambda value: () if value == [] else _refuse(value)
    if not parts and hasattr(hint, "__annotations__"):
        return _record(hint)
    if not parts:
        return lambda value: value if isinstance(value, kind) else _refuse(value)
    each = [decoder(part) for part in parts if part is not ...]
    if kind is dict:
        return lambda value: {key: each[1](item) for key, item in _a(value, dict).items()}
    if kind is tuple and ... not in parts:
        return lambda value: tuple(f(item) for f, item in zip(each, _a(value, list), strict=True))
    return lambda value: kind(map(each[0], _a(value, list)))


def _literal_words(hint: Any) -> tuple[Any, ...]:
    """What a `Literal` allows, be it from `typing` or `hints`. Empty for any other type."""
    return get_args(hint) if get_origin(hint) is Literal else getattr(hint, "__words__", ())


def _record(shape: Any) -> Decoder:
    """A NamedTuple, from an object or a list, or a kind of dict, which keeps unknown keys."""
    hints = {name: hint for name, hint in _hints(shape, {}).items() if name[0] != "_"}
    fields = [(name, _simple_types(hint), decoder(hint)) for name, hint in hints.items()]
    required = frozenset(getattr(shape, "__required_keys__", ()))

    def decode(value: Any) -> Any:
        if isinstance(value, list) and issubclass(shape, tuple):
            value = dict(zip(hints, value, strict=False))
        if missing := required.difference(_a(value, dict)):
            raise TypeError(f"{min(missing)} is missing")
        known = {
            name: each if type(each := value[name]) in simple else field(each)
            for name, simple, field in fields
            if name in value
        }
        return shape(value | known) if issubclass(shape, dict) else shape(**known)

    return decode


def _simple_types(hint: Any) -> set[type]:
    """Those that fit as they are. Most values have one, and `ps` may read a hundred records."""
    choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return {NoneType, bool, int, float, str}.intersection(choices)


def _hints(shape: Any, unchecked: dict[str, Any]) -> dict[str, Any]:
    try:
        return get_type_hints(shape, localns=unchecked)
    except NameError as error:  # A name that is imported only for the type checker.
        return _hints(shape, unchecked | {str(error.name): Any})


def _either(choices: list[Decoder], optional: bool) -> Decoder:
    *others, last = choices

    def decode(value: Any) -> Any:
        if value is None and optional:
            return None
        for choice in others:
            try:
                return choice(value)
            except TypeError:
                continue
        return last(value)

    return decode


def _a(value: Any, *kinds: type) -> Any:
    return value if isinstance(value, kinds) else _refuse(value)


def _refuse(value: Any) -> None:
    raise TypeError(f"{value!r:.40} is out of place")
