"""`typing`, for the modules that run in front of every command.

Loading `typing` and building its classes would be a tenth of `pulse run -- true`, so pulse's own
processes get stand-ins. A type checker and a program that imports our packages get the real ones.
"""

import sys
from collections import namedtuple

__all__ = [
    "TYPE_CHECKING",
    "Any",
    "ClassVar",
    "Generic",
    "Literal",
    "NamedTuple",
    "NoReturn",
    "Protocol",
    "Self",
    "TypeVar",
]

TYPE_CHECKING = False
if TYPE_CHECKING or "pulse_io.bytecode" not in sys.modules:  # Only the launcher loads that.
    from typing import (
        Any,
        ClassVar,
        Generic,
        Literal,
        NamedTuple,
        NoReturn,
        Protocol,
        Self,
        TypeVar,
    )
else:

    class Generic:
        def __class_getitem__(cls, _parameters):
            return cls

    class Literal:
        def __class_getitem__(cls, words):
            words = words if isinstance(words, tuple) else (words,)
            return type("Word", (str,), {"__words__": words})

    class _TupleMaker(type):
        def __new__(cls, name, _bases, body):
            fields = type(name, (), body).__annotations__
            defaults = [body.pop(field) for field in fields if field in body]
            base = namedtuple(name, fields, defaults=defaults)
            return type(name, (base,), body | {"__slots__": ()})

    def TypeVar(_name):  # noqa: N802
        return object

    NamedTuple = type.__new__(_TupleMaker, "NamedTuple", (), {})
    ClassVar = Generic
    Any = NoReturn = Protocol = Self = object
