"""`pulse run --yield`: return after a time, and leave the job running."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output, reporting
from pulse.platform import HAS_FORK, processes, sandbox, system
from pulse.runs import lookup, polling, unattended
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse_io.lines import last_bytes

if TYPE_CHECKING:
    from pulse.platform.system import Front

_SEARCHED = 50
#: For a run that is still starting or ending, or that waits for its step.
_OVERTIME_S = 1.0


def run(workspace: Workspace, spec: Spec, in_front: Callable[[Spec], int], as_json: bool) -> int:
    """`in_front` is the run as it would be without --yield."""
    if not HAS_FORK:
        return _run_apart(workspace, spec, as_json=as_json)
    passthrough = spec.tail is None and not as_json
    began = time.monotonic()
    if not (front := system.split_off(keep_files=passthrough)):
        return in_front(spec._replace(front=processes.myself().identity))
    if way := sandbox.ends_with_call():
        if not front.has_ended(spec.yield_):
            why = "it stays in front, since this sandbox would end it with the call"
            reporting.say(
                f"still running after {units.show_duration(spec.yield_)}; {why}",
                f"next time: {way}",
            )
        front.has_ended(float("inf"))
    if front.has_ended(max(spec.yield_ - polling.LEAD_S, min(spec.yield_ / 2, 1))):
        front.exit_alike()

    from pulse.cli import wait
    from pulse.services import following

    job = _ForkedJob(workspace, spec, front, began + spec.yield_)
    so_far = following.hand_back(job, spec.yield_, began=began)
    if front.has_ended(0):
        front.exit_alike()
    front.release()
    time.sleep(0.05)
    front.release()  # A supervisor that was just being forked may have missed the first.
    if so_far and so_far.run:
        unattended.note(Run(workspace, so_far.run))
        wait.end_line(last_bytes(workspace.log(so_far.run), 1) if passthrough else b"")
    output.StatusLine().wipe()
    if not so_far:
        words = "it has not begun yet, or has no record; it goes on in the background (exit 75)"
        output.report(as_json, {"run": None, "ending": None, "next": "pulse ps"}, [])
        reporting.say(words, "next: pulse ps")
        return polling.STILL_RUNNING
    notes = tuple(_warnings(so_far.run, passthrough=passthrough))
    return wait.report(so_far, as_json=as_json, notes=notes)


def _warnings(run: str | None, *, passthrough: bool) -> Iterator[str]:
    """What the caller would otherwise lose without a word."""
    piped = passthrough and not (os.isatty(1) or stat.S_ISREG(os.fstat(1).st_mode))
    if piped and not system.same_destination(1, 2):
        yield f"stdout ends here; all of it will be in `pulse logs {run}`"
    if system.has_unread_input():
        yield "input on stdin was not passed on to the command; use --stdin in place of --yield"
    if outer := os.environ.get("PULSE_RUN"):
        yield f"it is inside {outer}, and is ended when that ends; `pulse start` would outlive it"


class _ForkedJob:
    """A job in a fork of this process. Only its record says which run it has become."""

    def __init__(self, workspace: Workspace, spec: Spec, front: "Front", deadline: float) -> None:
        self._workspace, self._job, self._front = workspace, spec.job, front
        self._give_up = max(deadline, time.monotonic()) + _OVERTIME_S
        self._last_look = False

    def wait(self, within: float) -> bool:
        # However slow the machine, there is one more look after the time is up.
        over, self._last_look = self._last_look, time.monotonic() > self._give_up
        return self._front.has_ended(within) or over

    def started(self, within: float) -> Run | None:
        recent = islice(lookup.recent(self._workspace, job=self._job), _SEARCHED)
        for run, record in lookup.read_all(list(recent))[0]:
            if record.spec.front and record.spec.front[0] == self._front.pid:
                return run
        return None


def _run_apart(workspace: Workspace, spec: Spec, *, as_json: bool) -> int:
    """Without fork the job has a pulse process of its own, and its output is shown as a tail."""
    from pulse.cli import wait
    from pulse.executor.background import Background
    from pulse.services import following

    job = Background(workspace, spec, detached=True)
    if so_far := following.hand_back(job, spec.yield_):
        job.leave()
        return wait.report(so_far, as_json=as_json)
    return reporting.show_result(job.result(), as_json=as_json, with_tail=True)
