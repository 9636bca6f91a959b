"""A skipped step gives its reader what the run gave, so that `> out.txt` is never left empty."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import system
from pulse.runs import lookup, records, step_store
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.runs.step_store import Printed, StepRecord
from pulse_io.files import open_regular

_BLOCK = 1 << 20


def keep(workspace: Workspace, spec: Spec, result: Result) -> Printed | None:
    """Give the log a second name beside the step's record, where `clean` leaves it."""
    kept = step_store.path(workspace, spec.step or "", "log")
    with suppress(OSError, stored.Unreadable):
        with suppress(FileNotFoundError):
            os.unlink(kept)
        if not result.output_bytes:
            return Printed(0, [])
        # A log that was cut has another size.
        if result.log and os.path.getsize(result.log) == result.output_bytes:
            _link(result.log, kept)
            run = records.Run(workspace, result.run or "")
            noted = None if _mixed(spec) else run.stderr_spans.read()
            return Printed(result.output_bytes, noted.get("spans") if noted else None)
    return None


def has_reader(spec: Spec) -> bool:
    """Whether stdout goes to a file or a pipe. A person at a terminal has seen it once."""
    return spec.passthrough and not (stat.S_ISCHR(os.fstat(1).st_mode) or os.isatty(1))


def obstacle(workspace: Workspace, spec: Spec, last: StepRecord) -> str | None:
    """Why the reader cannot be given the last run's output."""
    if last.printed is None:
        return "its stdout goes to a file or a pipe, and was not kept whole last time"
    if last.printed.stderr is None and not _mixed(spec):
        return "its stdout goes to a file or a pipe, and last time it was mixed with stderr"
    with suppress(OSError):
        kept = step_store.path(workspace, spec.step or "", "log")
        if not last.printed.size or os.path.getsize(kept) >= last.printed.size:
            return None
    return "its stdout goes to a file or a pipe, and the copy of it is gone"


def give(workspace: Workspace, spec: Spec, printed: Printed) -> None:
    """Raises OSError, as `cat` would fail, if the reader cannot take it."""
    if not printed.size:
        return
    kept = step_store.path(workspace, spec.step or "", "log")
    with open(open_regular(kept), "rb") as log:
        for start, end in _stdout_spans(printed):
            log.seek(start)
            while block := log.read(min(end - log.tell(), _BLOCK)):
                system.write_patiently(1, block)


def adopt(workspace: Workspace, spec: Spec, last: StepRecord) -> Printed | None:
    """For a step that 0.1 ran: what its log, if that is still there, can tell."""
    for _, record in lookup.read_all(list(lookup.recent(workspace, job=last.job))[:1])[0]:
        if record.result.ok:
            result = Result(record.result, log=workspace.log(record.result.run or ""))
            return keep(workspace, spec._replace(passthrough=False), result)
    return None


def _stdout_spans(printed: Printed) -> Iterator[tuple[int, int]]:
    edges = [0, *(edge for span in printed.stderr or () for edge in span), printed.size]
    return ((a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if 0 <= a < b)


def _mixed(spec: Spec) -> bool:
    return (
        not spec.passthrough
        or (spec.pty and spec.terminal != "taken")
        or system.same_destination(1, 2)
    )


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has links.
        import shutil

        shutil.copyfile(source, target)
