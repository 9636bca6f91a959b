"""The Python face of the commands.

`run` returns a failure. The waits raise one: the code after a wait assumes that it succeeded.
"""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from pulse.base import units, urls
from pulse.base.addresses import Address
from pulse.base.errors import PulseError, UsageError
from pulse.base.params import Param
from pulse.base.workspace import Workspace
from pulse.executor.background import Background
from pulse.probes import probes, waiting, web
from pulse.probes.waiting import DEFAULT_TIMEOUT_S, Readiness, ReadyCheck
from pulse.runs import lookup, spec
from pulse.runs.options import ALERT_OPTIONS, IN_FRONT_ONLY, RUN_OPTIONS, WAYS_ON, path
from pulse.runs.result import Result
from pulse.services import following, services, startup, stopping
from pulse.services.criteria import READY_OPTIONS, Criteria
from pulse.services.startup import Startup
from pulse.services.stopping import Stop
from pulse_io.files import StrPath

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
#: A number, or text such as "db:5432".
Port = int | str
#: Seconds, or text such as "5m".
Duration = float | str

_OF_A_RUN = {
    k: row for k, row in (RUN_OPTIONS | ALERT_OPTIONS).items() if k not in ("stdin", "keepalive")
}
_OF_A_SERVICE = {
    key: row for key, row in (READY_OPTIONS | _OF_A_RUN).items() if key not in IN_FRONT_ONLY
}


def _taking(rows: Mapping[str, Param]) -> Callable[[F], F]:
    """Show a function's `**options` by name, in `help()` and to editors that ask."""

    def named(function: F) -> F:
        *own, _ = (signature := inspect.signature(function)).parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(key, kind, default=None) for key in rows]
        vars(function)["__signature__"] = signature.replace(parameters=own + more)
        return function

    return named


@_taking(_OF_A_RUN)
def run(
    command: Sequence[StrPath],
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    watch: bool = False,
    choice: str | None = None,
    ruled_out: str | None = None,
    **options: object,
) -> Result:
    """Run a command as `pulse run --json` does, and return that result.

    Options are named after the flags, but `--env` is `needs_env` and `--yield` is `yield_`. A job
    that is handed back has no `ending`, and outlives this process.

    A command that fails, hangs or is not found is a result, not an exception; a bad argument
    is a `UsageError`. The work is done in another process, so this is safe from any thread and
    leaves the caller's signal handlers and children alone. If the caller is interrupted or
    killed, the command's tree is ended.
    """
    if not isinstance(env, Mapping | None):
        raise UsageError("`env` is the whole environment, as a dict; `--env NAME` is `needs_env`")
    given = checked(**options)
    folder = os.path.abspath(cwd or os.getcwd())
    workspace = Workspace.find(folder)
    wanted = spec.make_spec(workspace, words(command), given, cwd=folder, watched=watch)
    chosen = way_on(choice, ruled_out)
    with ExitStack() as cleanup:
        apart = Background(workspace, wanted, detached=bool(wanted.yield_), env=env, chosen=chosen)
        job = cleanup.enter_context(apart)
        if wanted.yield_ and (so_far := following.hand_back(job, wanted.yield_)):
            cleanup.pop_all()
            job.leave()
            return so_far
        return job.result()


def way_on(choice: str | None, ruled_out: str | None) -> tuple[str, str] | None:
    if choice and choice in WAYS_ON and ruled_out and ruled_out.strip():
        return choice, ruled_out
    if choice or ruled_out:
        raise UsageError("`choice` (level, scope or help) and `ruled_out` go together")
    return None


def words(command: Sequence[StrPath]) -> list[str]:
    if isinstance(command, str | bytes):
        raise UsageError(f'{command!r} should be a list of words, such as ["sh", "-c", ...]')
    return [os.fsdecode(word) for word in command]


def checked(**arguments: object) -> dict[str, Any]:
    """Put arguments named after fields of a spec through the parsers of their flags."""
    return _values(_OF_A_RUN, arguments)


def wait_port(*ports: Port, timeout: Duration = DEFAULT_TIMEOUT_S, free: bool = False) -> Readiness:
    """Wait until every port accepts connections or, with `free`, refuses them.

    Raises `PulseError`, with what was last seen, if that has not happened in time.
    """
    return _wait(probes.for_ports(_each("port", Address.parse, ports), free=free), timeout)


