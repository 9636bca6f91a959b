"""What a run's ending does to its count of strikes, and what three of them do to the next run."""

import time

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.executor import strike_reset
from pulse.runs import recorder, strikes
from pulse.runs.result import REFUSED, Result
from pulse.runs.spec import Spec


def count(workspace: Workspace, spec: Spec, result: Result) -> None:
    subject = strikes.StrikeSubject.of(spec)
    if result.ok:
        strike_reset.clear(workspace, subject)
    elif result.failed and not _ran_out_of_time(result):
        from pulse.runs import signature

        same = signature.of_result(result)
        result.strikes = strikes.count(workspace, subject, same, result.cause, result.run).strikes


def _ran_out_of_time(result: Result) -> bool:
    """A job that was working when its limit came has not failed in any way that it would repeat."""
    working = result.diagnosis and result.diagnosis["working"]
    return bool(working) and result.ending in ("timeout", "idle")


def refusal(workspace: Workspace, spec: Spec) -> Result | None:
    try:
        tally = strikes.read(workspace, strikes.StrikeSubject.of(spec))
    except stored.Unreadable:
        return None  # It is reported when this run's own ending is counted.
    now = time.time()
    if not (tally and tally.out):
        return None
    if not strikes.refuses(tally, now=now, tree=strikes.tree_state(workspace)):
        return None
    wait = units.show_duration(strikes.COOL_OFF_S - abs(now - tally.time))
    changes = workspace.git_root and not spec.assumption
    result = recorder.blank_result(spec)
    result.update(
        ending="refused",
        exit_code=REFUSED,
        reason="not started, after three strikes",
        timeout_source=None,
        strikes=tally.strikes,
        notes=[
            f"the last failure ({tally.run}): {tally.error}",
            f"it is allowed again in {wait}" + (", or once a file changes" if changes else ""),
        ],
        next=strikes.HOW_TO_CHOOSE,
    )
    return result
