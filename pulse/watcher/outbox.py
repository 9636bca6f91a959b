"""What a watcher's channels are to be told. It waits in the arm record until they have it."""

import os

from pulse.base import sameness
from pulse.runs import unattended
from pulse.watcher import alerts, channels
from pulse.watcher.arm import Arm, Undelivered
from pulse.watcher.channels import Channel
from pulse.watcher.model import Alert, Wake, WatchEvidence

_MOST_KEPT = 50
_LIKE_A_STALL = ("silent-stall", "noisy-stall", "expired-pause", "three-strikes", "unknown")


def post(arm: Arm, alert: Alert) -> None:
    named = channels.named_in(arm.settings or {})
    letters = [Undelivered(channel=(kind, target), alert=alert) for kind, target in named]
    arm.undelivered = [*arm.undelivered, *letters][-_MOST_KEPT:]


def post_notices(
    arm: Arm, wake: Wake, evidence: WatchEvidence, now: float, *, was_armed: bool
) -> None:
    """Whoever would hear of a stall also hears of a failure, and that a stall is over."""
    result, moved = evidence.life.result, evidence.progress.moved
    if result and was_armed and (unattended.died(result) or (result.ok and arm.stalled_since)):
        post(arm, alerts.ending(result, now))
    elif wake.alert and not wake.due and wake.outcome in _LIKE_A_STALL:
        arm.stalled_since = moved
    elif wake.outcome == "healthy" and 0 < arm.stalled_since < moved:
        if sameness.is_failure(evidence.progress.text.lower()):  # Its last words are new too.
            return
        arm.stalled_since = 0.0
        post(arm, alerts.recovery(arm.run, evidence.progress, now))


def send(arm: Arm) -> list[str]:
    """Send what is waiting, keep what was not taken, and return what went wrong."""
    named = channels.named_in(arm.settings or {})
    waiting = [each for each in arm.undelivered if each["channel"] in named]
    letters = [(Channel(*each["channel"]), alerts.message(each["alert"])) for each in waiting]
    problems = channels.deliver(letters, arm.cwd if os.path.isdir(arm.cwd) else None)
    arm.undelivered = [each for each, why in zip(waiting, problems, strict=True) if why]
    return channels.failures(letters, problems)
