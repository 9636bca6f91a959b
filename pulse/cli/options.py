"""Declare a command once. The declaration feeds the light parser here, and typer.

    class LogsCommand(Command):
        '''Print a run's output.'''

        run: str = argument("RUN", "An id, a name or `last`.", default="last")
        follow: bool = flag("Keep printing until the run ends.", short="-f")

        def execute(self) -> int: ...

Loading typer takes several times as long as all the rest of `pulse run`. So a well-formed
command line is read here, and typer is loaded for completion and usage errors.
"""

from collections.abc import Iterator

from pulse.base.errors import UsageError
from pulse.base.params import Param, argument, declared, flag, option, rest
from pulse_io.hints import Any, ClassVar, Self

__all__ = ["Command", "NeedsTyper", "Param", "argument", "flag", "option", "rest"]

HELP = ("-h", "--help")
RUN_HELP = "An id, its beginning, a name or `last`."


class NeedsTyper(Exception):
    """The command line cannot be run. The message is a fallback for typer's."""


class WantsHelp(NeedsTyper):
    pass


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
        main = cls if cls.__bases__[0] is Command else cls.__bases__[0]
        return {key: getattr(cls, key) for base in (main, *cls.__mro__) for key in declared(base)}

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
            if name in HELP:
                raise WantsHelp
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
