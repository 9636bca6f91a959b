"""Puts each way of ending into the result: its code, its reason and what to do next."""

from __future__ import annotations

import errno
import os
import re
import signal
from collections.abc import Iterable

from pulse.base import units
from pulse.base.errors import PULSE_FAILED
from pulse.runs import excerpt
from pulse.runs.excerpt import MOST_TAIL_LINES, TAIL_BYTES, TAIL_LINES
from pulse.runs.result import BROKEN_PIPE, LIMIT_CODES, NOT_EXECUTABLE, NOT_FOUND, Result
from pulse_io import quoting
from pulse_io.hints import TYPE_CHECKING
from pulse_io.text import one_line

if TYPE_CHECKING:
    from pulse.diagnose import Diagnosis
    from pulse.executor.limits import Breach
    from pulse.executor.log import Log
    from pulse.executor.relay import Sink
    from pulse.runs.spec import Spec


_SCREEN_LINES, _SCREEN_BYTES = 24, 24 * 200
_RECENT_LINES = 30
_NO_TERMINAL = (
    rb"(?i)/dev/tty|not a (tty|terminal)|no tty|terminal is required|GetPassWarning"
    rb"|could not read (Username|Password)"
)
_KILLED = 128 + 9
_ONLY_IN_CMD = ("assoc", "call", "for", "if", "mklink", "pause", "ver", "vol")
_BUILT_IN = {"cat", "cd", "cls", "copy", "cp", "del", "dir", "echo", "erase", "ls", "md", "mkdir"}
_BUILT_IN |= {"move", "mv", "pwd", "rd", "ren", "rm", "rmdir", "set", "sleep", "start", "type"}
#: With these causes, recent output is a sign of work. A server's log lines are not.
_MAY_BE_WORK = ("busy", "sleeping", "network", "pipe", "unknown")
_MAY_PASS = ("sleeping", "network", "lock")


def not_started(result: Result, spec: Spec, error: OSError) -> None:
    missing = error.errno == errno.ENOENT
    program = spec.command[0]
    result.ending, result.exit_code = "not-started", NOT_FOUND if missing else NOT_EXECUTABLE
    result.reason = one_line(f"{error.filename or program}: {error.strerror}")
    if error.strerror == "is not executable":
        result.next = quoting.join(["chmod", "+x", error.filename])
    elif missing and os.sep not in program and os.path.isfile(os.path.join(spec.cwd, program)):
        result.next = spec.again(command=[os.path.join(".", program), *spec.command[1:]])
    elif missing and (command := _through_a_shell(spec)):
        result.next = spec.again(command=command)


def _through_a_shell(spec: Spec) -> list[str] | None:
    """pulse runs a program, not a line of shell. This is the command for one who meant a line."""
    first, *others = spec.command
    if spec.shell == "powershell":
        switches = any(len(word) == 2 and word[0] == "/" for word in others)
        if first.lower() in _ONLY_IN_CMD or (first.lower() in _BUILT_IN and switches):
            return ["cmd", "/c", *spec.command]
        built_in = first.lower() in _BUILT_IN
        cmdlet = first[0].isupper() and "-" in first
        line = first if not others else quoting.join(spec.command, "powershell")
        wanted = built_in or cmdlet or " " in first
        return ["powershell", "-NoProfile", "-Command", line] if wanted else None
    if "=" in first and others:
        return ["env", *spec.command]
    if first in ("cd", "source", ".", "export", "exit", "ulimit", "eval") or " " in first:
        return ["sh", "-c", quoting.join(spec.command) if others else first]
    return None


def exited(result: Result, code: int, kernel_killed_some: bool) -> None:
    """`code` is the command's own, or minus the signal that it died of."""
    result.ending, result.exit_code = "exited", code if code >= 0 else 128 - code
    result.signal = _signal(-code) if code < 0 else None
    result.reason = f"killed by {result.signal}" if result.signal else "failed" if code else "done"
    if kernel_killed_some and code:
        # The kernel's count is for the whole machine, so it needs our own KILL beside it.
        sure = "was probably" if result.exit_code == _KILLED else "may have been"
        result.notes.append(
            f"the cause {sure} the kernel's out-of-memory killer, which struck during this run"
        )


def cancelled(result: Result, number: int | None) -> None:
    """`number` is the signal that pulse got, or None if its front process was killed."""
    result.ending, result.exit_code = "cancelled", 128 + number if number else _KILLED
    result.signal = _signal(number) if number else "SIGKILL"
    result.reason = f"cancelled by {result.signal}" if number else "cancelled: pulse was killed"


def breached(result: Result, breach: Breach) -> None:
    result.ending, result.reason = breach
    result.exit_code = LIMIT_CODES[breach.ending]


