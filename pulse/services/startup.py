"""What starting a service came to, as a value and in words."""

import io
import os
import re
import time
from typing import Literal

from pulse.base import units
from pulse.base.workspace import shown
from pulse.diagnose import Diagnosis
from pulse.probes.waiting import FAILED, CheckReport, evidence
from pulse.runs import excerpt, port_holders, summary
from pulse.runs.port_holders import PortOwner
from pulse.runs.result import JsonObject, Result
from pulse_io.lines import last_bytes
from pulse_io.text import one_line, plain

_LAST_LINES = 15
_MOST_CHECKS = 6
_MOST_ERRORS, _SEARCHED, _SETTLING_S = 12, 4 << 20, 0.5
_SERVER_TROUBLE = (
    rf"(?i)\berr\b|emerg|{excerpt.TROUBLE_WORDS}"
    r'|"level":[56]0\b'  # As pino and bunyan number their errors.
    r"|(?:HTTP/[\d.]+\"|\b(?:GET|POST|PUT|PATCH|DELETE) \S+|status\W{1,3}) ?5\d\d\b"
)


# ruff: noqa: RUF012
class Startup(JsonObject):
    """A service, and whether it became ready."""

    #: None if nothing was started, because a port was taken.
    run: str | None = None
    name: str | None = None
    pid: int | None = None
    log: str | None = None

    #: `started` is `ready` for a run that was given no criterion. `taken` is about a port.
    state: Literal["ready", "started", "ended", "taken", "timeout"] = "ended"
    ready: bool = False
    #: 0 if ready, 124 if not in time, else 1.
    exit_code: int = FAILED
    already_running: bool = False
    waited_s: float = 0.0
    checks: list[CheckReport] = []
    #: The TCP ports that its processes listened on.
    ports: list[int] = []

    #: Whoever has a port that was `taken`.
    holder: PortOwner | None = None
    diagnosis: Diagnosis | None = None
    #: The run's own result, if it has ended.
    result: Result | None = None
    #: Under `pulse with`: the errors that it printed during a test that failed.
    errors: list[str] = []
    notes: list[str] = []
    next: str | None = None


def advice(found: Startup, wanted: list[int], timeout: float) -> str | None:
    """What to do about a service that is not ready."""
    if holder := found.holder:
        if holder["run"]:
            return f"pulse stop {holder['run']}"
        whom = f"end pid {holder['pid']} if it is stale" if holder["pid"] else "free the port"
        return f"{whom}, or choose another port"
    if found.state == "ended":
        return found.result.next if found.result else None
    if found.already_running:
        return f"pulse why {found.run}"
    if found.ports and wanted and not set(wanted) & set(found.ports):
        return f"wait for the port that it does open: --port {found.ports[0]}"
    diagnosis = found.diagnosis
    if diagnosis and diagnosis["working"]:
        return f"it was still working; try --ready-timeout {units.show_duration(timeout * 2)}"
    # That it is a server, and belongs under `pulse start`, is no news here.
    if diagnosis and diagnosis["cause"] not in ("server", "sleeping", "unknown"):
        return diagnosis["advice"]
    return f"pulse logs {found.run}"


def words(found: Startup) -> list[str]:
    """A headline, then the evidence and the next step."""
    called = found.name or found.run or "the service"
    waited = units.show_duration(found.waited_s)
    seen = evidence(found.checks)[:_MOST_CHECKS]
    if found.holder:
        lines = _taken(found, found.holder, called)
    elif found.state == "ended" and found.result:
        lines = _ended(found, found.result, called)
    elif found.state == "timeout":
        fate = "it is still running" if found.already_running else "ended it"
        lines = [
            f"{called} was not ready after {waited}; {fate} (exit {found.exit_code})",
            *seen,
            *_late(found),
        ]
    else:
        state = f"is ready after {waited}" if found.state == "ready" else "has started"
        state = "is already running" if found.already_running else state
        run = f"run {found.run}, " if found.name else ""
        lines = [f"{called} {state} ({run}pid {found.pid})", *seen]
    lines += [f"note: {note}" for note in found.notes]
    if found.log and not (found.result and found.result.ending == "not-started"):
        lines.append(f"log: {one_line(shown(found.log), 300)}")
    return lines + ([f"next: {found.next}"] if found.next and len(found.next) <= 600 else [])


