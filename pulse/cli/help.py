"""Answers a command line that cannot be run: with help, completions or a usage error."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace
from pulse.cli import catalog
from pulse.cli.options import HELP, Command, NeedsTyper, Param, WantsHelp

if TYPE_CHECKING:
    import typer

_COMPLETED_RUNS = 30


def explain(words: list[str], reason: NeedsTyper) -> int:
    from pulse.cli import help_pages

    asked, remaining = catalog.resolve(words)
    if asked and isinstance(reason, WantsHelp):
        help_pages.page_of(" ".join(words[: len(words) - len(remaining)]), asked)
    elif (words or ["-h"])[0] in HELP and "_PULSE_COMPLETE" not in os.environ:
        help_pages.overview()
    else:
        return _through_typer(words, asked, str(reason))
    return 0


def _through_typer(words: list[str], asked: type[Command] | None, fallback: str) -> int:
    import typer

    def root(version: bool = typer.Option(False, "--version")) -> None:
        pass

    app = typer.Typer(context_settings={"help_option_names": list(HELP)})
    app.callback()(root)
    for name in (name for names in catalog.GROUPS.values() for name in names):
        # Loading every command is slow, and is needed only if none was named.
        if (not asked or name == words[0]) and (command := catalog.load(name)):
            _add(app, name, command, asked)
    try:
        code = app(args=words, prog_name="pulse", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        where = context.command_path if context else "pulse"
        message = getattr(error, "format_message", error.__str__)().rstrip(".")
        if "--header" in words and "extra argument" in message:
            message = "unexpected argument: a header needs quotes"  # Its value may be a secret.
        raise UsageError(f"{message}; see `{where} --help`") from None
    if code is None:
        raise UsageError(fallback)
    return int(code)


def _add(
    app: "typer.Typer", name: str, command: type[Command], asked: type[Command] | None
) -> None:
    params = command.params()
    positional = {key for key, param in params.items() if param.kind in ("argument", "rest")}
    summary = (inspect.getdoc(command) or "").split("\n")[0]
    # typer has no group that also takes arguments, as `pulse budget` does. For an error in that
    # command itself, it is a plain one.
    if command.subcommands and not (positional and command is asked):
        branch = type(app)()
        options = {key: param for key, param in params.items() if key not in positional}
        branch.callback(invoke_without_command=True)(_stand_in(options))
        for child_name, child in command.subcommands.items():
            _add(branch, child_name, child, asked)
        app.add_typer(branch, name=name, help=summary)
        return
    wraps = any(param.kind == "rest" for param in params.values())
    settings = {"allow_interspersed_args": not wraps}
    app.command(name, help=summary, context_settings=settings)(_stand_in(params))


def _stand_in(params: dict[str, Param]) -> Callable[..., None]:
    """A function that does nothing, with the signature that typer reads these options from."""

    def function(**_: Any) -> None:
        pass

    parameters = [_parameter(attribute, param) for attribute, param in params.items()]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _parameter(attribute: str, param: Param) -> inspect.Parameter:
    import typer

    annotation: Any = list[str] if param.many else str
    default: Any = ... if param.required else None
    shown: dict[str, Any] = {"help": param.help, "metavar": param.metavar}
    if param.metavar in ("RUN", "SOURCE"):
        shown["autocompletion"] = _runs
    if param.kind == "flag":
        annotation, default = bool, False
    if param.kind in ("flag", "option"):
        declared = typer.Option(default, *filter(None, (param.name, param.short)), **shown)
    else:
        declared = typer.Argument(default, **shown)
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(attribute, kind, default=declared, annotation=annotation)


def _runs(incomplete: str) -> list[str]:
    """The names and ids of live and recent runs. Only plain words, which a shell leaves as text."""
    from pulse.runs import lookup, shell_store

    found = {"last": None}
    with suppress(OSError, PulseError):
        for workspace in (project := Workspace.find(), *shell_store.existing(project)):
            recent = islice(lookup.recent(workspace), _COMPLETED_RUNS)
            for run, record in lookup.read_all([*lookup.unfinished(workspace), *recent])[0]:
                found |= dict.fromkeys((record.spec.name or run.id, run.id))
    plain = (word for word in found if word.replace("-", "").replace("_", "").isalnum())
    return [word for word in plain if word.startswith(incomplete)]