def last_words(result: Result, log: Log) -> None:
    spoken = [line for line in excerpt.last_lines(log.recent(), 5) if line]
    result.last_line = one_line(spoken[-1]) if spoken else None


def diagnosed(result: Result, spec: Spec, found: Diagnosis, quiet: float | None) -> None:
    """`quiet` is None if the command was being held back by our own reader."""
    result.diagnosis = found
    if result.ending == "timeout" and quiet is not None:
        _slow_or_dead(result, spec, found, quiet)
    elif result.ending == "memory":
        found["advice"] = spec.again(max_memory=spec.max_memory * 2)
    elif result.ending == "idle" and _was_working(found):
        result.notes.append("it was silent, but still working")
        if not _may_be_looping(found):
            found["advice"] = spec.again(idle=spec.idle * 3)
    result.next = found["advice"]


def _was_working(found: Diagnosis) -> bool:
    """What spins beside a prompt, or after the work is over, gets the job no further."""
    return bool(found["working"]) and found["cause"] in _MAY_BE_WORK and not found.get("finished")


def _may_be_looping(found: Diagnosis) -> bool:
    """Whether it computes in the user's own code. More time is no cure for an endless loop."""
    from pulse.diagnose.sources import is_dependency

    own = (place for place in found.get("places", ()) if not is_dependency(f"/{place['file']}"))
    in_own_code = any(place["pid"] == found["pid"] for place in own)
    return found["cause"] == "busy" and (in_own_code or bool(found["test"]))


def _slow_or_dead(result: Result, spec: Spec, found: Diagnosis, quiet: float) -> None:
    from pulse.diagnose.printed import is_news

    news = is_news(result.last_line or "") and not found.get("finished")
    printing = news and quiet < min(spec.timeout / 3, 10) and found["cause"] in _MAY_BE_WORK
    silence = f"silent for the last {units.show_duration(quiet)}"
    if printing or _was_working(found):
        found["working"] = True
        result.notes.append(f"it was still working, and may only need longer ({silence})")
        found["advice"] = spec.again(timeout=spec.timeout * 2, timeout_source="given")
    elif found.get("finished"):
        return
    elif found["cause"] in _MAY_PASS:
        result.notes.append(f"it was waiting, not working ({silence})")
    elif found["working"] is not None:
        result.notes.append(f"it was not working, so a plain rerun is unlikely to help ({silence})")


def delivery(result: Result, sinks: Iterable[Sink], *, stays: bool) -> None:
    """Say what our own readers did not get."""
    for sink in sinks:
        stream = "stdout" if sink.fd == 1 else "stderr"
        if isinstance(sink.error, BrokenPipeError | ConnectionError):
            if result.exit_code == BROKEN_PIPE:
                result.reason = f"the reader of {stream} left"
            elif not result.ok:
                result.notes.append(f"the reader of {stream} closed it early")
        elif sink.error:
            result.notes.append(f"{stream} is incomplete: {sink.error.strerror}")
            if result.ok:  # `pg_dump >file` on a full disk must not look like a success.
                result.exit_code, result.reason = PULSE_FAILED, f"could not write to {stream}"
        elif sink.pending and stays:
            result.notes.append(f"the reader of {stream} is slow; the rest is waiting for it")
        elif sink.pending or sink.abandoned:
            result.notes.append(f"the reader of {stream} stalled, and did not get the last output")


def explain(result: Result, spec: Spec, log: Log) -> None:
    """Add the end of the output and, for a failure too long to see whole, its digest."""
    recent = log.recent()
    count = TAIL_LINES if spec.tail is None else min(spec.tail, MOST_TAIL_LINES)
    result.tail = excerpt.fit(excerpt.last_lines(recent, count), TAIL_BYTES)
    screen = _SCREEN_LINES if spec.tail is None else min(spec.tail, _SCREEN_LINES)
    too_long = log.total > _SCREEN_BYTES or recent.count(b"\n") > screen
    # A prompt's diagnosis says it all, and what a pager was showing would only mislead.
    prompted = result.diagnosis and result.diagnosis["cause"] == "input"
    if result.failed and not prompted and log.total:
        from pulse.executor.digesting import add_digest

        add_digest(result, spec, log, shown=too_long)
    if result.failed and result.ending == "exited":
        from pulse.executor import particulars

        result.notes += particulars.notes(result, excerpt.last_lines(recent, _RECENT_LINES))
    if result.failed and not spec.pty and re.search(_NO_TERMINAL, recent[-4096:]):
        result.notes.append("it seems to want a terminal, which it has only under --pty")
        result.next = spec.again(pty=True, stdin=spec.attempts == 1)


def _signal(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # Real-time signals have no names.
        return f"signal {number}"