def as_failure(found: Startup, test: Result) -> Result:
    """A service that was never ready, as the result of the test that it kept from starting."""
    tail = found.result.tail if found.result else []
    reason = words(found)[0]
    return Result(test, ending="not-started", exit_code=found.exit_code, reason=reason, tail=tail)


def death(found: Startup) -> list[str]:
    """The same for a service that ended while it was needed. Empty for one that lasted."""
    result = found.result
    if found.state != "ended" or not result or (result.ok and not found.checks):
        return []
    headline = f"{found.name or found.run} ended under the test: {summary.headline(result)}"
    return [headline, *_last_words(result), f"next: pulse logs {found.run}"]


def log_size(found: Startup) -> int:
    return os.path.getsize(found.log) if found.log and os.path.exists(found.log) else 0


def errors_since(found: Startup, mark: int) -> list[str]:
    """The errors in what a service has printed since its log had the size `mark`."""
    import budget

    # What it printed just before its last answer may still be on its way to the log.
    size, deadline = -1, time.monotonic() + _SETTLING_S
    while size != (size := log_size(found)) and time.monotonic() < deadline:
        time.sleep(0.05)
    new = min(size - mark if size >= mark else size, _SEARCHED)
    if not (found.log and new):
        return []
    lines = budget.digest(io.BytesIO(last_bytes(found.log, new)), _MOST_ERRORS, within=1).lines
    troubled = any(re.search(_SERVER_TROUBLE, line.text) for line in lines)
    return [plain(line.text)[:200] for line in lines] if troubled else []


def meanwhile(found: Startup) -> list[str]:
    """What a service that lasted has to say about a test that failed."""
    called, log = found.name or found.run, one_line(shown(found.log or "none"), 300)
    if not found.errors:
        return [f"service {called} printed no error during the test; log: {log}"]
    errors = (f"| {line}" for line in found.errors)
    return [f"service {called} printed errors during the test:", *errors, f"log: {log}"]


def _last_words(result: Result) -> list[str]:
    """Why a run whose output nobody saw has ended: its digest and its last lines."""
    brief = Result(result, tail=result.tail[-_LAST_LINES:], log=None, next=None)
    found = summary.summarize(brief, with_tail=True)
    tail = [f"  | {plain(line)[:160]}" for line in found.tail if line.strip()]
    return found.details + (["its last output:", *tail] if tail else [])


def _taken(found: Startup, holder: PortOwner, called: str) -> list[str]:
    fate = "was ended" if found.run else "was not started"
    fate = "does not have it" if found.already_running else fate
    helper = "note: if a helper such as Docker publishes the port for it, add --any-owner"
    return [
        f"port {holder['port']} is someone else's, so {called} {fate}",
        f"held by: {port_holders.name(holder)}",
        *([] if holder["run"] else [helper]),
    ]


def _ended(found: Startup, result: Result, called: str) -> list[str]:
    if result.ending in ("skipped", "refused"):
        return [summary.headline(result), *(f"note: {note}" for note in result.notes)]
    if result.ending == "not-started":
        return [f"{called} could not be started: {result.reason}"]
    when = "has already ended" if not found.checks else "ended before it was ready"
    return [f"{called} {when}: {summary.headline(result)}", *_last_words(result)]


def _late(found: Startup) -> list[str]:
    lines = [f"ports it opened: {', '.join(map(str, found.ports[:20])) or 'none'}"]
    if found.diagnosis:
        lines.append(f"why: {one_line(found.diagnosis['summary'], 400)}")
        lines += summary.where(found.diagnosis)
    if found.result and any(found.result.tail):
        lines.append(f"last line: {one_line(next(filter(None, reversed(found.result.tail))))}")
    return lines
