"""Everything that `pulse run` does around a command: its step, its strikes and its tries."""

import os
import time
from collections.abc import Sequence

from pulse.base.errors import PulseError, noting_failure
from pulse.base.workspace import Workspace
from pulse.executor.attempt import Listener, attempt
from pulse.platform import locks
from pulse.runs import history, recorder
from pulse.runs.options import RETRYABLE
from pulse.runs.records import Run
from pulse.runs.result import LIMIT_CODES, Result
from pulse.runs.spec import Spec

#: A step that ran to its end waits longer, since it runs again if STATE.md does not hear of it.
_LOCKS_S, _STEP_LOCKS_S = 1.5, 10.0


def perform(workspace: Workspace, spec: Spec, listener: Listener) -> Result:
    notes: list[str] = []
    # Beforehand, so that a run never removes its own log. A recovery needs the run it is of.
    if spec.keep and not spec.attempt_of:
        with noting_failure(notes, "old runs were not removed"):
            from pulse.runs import cleanup

            cleanup.keep_only(workspace, *spec.keep)
    locks.limit_waiting(lock_time(spec))
    try:
        result = (_perform_step if spec.step else _perform_plain)(workspace, spec, listener)
    except PulseError as error:
        listener.could_not_begin(error)
        raise
    finally:
        locks.limit_waiting()
    result.notes += notes
    if spec.yield_ and result.run and result.ok:
        from pulse.runs import unattended

        unattended.forget(Run(workspace, result.run))
    write_junit(spec, result)
    return result


def lock_time(spec: Spec, result: Result | None = None) -> float:
    """How long to wait, in all, for other writers of our files: before the command, or after it.

    Both come out of the grace period, so that no lock makes the return later than that.
    """
    short = min(spec.grace / 2, _LOCKS_S)
    if result is None:
        return short
    left = spec.timeout + spec.grace - short - result.duration_s if spec.timeout else float("inf")
    return min(left, _STEP_LOCKS_S if spec.step and result.ending == "exited" else short)


def write_junit(spec: Spec, result: Result) -> None:
    if spec.junit:
        with noting_failure(result.notes, "the JUnit file was not written"):
            from pulse.runs import junit

            junit.write(os.path.join(spec.cwd, spec.junit), result)


def _perform_plain(workspace: Workspace, spec: Spec, listener: Listener) -> Result:
    result = _refusal(workspace, spec) or _try_until_done(workspace, spec, listener)
    if os.path.exists(workspace.state_file):
        # A healthy run has no reason to complain about this file.
        with noting_failure([] if result.ok else result.notes, "STATE.md was not updated"):
            from pulse.runs import entries

            entries.note_plain_run(workspace, spec, result)
    return result


def should_retry(spec: Spec, result: Result, tries: int) -> bool:
    endings = [ending for kind in spec.retry_on or RETRYABLE for ending in RETRYABLE[kind]]
    wanted = tries < spec.attempts and result.failed and result.ending in endings
    return wanted and not _lives_on(spec, result)


def _lives_on(spec: Spec, result: Result) -> bool:
    """A second copy could spoil the files of one that could not be ended, as under sudo."""
    return bool(result.survivors) and not (spec.keep_background and result.ending == "exited")


def _left_by_last_run(workspace: Workspace, spec: Spec) -> list[str]:
    last = next(history.newest_first(workspace, event="ended", job=spec.job), {})
    if not last.get("spared") or spec.keep_background:
        return []
    from pulse.runs import lookup

    return [
        f"it began while {member.name} (pid {member.pid}) of {run.id} was still running"
        for run, record in lookup.read_all([Run(workspace, last["run"])])[0]
        for member in run.members(record)[:1]
    ]


def _perform_step(workspace: Workspace, spec: Spec, listener: Listener) -> Result:
    from pulse.executor.steps import Busy, Step

    step = Step(workspace, spec)
    try:
        with step.alone(listener) as held:
            if result := step.skipped() or _refusal(workspace, spec):
                return result
            step.begin()
            result = _try_until_done(workspace, spec, listener, held)
            with noting_failure(step.notes, f"step {spec.step} was not recorded"):
                step.finish(result)
    except Busy as busy:
        result = recorder.blank_result(spec)
        code = LIMIT_CODES["timeout"]
        result.update(ending="timeout", exit_code=code, reason=str(busy), next="pulse ps")
    result.notes += step.notes
    return result


def _try_until_done(
    workspace: Workspace, spec: Spec, listener: Listener, held: Sequence[int] = ()
) -> Result:
    if spec.attempt_of:
        from pulse.runs import attempts

        spec = attempts.spend(workspace, spec)
    again = spec.step or spec.resumed or spec.attempt_of
    beside = _left_by_last_run(workspace, spec) if again else []
    earlier: list[dict[str, object]] = []
    while should_retry(spec, result := attempt(workspace, spec, listener, held), len(earlier) + 1):
        kept = {key: result[key] for key in ("run", "ending", "exit_code", "log")}
        earlier.append(kept | {"failures": result.failures[:3]})
        listener.retrying(result, spec.backoff)
        time.sleep(spec.backoff)
    locks.limit_waiting(lock_time(spec, result))
    if len(earlier) + 1 < spec.attempts and result.failed and _lives_on(spec, result):
        result.notes.append("it was not tried again, since part of it could not be ended")
    result.notes += beside
    result.update(earlier_attempts=earlier, flaky=result.ok and bool(earlier))
    may_count = result.failed or os.path.isdir(workspace.private("strikes"))
    if may_count and spec.strikes != "off" and spec.service is None:
        unsaved = any("not saved" in note for note in result.notes)  # Once is enough.
        with noting_failure([] if unsaved else result.notes, "strikes were not counted"):
            from pulse.executor import strike_count

            strike_count.count(workspace, spec, result)
    if result.run and (earlier or result.strikes):
        recorder.amend(Run(workspace, result.run), result)
    return result


def _refusal(workspace: Workspace, spec: Spec) -> Result | None:
    if spec.strikes != "refuse":
        return None
    from pulse.executor import strike_count

    return strike_count.refusal(workspace, spec)
