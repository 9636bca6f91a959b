"""Help, shell completion and usage errors: the declarations, handed to typer."""

import inspect
from collections.abc import Callable
from typing import Any

import typer

import pulse
from pulse.base.errors import UsageError
from pulse.cli import catalog
from pulse.cli.options import Command, Param
from pulse.runs.options import GROUPS


def explain(words: list[str], fallback: str) -> int:
    """Answer a command line that the light parser could not run."""
    asked, _ = catalog.resolve(words)
    app = typer.Typer(
        help=pulse.__doc__,
        context_settings={"help_option_names": ["-h", "--help"]},
        rich_markup_mode="markdown",
    )
    app.callback()(_root)
    for group, names in catalog.GROUPS.items():
        for name in names:
            # Loading every command is slow, and only the overview needs them all.
            if (not asked or name == words[0]) and (command := catalog.load(name)):
                _add(app, name, command, asked, group)
    try:
        code = app(args=words or ["--help"], prog_name="pulse", standalone_mode=False)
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


def _root(
    version: bool = typer.Option(False, "--version", help="Print the version.", metavar=""),
) -> None:
    pass


def _add(
    app: typer.Typer,
    name: str,
    command: type[Command],
    asked: type[Command] | None,
    group: str | None = None,
) -> None:
    params = dict(sorted(command.params().items(), key=lambda row: GROUPS.index(row[1].group)))
    positional = {key for key, param in params.items() if param.kind in ("argument", "rest")}
    described: dict[str, Any] = {"help": inspect.getdoc(command), "rich_help_panel": group}
    # typer has no group that also takes arguments, as `pulse budget` does. Asked about that
    # command itself, we show it as a plain one and list its subcommands underneath.
    if command.subcommands and not (positional and command is asked):
        branch = typer.Typer()
        options = {key: param for key, param in params.items() if key not in positional}
        branch.callback(invoke_without_command=True)(_stand_in(options))
        for child_name, child in command.subcommands.items():
            _add(branch, child_name, child, asked)
        app.add_typer(branch, name=name, **described)
        return
    wraps = any(param.kind == "rest" for param in params.values())
    epilog = "\n\n".join(
        f"`pulse {name} {child_name}`: {(inspect.getdoc(child) or '').splitlines()[0]}"
        for child_name, child in command.subcommands.items()
    )
    settings = {"allow_interspersed_args": not wraps}
    app.command(name, epilog=epilog, context_settings=settings, **described)(_stand_in(params))


def _stand_in(params: dict[str, Param]) -> Callable[..., None]:
    """A function that does nothing, with the signature that typer reads these options from."""

    def function(**_: Any) -> None:
        pass

    parameters = [_parameter(attribute, param) for attribute, param in params.items()]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _parameter(attribute: str, param: Param) -> inspect.Parameter:
    annotation: Any = list[str] if param.many else str
    default: Any = ... if param.required else None
    names = filter(None, (param.name, param.short))
    shown: dict[str, Any] = {"help": param.help, "metavar": param.metavar}
    if param.kind == "flag":
        annotation, default = bool, False
    if param.kind in ("flag", "option"):
        declared = typer.Option(default, *names, rich_help_panel=param.group, **shown)
    else:
        declared = typer.Argument(default, **shown)
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(attribute, kind, default=declared, annotation=annotation)
