"""A watcher's settings: checking them, and advising where the user has not chosen."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from pulse.base import units
from pulse.base.errors import PulseError, UsageError
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace
from pulse.runs import history
from pulse.tracking.model import MAX_PAUSE_S
from pulse.watcher import channels
from pulse.watcher.arm import Arm
from pulse.watcher.model import Policy, WatchSettings

NOT_ARMED = 4
UNVALIDATED_S = 1800.0
_FACTOR, _SHORTEST_S = 2.5, 1.0
_WAKES_PER_THRESHOLD, _LONGEST_INTERVAL_S = 5, 60.0
_OF_RECOVERY = ("max_attempts", "max_elapsed", "retry_spacing")


class NotArmed(PulseError):
    """Nothing is being watched. `facts` go into the JSON, and `details` under the message."""

    def __init__(self, message: str, *details: str, **facts: Any) -> None:
        super().__init__(message, NOT_ARMED)
        self.details, self.facts = details, facts


class Advice(NamedTuple):
    threshold: float
    #: The longest silence in a recent successful run. None if there was no such run.
    silence: float | None = None

    @property
    def basis(self) -> str:
        if self.silence is None:
            return "unvalidated: this command has no successful run to go by"
        seen = units.show_duration(self.silence)
        return f"the longest silence in this command's recent successful runs was {seen}"


class ChosenSettings(NamedTuple):
    settings: WatchSettings
    sources: dict[str, str]


class Request(NamedTuple):
    """What the user typed."""

    #: The settings that were given, by the name of each flag.
    given: dict[str, Any]
    accept: bool = False
    rearm: bool = False
    once: bool = False
    #: The settings, if they were chosen before the run began.
    chosen: ChosenSettings | None = None


def advise(workspace: Workspace, job: str) -> Advice:
    found = (entry.get("longest_silence_s") for entry in history.successes(workspace, job))
    silences = [each for each in found if isinstance(each, float) and 0 <= each < 1e8]
    if not silences:
        return Advice(UNVALIDATED_S)
    return Advice(max(round(_FACTOR * max(silences), 1), _SHORTEST_S), max(silences))


def choose(
    workspace: Workspace, given: Mapping[str, Any], advice: Advice, *, accept: bool
) -> ChosenSettings:
    """The settings to arm with. Raises UsageError, or NotArmed with the advisory."""
    standing = Settings(workspace)
    found = {key: standing.get(key, units.duration) for key in ("threshold", "every", "cooldown")}
    settings: dict[str, Any] = {key: value for key, value in found.items() if value is not None}
    settings |= given
    sources = {key: "flag" if key in given else "setting" for key in settings}
    threshold = settings.get("threshold", advice.threshold)
    recommended = {"threshold": threshold, "every": interval_for(threshold)}
    missing = [key for key in recommended if key not in settings]
    if accept:
        source = "unvalidated" if advice.silence is None else "history"
        for key in missing:
            settings[key] = recommended[key]
            sources[key] = source if key == "threshold" else "threshold"
    check(settings)
    if missing and not accept:
        flags = " and ".join(f"--{key}" for key in missing)
        raise advisory(f"choose {flags}", advice, threshold)
    settings.setdefault("max_pause", MAX_PAUSE_S)
    return ChosenSettings(cast(WatchSettings, settings), {"max_pause": "default"} | sources)


def settle(arm: Arm, request: Request, workspace: Workspace, advice: Advice) -> bool:
    """Give the record its settings. False if it keeps others than those that were typed."""
    first = arm.observer is None
    looked_by_0_1 = bool(arm.observer and arm.observer["once"] and "started" not in arm.observer)
    was_provisional = arm.provisional or looked_by_0_1
    arm.provisional = request.once and (first or was_provisional)
    earlier: dict[str, Any] = dict(arm.settings or {})
    changes = {key: value for key, value in request.given.items() if earlier.get(key) != value}
    if first or request.rearm or request.chosen:
        chosen = request.chosen or choose(workspace, request.given, advice, accept=request.accept)
    elif was_provisional and policy_of(earlier) and (changes or request.accept):
        retimed = request.accept or earlier["every"] >= changes.get("threshold", float("inf"))
        if retimed:
            del earlier["threshold"], earlier["every"]
        chosen = choose(workspace, earlier | request.given, advice, accept=retimed)
    else:
        # A first channel replaces nothing, so it needs no --rearm.
        kinds = () if channels.named_in(earlier) else channels.KINDS
        if added := {kind: changes.pop(kind) for kind in kinds if kind in changes}:
            sources = (arm.sources or {}) | dict.fromkeys(added, "flag")
            arm.update(settings=earlier | added, sources=sources, cwd=os.getcwd())
        return not changes
    arm.update(settings=chosen.settings, sources=chosen.sources, cwd=os.getcwd())
    return True


def check(settings: Mapping[str, Any]) -> None:
    for key in ("threshold", "every"):
        if settings.get(key) == 0:
            raise UsageError(f"--{key} must be more than 0")
    if settings.get("every", 0) >= settings.get("threshold", float("inf")):
        every, threshold = (units.show_duration(settings[key]) for key in ("every", "threshold"))
        raise UsageError(f"--every ({every}) must be smaller than --threshold ({threshold})")
    for key in _OF_RECOVERY:
        if key in settings and "recover" not in settings:
            raise UsageError(f"--{key.replace('_', '-')} means nothing without --recover")
    for channel in channels.named_in(settings):
        channels.check(channel)


def policy_of(settings: Mapping[str, Any] | None) -> Policy | None:
    """None if a stored setting is missing or makes no sense. None is ever filled in."""
    values = {key: value for key, value in (settings or {}).items() if key in Policy._fields}
    numbers = [value for key, value in values.items() if key != "recover"]
    if not {"threshold", "every", "max_pause"} <= values.keys():
        return None
    if not all(isinstance(number, int | float) and number >= 0 for number in numbers):
        return None
    policy = Policy(**values)
    sound = 0 < policy.every < policy.threshold and policy.recover in (None, "resume", "restart")
    return policy if sound else None


def advisory(why: str, advice: Advice, threshold: float | None = None, flag: str = "") -> NotArmed:
    threshold, show = threshold or advice.threshold, units.show_duration
    flags = f"{flag} --threshold {show(threshold)} --every {show(interval_for(threshold))}".strip()
    next_step = f"add {flags}, or {f'{flag} --accept'.strip()}"
    recommendation = {
        "threshold_s": advice.threshold,
        "every_s": interval_for(advice.threshold),
        "longest_silence_s": advice.silence,
        "validated": advice.silence is not None,
    }
    return NotArmed(
        f"not watching: {why}",
        f"recommended: --threshold {show(advice.threshold)} ({advice.basis})",
        recommendation=recommendation,
        next=next_step,
    )


def interval_for(threshold: float) -> float:
    return min(threshold / _WAKES_PER_THRESHOLD, _LONGEST_INTERVAL_S)
