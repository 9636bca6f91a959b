"""The values that pass between gathering evidence, deciding and delivering.

Times are seconds since the epoch: they must mean the same to an observer that comes later.
"""

from typing import Any, Literal, NamedTuple

from pulse.tracking.model import MAX_PAUSE_S, Pause, Progress

Outcome = Literal[
    "foreign",
    "terminal",
    "lost",
    "unreadable-record",
    "failed-disarm",
    "paused",
    "rejected-pause",
    "unknown",
    "healthy",
    "three-strikes",
    "silent-stall",
    "noisy-stall",
    "expired-pause",
    "finished",  # Only of a worker that pulse did not start.
]


class Policy(NamedTuple):
    """The settings that the ladder decides by. Each is named after its flag."""

    threshold: float
    every: float
    cooldown: float | None = None
    max_pause: float = MAX_PAUSE_S
    recover: str | None = None
    max_attempts: int | None = None
    max_elapsed: float | None = None
    retry_spacing: float | None = None


class RunState(NamedTuple):
    """What the subject's own record says of it."""

    state: Literal["running", "ended", "cancelled", "lost", "unreadable", "foreign", "still-armed"]
    detail: str = ""


class Recovery(NamedTuple):
    """What a proposal depends on. None is unknown."""

    #: When each earlier attempt was made.
    attempts: tuple[float, ...] | None
    in_flight: bool | None
    checkpoint: bool | None
    #: The command for each of `resume` and `restart`, where to run it, and what must come first.
    commands: dict[str, str]
    cwd: str
    stop: str


class Evidence(NamedTuple):
    life: RunState
    pause: Pause
    progress: Progress
    recovery: Recovery | None = None


class Alerted(NamedTuple):
    """The alerts raised since the job last moved."""

    moved: float = 0.0
    #: When each signal was last raised.
    last: tuple[tuple[str, float], ...] = ()
    about_stall: int = 0


class Wake(NamedTuple):
    #: The rung that decided the outcome, 1 to 5.
    rung: int
    outcome: Outcome
    reason: str
    alert: bool = False
    #: Suspected of a stall, whether or not the cooldown lets it be said.
    stalled: bool = False
    escalation: bool = False
    proposal: dict[str, Any] | None = None
    #: Why there is no proposal, where one was asked for.
    no_proposal: str | None = None
    #: When a healthy job reaches the threshold, unless it advances.
    due: float | None = None
    #: What to pass to the next wake.
    alerted: Alerted = Alerted()
