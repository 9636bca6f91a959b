"""The stall ladder: evidence and a time in, a decision out. Nothing here reads or sends.

Rungs 1 to 5 are asked in order, and the first that decides gives the outcome. Rung 6 says
whether that outcome is an alert now, and rung 7 whether a recovery may be proposed. Unknown
evidence decides too, as `unknown`: it is never taken for a stall, and never for health.
"""

from typing import Final

from pulse.base.units import show_duration, utc
from pulse.watcher.model import Alerted, Outcome, Policy, Proposal, Recovery, Wake, WatchEvidence

SUSPICION: Final = 5
_QUIET: tuple[Outcome, ...] = ("terminal", "paused", "healthy")
_ESCALATION = 3
_RISKS = (
    "the stalled run is still alive: unless it is stopped first, both may run",
    "a `pulse watch` in a terminal does not follow the new run",
)
_RECOVERIES = {
    "resume": (
        "runs the interrupted step again, and keeps what the checkpoint shows as done",
        "whatever that step had already done, such as writes and requests, may be done twice",
    ),
    "restart": (
        "runs the whole command again from its beginning",
        "everything it has already done, such as writes and requests, may be done twice",
    ),
}


def climb(evidence: WatchEvidence, policy: Policy, alerted: Alerted, now: float) -> Wake:
    wake = (
        _identity(evidence, policy, now)
        or _termination(evidence)
        or _pause(evidence, now)
        or _progress(evidence, policy, now)
        or _suspicion(evidence, policy, now)
    )
    wake = _alert(wake, evidence, policy, alerted, now)
    wake = _lasting_unknown(wake, evidence, policy, now)
    return _proposal(wake, evidence, policy, now)


def _identity(evidence: WatchEvidence, policy: Policy, now: float) -> Wake | None:
    """Rung 1. Another run's reports were discarded; it is lasting once they are all there is."""
    life, stranger = evidence.life, evidence.progress.stranger
    if life.state == "foreign":
        return Wake(1, "foreign", life.detail)
    if life.state == "running" and stranger and now >= _due(evidence, policy):
        reason = f"the latest report is from the run {stranger}, and this one has made none new"
        return Wake(1, "foreign", f"{reason} for {_frozen(evidence, now)}")
    return None


def _termination(evidence: WatchEvidence) -> Wake | None:
    """Rung 2."""
    outcomes: dict[str, Outcome] = {
        "ended": "terminal",
        "cancelled": "terminal",
        "lost": "lost",
        "unreadable": "unreadable-record",
        "still-armed": "failed-disarm",
    }
    outcome = outcomes.get(evidence.life.state)
    return Wake(2, outcome, evidence.life.detail) if outcome else None


def _pause(evidence: WatchEvidence, now: float) -> Wake | None:
    """Rung 3."""
    pause = evidence.pause
    if pause.state == "rejected":
        return Wake(3, "rejected-pause", f"its pause is not honoured: {pause.detail}")
    if pause.state == "unknown":
        return Wake(3, "unknown", f"cannot tell whether it is paused: {pause.detail}")
    if pause.state == "declared" and now < pause.until:
        return Wake(3, "paused", f"until {utc(pause.until)}, for {pause.detail}")
    return None


def _progress(evidence: WatchEvidence, policy: Policy, now: float) -> Wake | None:
    """Rung 4."""
    progress, due = evidence.progress, _due(evidence, policy)
    if progress.unknown:
        return Wake(4, "unknown", f"cannot tell whether it advances: {progress.unknown}")
    if progress.struck_out:
        return Wake(4, "three-strikes", progress.struck_out, stalled=now >= due)
    if now < due:
        return Wake(4, "healthy", f"last moved {_frozen(evidence, now)} ago", due=due)
    return None


def _suspicion(evidence: WatchEvidence, policy: Policy, now: float) -> Wake:
    """Rung 5."""
    pause, progress = evidence.pause, evidence.progress
    reason = f"no progress for {_frozen(evidence, now)}"
    outcome: Outcome = "silent-stall"
    if pause.state == "declared" and max(pause.until, pause.written) >= progress.moved:
        outcome = "expired-pause"
        reason += f", and its pause for {pause.detail} ran out at {utc(pause.until)}"
    # Half, so that a few last words just after the last advance do not make a silent job noisy.
    elif progress.printed is not None and now - progress.printed < policy.threshold / 2:
        outcome = "noisy-stall"
        reason += ", though it keeps printing"
    return Wake(SUSPICION, outcome, reason, stalled=True)


