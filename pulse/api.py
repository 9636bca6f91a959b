"""`pulse.run`: the Python face of `pulse run`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pulse.errors import UsageError
from pulse.executor import spec
from pulse.executor.background import Background
from pulse.executor.result import Result
from pulse.workspace import Workspace
from pulse_io.files import StrPath

#: Seconds, or text such as "5m".
Duration = float | str


def run(
    command: Sequence[StrPath],
    *,
    timeout: Duration | None = None,
    idle: Duration | None = None,
    stuck: Duration | None = None,
    stall: Duration | None = None,
    max_memory: int | str | None = None,
    grace: Duration | None = None,
    signal: str | int | None = None,
    keep_background: bool = False,
    pty: bool = False,
    name: str | None = None,
    tail: int | None = None,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Result:
    """Run a command as `pulse run --json` does, and return that result.

    A command that fails, hangs or is not found is a result, not an exception; a bad argument
    is a `UsageError`. The work is done in another process, so this is safe from any thread and
    leaves the caller's signal handlers and children alone. If the caller is interrupted or
    killed, the command's tree is ended.
    """
    limits = {"timeout": timeout, "idle": idle, "stuck": stuck, "stall": stall, "grace": grace}
    given = checked(**limits, max_memory=max_memory, signal=signal, tail=tail, name=name)
    given |= {"keep_background": keep_background, "pty": pty}
    folder = os.path.abspath(cwd or os.getcwd())
    workspace = Workspace.find(folder)
    wanted = spec.make_spec(workspace, words(command), given, cwd=folder)
    with Background(workspace, wanted, env=env) as job:
        return job.result()


def words(command: Sequence[StrPath]) -> list[str]:
    if isinstance(command, str | bytes):
        raise UsageError(f'{command!r} should be a list of words, such as ["sh", "-c", ...]')
    return [os.fsdecode(word) for word in command]


def checked(**arguments: object) -> dict[str, Any]:
    """Put arguments named after fields of a spec through the parsers of their flags."""
    parsers: dict[str, Callable[[str], Any]] = {**spec.SETTINGS, "name": spec.label}
    values = {}
    for key, value in arguments.items():
        try:
            if value is not None:
                values[key] = parsers[key](f"{value:f}" if isinstance(value, float) else str(value))
        except ValueError as error:
            raise UsageError(f"{key}: {error}") from None
    return values
