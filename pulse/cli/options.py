"""Declare a command once. The declaration feeds the light parser here, and typer.

    class Logs(Command):
        '''Print a run's output.'''

        run: str = argument("RUN", "An id, a name or `last`.", default="last")
        follow: bool = flag("Keep printing until the run ends.", short="-f")

        def execute(self) -> int: ...

Loading typer takes several times as long as all the rest of `pulse run`. So a well-formed
command line is read here, and typer is loaded for help, completion and usage errors.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pulse.base.errors import UsageError


class Param(NamedTuple):
    kind: Literal["flag", "option", "argument", "rest"]
    help: str
    metavar: str = ""
    parse: Callable[[str], Any] = str
    default: Any = None
    many: bool = False
    required: bool = False
    name: str = ""
    short: str = ""


def flag(help: str, **details: Any) -> Any:
    """`--name`, true when given."""
    return Param("flag", help, default=False, **details)


def option(metavar: str, parse: Callable[[str], Any], help: str, **details: Any) -> Any:
    """`--name VALUE`. With `many=True` it may be repeated, and gives a list."""
    return Param("option", help, metavar, parse, **details)


def argument(metavar: str, help: str, **details: Any) -> Any:
    """A positional word, required unless it has a `default`. With `many=True`, all that remain."""
    return Param("argument", help, metavar, required="default" not in details, **details)


def rest(metavar: str, help: str, *, required: bool = True) -> Any:
    """A wrapped command: everything from the first word that is not one of our options."""
    return Param("rest", help, metavar, many=True, required=required)


class NeedsTyper(Exception):
    """The command line asks for help or is malformed. The message is a fallback for typer's."""


class Command:
    """A command's options are its attributes, and its docstring is its help."""

    subcommands: ClassVar[dict[str, type["Command"]]] = {}
    #: Every option as (attribute, value), in the order typed, for commands where that matters.
    given: list[tuple[str, Any]]

    json: bool = flag("Print the result as one JSON object.")

    def execute(self) -> int:
        """Do the work and return the exit code. A mere group of subcommands leaves this out."""
        raise UsageError(f"choose one of: {', '.join(self.subcommands)}")

    @classmethod
    def params(cls) -> dict[str, Param]:
        """The declarations by attribute: those of its main base, its own, then any others."""
        found: dict[str, Param] = {}
        main = cls if cls.__bases__[0] is Command else cls.__bases__[0]
        for base in (main, *cls.__mro__):
            for attribute in vars(base):
                param = getattr(cls, attribute, None)
                if isinstance(param, Param) and attribute not in found:
                    spelled = "--" + attribute.rstrip("_").replace("_", "-")
                    named = param.kind in ("flag", "option")
                    name = param.name or (spelled if named else param.metavar)
                    found[attribute] = param._replace(name=name)
        return found

    @classmethod
    def parse(cls, words: list[str]) -> Self:
        params = cls.params()
        command = cls()
        command.given = list(_read(params, words))
        for attribute, param in params.items():
            values = [value for name, value in command.given if name == attribute]
            if param.required and not values:
                raise NeedsTyper(f"{param.name} is missing")
            setattr(command, attribute, values if param.many else [param.default, *values][-1])
        return command


def _read(params: dict[str, Param], words: list[str]) -> Iterator[tuple[str, Any]]:
    options = {
        name: attribute
        for attribute, param in params.items()
        for name in (param.name, param.short)
        if name.startswith("-")
    }
    slots = [name for name, param in params.items() if param.kind in ("argument", "rest")]
    remaining, literal = iter(words), False
    for word in remaining:
        if word == "--" and not literal:
            literal = True
        elif word.startswith("-") and word != "-" and not literal:
            name = word.partition("=")[0]
            if name not in options:
                raise NeedsTyper(f"no such option: {name}")
            yield options[name], _option_value(params[options[name]], word, remaining)
        elif slots:
            param = params[slots[0]]
            literal = literal or param.kind == "rest"
            yield slots[0] if param.many else slots.pop(0), _convert(param, word)
        else:
            raise NeedsTyper(f"unexpected argument: {word}")


def _option_value(param: Param, word: str, remaining: Iterator[str]) -> Any:
    _, equals, attached = word.partition("=")
    if param.kind == "flag":
        if equals:
            raise NeedsTyper(f"{param.name} takes no value")
        return True
    text = attached if equals else next(remaining, None)
    if text is None or (text == "--" and not equals):
        raise UsageError(f"{param.name} needs a value: {param.metavar}")
    return _convert(param, text)


def _convert(param: Param, text: str) -> Any:
    try:
        return param.parse(text)
    except ValueError as error:
        raise UsageError(f"{param.name}: {error}") from None