@_taking(web.QUERY_OPTIONS)
def probe(
    url: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    file: StrPath | None = None,
    socket: StrPath | None = None,
    log: str | None = None,
    match: str | None = None,
    timeout: Duration = DEFAULT_TIMEOUT_S,
    once: bool = False,
    **options: object,
) -> Readiness:
    """Wait until all that is given holds, as `pulse probe` does, or raise `PulseError`."""
    checks = probes.for_targets(
        _each("url", urls.checked, url),
        _with_headers(_values(web.QUERY_OPTIONS, options), headers),
        _each("file", path, file),
        _each("socket", path, socket),
        log,
        _one("match", units.pattern, match),
    )
    return _wait(checks, timeout, once)


@contextmanager
@_taking(_OF_A_SERVICE)
def service(
    command: Sequence[StrPath],
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    watch: bool = False,
    **options: object,
) -> Iterator[Startup]:
    """Run a service for the length of a `with` block, which begins once it is ready.

    It takes the options of `pulse start`. Raises `PulseError` if it dies first, is not ready in
    time, or finds its port taken. Its whole tree ends with the block, and also if this process
    is killed.
    """
    with services.temporary(*_service(command, cwd, headers, watch, options), env=env) as found:
        yield _if_ready(found)
    if died := startup.death(found):
        warnings.warn("\n  ".join(died), RuntimeWarning, stacklevel=3)


@_taking(_OF_A_SERVICE)
def start(
    command: Sequence[StrPath],
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    watch: bool = False,
    **options: object,
) -> Startup:
    """Start a server or a long job that outlives this process, as `pulse start` does.

    Returns once it is ready, and raises as `service` does.
    """
    return _if_ready(services.start(*_service(command, cwd, headers, watch, options), env=env))


def wait(
    run: str | Startup = "last", *, timeout: Duration = 0, cwd: StrPath | None = None
) -> Result:
    """A run's result. If `timeout` comes first, its `ending` is None and the run goes on."""
    seconds = _one("timeout", units.duration, timeout) or 0
    if isinstance(run, Startup) and run.result and not run.run:  # A step that was skipped.
        return run.result
    return following.wait([lookup.find(*_whereabouts(run, cwd))], seconds)[0]


def stop(run: str | Startup, *, cwd: StrPath | None = None) -> list[Stop]:
    """End a run, or all of that name. Raises `PulseError` if a process or a port is left."""
    if isinstance(run, Startup) and not run.run:
        return []
    stops = stopping.stop(stopping.meant_by(*_whereabouts(run, cwd)))
    if failures := [line for each in stops if not each.ok for line in stopping.words(each)]:
        raise PulseError("\n  ".join(failures))
    return stops


def _service(
    command: Sequence[StrPath],
    cwd: StrPath | None,
    headers: Mapping[str, str] | None,
    watch: bool,
    options: Mapping[str, object],
) -> tuple[Workspace, spec.Spec, Criteria]:
    given = _with_headers(_values(_OF_A_SERVICE, options), headers)
    criteria = Criteria.of(given)
    workspace = Workspace.find(folder := os.path.abspath(cwd or os.getcwd()))
    given |= criteria.as_service()
    wanted = spec.make_spec(workspace, words(command), given, cwd=folder, watched=watch)
    return workspace, wanted, criteria


def _if_ready(found: Startup) -> Startup:
    if not found.ready:
        raise PulseError("\n  ".join(startup.words(found)), found.exit_code)
    return found


def _whereabouts(run: str | Startup, cwd: StrPath | None) -> tuple[Workspace, str]:
    if isinstance(run, str):
        return Workspace.find(os.fspath(cwd or os.getcwd())), run
    work = os.path.dirname(os.path.dirname(run.log or ""))  # It may have been begun elsewhere.
    found = Workspace.find(os.path.dirname(work) or None)
    return found._replace(work=work or found.work), run.run or ""


def _with_headers(given: dict[str, Any], headers: Mapping[str, str] | None) -> dict[str, Any]:
    lines = [f"{name}: {value}" for name, value in (headers or {}).items()]
    return given | {"header": given.get("header", ()) + _each("headers", web.header, lines)}


def _wait(checks: list[ReadyCheck], timeout: Duration, once: bool = False) -> Readiness:
    outcome = waiting.wait_for(checks, _one("timeout", units.duration, timeout) or 0, once=once)
    if not outcome.ready:
        raise PulseError("\n  ".join(waiting.words(outcome)), outcome.exit_code)
    return outcome


def _values(rows: Mapping[str, Param], given: Mapping[str, object]) -> dict[str, Any]:
    if unknown := given.keys() - rows.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    found = {key: _value(key, rows[key], value) for key, value in given.items()}
    return {key: v for key, v in found.items() if not (v is None or v is False or v == ())}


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
