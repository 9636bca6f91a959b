"""The Python face of the commands.

`run` returns a failure. The waits raise one: the code after a wait assumes that it succeeded.
"""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from pulse.base import units, urls
from pulse.base.addresses import Address
from pulse.base.errors import PulseError, UsageError
from pulse.base.params import Param
from pulse.base.workspace import Workspace
from pulse.executor.background import Background
from pulse.probes import probes, waiting, web
from pulse.probes.waiting import DEFAULT_TIMEOUT_S, Readiness, ReadyCheck
from pulse.runs import spec
from pulse.runs.options import RUN_OPTIONS, path
from pulse.runs.result import Result
from pulse.services import services, startup
from pulse.services.criteria import DEFAULT_READY_TIMEOUT_S, Criteria
from pulse.services.startup import Startup
from pulse_io.files import StrPath

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
#: A number, or text such as "db:5432".
Port = int | str
#: Seconds, or text such as "5m".
Duration = float | str


def _taking(rows: Mapping[str, Param]) -> Callable[[F], F]:
    """Show a function's `**options` by name, in `help()` and to editors that ask."""

    def named(function: F) -> F:
        *own, _ = (signature := inspect.signature(function)).parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(key, kind, default=None) for key in rows]
        vars(function)["__signature__"] = signature.replace(parameters=own + more)
        return function

    return named


@_taking(RUN_OPTIONS)
def run(
    command: Sequence[StrPath],
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    **options: object,
) -> Result:
    """Run a command as `pulse run --json` does, and return that result.

    A command that fails, hangs or is not found is a result, not an exception; a bad argument
    is a `UsageError`. The work is done in another process, so this is safe from any thread and
    leaves the caller's signal handlers and children alone. If the caller is interrupted or
    killed, the command's tree is ended.
    """
    given = checked(**options)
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
    if unknown := arguments.keys() - RUN_OPTIONS.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return {key: _value(key, RUN_OPTIONS[key], value) for key, value in arguments.items()}


def wait_port(*ports: Port, timeout: Duration = DEFAULT_TIMEOUT_S, free: bool = False) -> Readiness:
    """Wait until every port accepts connections or, with `free`, refuses them.

    Raises `PulseError`, with what was last seen, if that has not happened in time.
    """
    return _wait(probes.for_ports(_each("port", Address.parse, ports), free=free), timeout)


def probe(
    url: str | None = None,
    *,
    expect: int | str | Sequence[int | str] | None = None,
    contains: str | None = None,
    headers: Mapping[str, str] | None = None,
    method: str | None = None,
    insecure: bool = False,
    ca: StrPath | None = None,
    file: StrPath | None = None,
    socket: StrPath | None = None,
    log: str | None = None,
    match: str | None = None,
    timeout: Duration = DEFAULT_TIMEOUT_S,
    once: bool = False,
) -> Readiness:
    """Wait until all that is given holds, as `pulse probe` does, or raise `PulseError`."""
    lines = [f"{name}: {value}" for name, value in (headers or {}).items()]
    query = {
        "expect": sum(_each("expect", web.statuses, expect), ()),
        "contains": contains,
        "header": _each("headers", web.header, lines),
        "method": _one("method", web.method, method),
        "insecure": insecure,
        "ca": _one("ca", web.authorities, ca),
    }
    checks = probes.for_targets(
        _each("url", urls.checked, url),
        query,
        _each("file", path, file),
        _each("socket", path, socket),
        log,
        _one("match", units.pattern, match),
    )
    return _wait(checks, timeout, once)


@contextmanager
def service(
    command: Sequence[StrPath],
    *,
    port: Port | Sequence[Port] | None = None,
    url: str | None = None,
    ready_log: str | None = None,
    ready_timeout: Duration = DEFAULT_READY_TIMEOUT_S,
    any_owner: bool = False,
    name: str | None = None,
    grace: Duration | None = None,
    signal: str | int | None = None,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[Startup]:
    """Run a service for the length of a `with` block, which begins once it is ready.

    Raises `PulseError` if it dies first, is not ready in time, or finds its port taken. Its
    whole tree ends with the block, and also if this process is killed.
    """
    criteria = Criteria(
        _each("port", Address.parse, port),
        _each("url", urls.checked, url),
        _one("ready_log", units.pattern, ready_log),
        _one("ready_timeout", units.duration, ready_timeout) or 0,
        any_owner,
    )
    workspace = Workspace.find(folder := os.path.abspath(cwd or os.getcwd()))
    given = checked(name=name, grace=grace, signal=signal)
    wanted = services.service_spec(workspace, words(command), criteria, given, folder)
    with services.tethered(workspace, wanted, criteria, env=env) as found:
        if not found.ready:
            raise PulseError("\n  ".join(startup.words(found)), found.exit_code)
        yield found
    if died := startup.death(found):
        warnings.warn("\n  ".join(died), RuntimeWarning, stacklevel=3)


def _wait(checks: list[ReadyCheck], timeout: Duration, once: bool = False) -> Readiness:
    outcome = waiting.wait_for(checks, _one("timeout", units.duration, timeout) or 0, once=once)
    if not outcome.ready:
        raise PulseError("\n  ".join(waiting.words(outcome)), outcome.exit_code)
    return outcome


def _value(argument: str, row: Param, given: object) -> Any:
    if row.kind == "flag":
        return bool(given)
    return (_each if row.many else _one)(argument, row.parse, given)


def _one(argument: str, parse: Callable[[str], T], value: object) -> T | None:
    """An argument, through the parser of the flag that it stands for."""
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    try:
        text = f"{value:f}" if isinstance(value, float) else str(value)
        return None if value is None else parse(text)
    except ValueError as error:
        raise UsageError(f"{argument}: {error}") from None


def _each(argument: str, parse: Callable[[str], T], given: object) -> tuple[T, ...]:
    values = given if isinstance(given, list | tuple | range) else [given]
    return tuple(found for value in values if (found := _one(argument, parse, value)) is not None)
