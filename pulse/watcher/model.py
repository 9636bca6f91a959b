"""The values that pass between gathering evidence, deciding and delivering.

Times are seconds since the epoch: they must mean the same to an observer that comes later.
"""

from typing import Any, Literal, NamedTuple

MAX_PAUSE_S = 24 * 3600.0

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


class Life(NamedTuple):
    """What the subject's own record says of it."""

    state: Literal["running", "ended", "cancelled", "lost", "unreadable", "foreign", "still-armed"]
    detail: str = ""


class Pause(NamedTuple):
    state: Literal["none", "declared", "rejected", "unknown"] = "none"
    #: The reason that it gives, or what is wrong with it.
    detail: str = ""
    #: When it runs out. For `none`, when the last one was cleared.
    until: float = 0.0
    written: float = 0.0


class Progress(NamedTuple):
    #: When the job last advanced or, if it never has, started.
    moved: float
    #: What is being gone by: `progress file`, `output` or `matching output`.
    signal: str = "output"
    #: The last thing new that it said, with its count and total if it had them.
    text: str = ""
    seq: float | None = None
    total: float | None = None
    #: An estimate, from the pace of the count so far.
    left_s: float | None = None
    #: When it last printed anything.
    printed: float | None = None
    strikes: int = 0
    #: What has happened three times, in words.
    struck_out: str = ""
    retry_at: float | None = None
    #: The other run that the latest report came from.
    stranger: str = ""
    #: Why it cannot be told whether the job has advanced.
    unknown: str = ""
    #: What might make this reading wrong.
    doubts: tuple[str, ...] = ()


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
    life: Life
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
