"""`pulse run --yield`: return after a time, and leave the job running."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.cli import output, reporting
from pulse.platform import HAS_FORK, processes, sandbox, system
from pulse.runs import polling, records
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse_io.lines import last_bytes

_SEARCHED = 50
#: For a run that is still starting, or waits for its step.
_APPEARING_S = 1.0
_LEAD_S = 6.0


def run(workspace: Workspace, spec: Spec, in_front: Callable[[Spec], int], as_json: bool) -> int:
    """`in_front` is the run as it would be without --yield."""
    if not HAS_FORK:
        return _run_apart(workspace, spec, as_json=as_json)
    passthrough = spec.tail is None and not as_json
    deadline = time.monotonic() + spec.yield_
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
    if front.has_ended(max(spec.yield_ - _LEAD_S, min(spec.yield_ / 2, 1))):
        front.exit_alike()

    from pulse.cli import wait
    from pulse.services.following import FollowedRun

    followed = None
    while time.monotonic() < deadline + (0 if followed else _APPEARING_S):
        if front.has_ended(0.03):
            front.exit_alike()
        with suppress(stored.Unreadable):
            if not followed:
                followed = (live := _run_of(workspace, spec, front.pid)) and FollowedRun(live)
            if followed and not followed.has_ended():
                followed.look()
    account = followed and followed.account(spec.yield_, or_stuck=True)
    if front.has_ended(_APPEARING_S if account and account.ending else 0):
        front.exit_alike()
    front.release()
    time.sleep(0.05)
    front.release()  # A supervisor that was just being forked may have missed the first.
    wait.end_line(last_bytes(followed.run.log, 1) if passthrough and followed else b"")
    output.StatusLine().wipe()
    if not account or account.ending:
        words = "it has not begun yet, or has no record; it goes on in the background (exit 75)"
        output.report(as_json, {"run": None, "ending": None, "next": "pulse ps"}, [])
        reporting.say(words, "next: pulse ps")
        return polling.STILL_RUNNING
    notes = tuple(_warnings(account.run, passthrough=passthrough))
    return wait.report(account, as_json=as_json, notes=notes)


def _warnings(run: str | None, *, passthrough: bool) -> Iterator[str]:
    """What the caller would otherwise lose without a word."""
    piped = passthrough and not (os.isatty(1) or stat.S_ISREG(os.fstat(1).st_mode))
    if piped and not system.same_destination(1, 2):
        yield f"stdout ends here; all of it will be in `pulse logs {run}`"
    if system.has_unread_input():
        yield "input on stdin was not passed on to the command; use --stdin in place of --yield"
    if outer := os.environ.get("PULSE_RUN"):
        yield f"it is inside {outer}, and is ended when that ends; `pulse start` would outlive it"


def _run_of(workspace: Workspace, spec: Spec, front: int) -> Run | None:
    found, _ = records.read_all(list(islice(records.recent(workspace, job=spec.job), _SEARCHED)))
    return next((run for run, record in found if (record.spec.front or [0])[0] == front), None)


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