def _alert(
    wake: Wake, evidence: WatchEvidence, policy: Policy, alerted: Alerted, now: float
) -> Wake:
    """Rung 6."""
    if alerted.moved != evidence.progress.moved:
        alerted = alerted._replace(moved=evidence.progress.moved, last=(), about_stall=0)
    last = dict(alerted.last)
    cooling = wake.outcome in last and 0 <= now - last[wake.outcome] < (policy.cooldown or 0)
    # What cannot be read for a moment is no news. Once it could be hiding a stall, it is.
    if wake.outcome == "unknown" and now < (due := _due(evidence, policy)):
        return wake._replace(due=due, alerted=alerted)
    if wake.outcome in _QUIET or (cooling and wake.outcome != "rejected-pause"):
        return wake._replace(alerted=alerted)
    about_stall = wake.rung == SUSPICION or wake.outcome == "three-strikes"
    count = alerted.about_stall + about_stall
    alerted = alerted._replace(last=tuple((last | {wake.outcome: now}).items()), about_stall=count)
    escalation = about_stall and count >= _ESCALATION
    return wake._replace(alert=True, escalation=escalation, alerted=alerted)


def _lasting_unknown(wake: Wake, evidence: WatchEvidence, policy: Policy, now: float) -> Wake:
    """Rung 6 too. While a job moves, a file that stays unreadable is worth one alert."""
    if wake.outcome != "unknown" and not evidence.absent:
        return wake._replace(alerted=wake.alerted._replace(unknown_since=0.0, unknown_told=False))
    since, told = wake.alerted.unknown_since or now, wake.alerted.unknown_told
    moves = wake.due is not None and evidence.progress.moved > since
    if moves and not told and now - since >= policy.threshold:
        trouble = wake.reason if wake.outcome == "unknown" else f"{evidence.absent} does not exist"
        reason = f"{trouble}; the job still moves, so this is said only once"
        wake = wake._replace(outcome="unknown", reason=reason, alert=True)
    alerted = wake.alerted._replace(unknown_since=since, unknown_told=told or wake.alert)
    return wake._replace(alerted=alerted)


def _proposal(wake: Wake, evidence: WatchEvidence, policy: Policy, now: float) -> Wake:
    """Rung 7."""
    if not policy.recover or wake.outcome in ("healthy", "paused"):
        return wake
    if evidence.life.state == "cancelled":
        return wake._replace(no_proposal="the run was cancelled")
    if wake.rung < SUSPICION:
        return wake._replace(no_proposal="only a stall gets a proposal")
    recovery = evidence.recovery
    if recovery is None or recovery.attempts is None:
        return wake._replace(no_proposal="the number of attempts made is unknown")
    if policy.max_attempts is None or policy.max_elapsed is None:
        missing = "--max-attempts" if policy.max_attempts is None else "--max-elapsed"
        return wake._replace(no_proposal=f"give {missing} to get a proposal")

    attempts_left = policy.max_attempts - len(recovery.attempts)
    deadline = min((evidence.progress.moved, *recovery.attempts)) + policy.max_elapsed
    spaced = [made + (policy.retry_spacing or 0) for made in recovery.attempts]
    earliest = max(now, evidence.progress.retry_at or 0, *spaced)
    if obstacle := _obstacle(policy.recover, recovery, attempts_left, deadline - earliest):
        return wake._replace(no_proposal=obstacle)
    effect, risk = _RECOVERIES[policy.recover]
    proposal: Proposal = {
        "action": policy.recover,
        "stop": recovery.stop,
        "command": recovery.commands[policy.recover],
        "cwd": recovery.cwd,
        "effect": effect,
        "risks": [risk, *_RISKS],
        "attempts_left": attempts_left,
        "elapsed_left_s": round(deadline - now, 1),
        "earliest_at": utc(earliest if earliest == now else earliest + 0.999),
    }
    return wake._replace(proposal=proposal)


def _obstacle(action: str, recovery: Recovery, attempts_left: int, time_left: float) -> str | None:
    if recovery.in_flight is None:
        return "it is unknown whether an attempt is in flight"
    if recovery.in_flight:
        return "an attempt is in flight"
    if attempts_left <= 0:
        return "--max-attempts is spent"
    if time_left <= 0:
        return "--max-elapsed is spent, or would be by the earliest time allowed"
    if action == "resume" and not recovery.checkpoint:
        why = "it cannot be read" if recovery.checkpoint is None else "there is no unfinished one"
        return f"resume needs a checkpoint, and {why}"
    return None


def _due(evidence: WatchEvidence, policy: Policy) -> float:
    # A job that is just back from a pause gets one interval to show that it moves.
    return max(evidence.progress.moved + policy.threshold, evidence.pause.until + policy.every)


def _frozen(evidence: WatchEvidence, now: float) -> str:
    return show_duration(now - evidence.progress.moved)
