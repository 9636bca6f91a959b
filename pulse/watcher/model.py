"""The values that pass between gathering evidence, deciding and delivering.

Times are seconds since the epoch: they must mean the same to an observer that comes later.
"""

from typing import TYPE_CHECKING, Literal, NamedTuple, NotRequired, TypedDict

from pulse.tracking.model import MAX_PAUSE_S, Pause, Progress
from pulse.watcher.arm_summary import ProgressCount

if TYPE_CHECKING:
    from pulse.diagnose import Diagnosis
    from pulse.runs.result import Result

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
Rung = Literal[1, 2, 3, 4, 5]
Recover = Literal["resume", "restart"]


class WatchSettings(TypedDict, total=False):
    """What the user has chosen. Each is named after its flag."""

    threshold: float
    every: float
    cooldown: float
    max_pause: float
    recover: Recover
    max_attempts: int
    max_elapsed: float
    retry_spacing: float
    on_alert: list[str]
    webhook: list[str]
    notify: list[str]


class Policy(NamedTuple):
    """Those of the settings that the ladder decides by."""

    threshold: float
    every: float
    cooldown: float | None = None
    max_pause: float = MAX_PAUSE_S
    recover: Recover | None = None
    max_attempts: int | None = None
    max_elapsed: float | None = None
    retry_spacing: float | None = None


class RunState(NamedTuple):
    """What the subject's own record says of it."""

    state: Literal["running", "ended", "cancelled", "lost", "unreadable", "foreign", "still-armed"]
    detail: str = ""
    #: Of a run that has ended, if that is for its watcher to tell.
    result: "Result | None" = None


class Recovery(NamedTuple):
    """What a proposal depends on. None is unknown."""

    #: When each earlier attempt was made.
    attempts: tuple[float, ...] | None
    in_flight: bool | None
    checkpoint: bool | None
    #: The command for each of `resume` and `restart`, where to run it, and what must come first.
    commands: dict[Recover, str]
    cwd: str
    stop: str


class WatchEvidence(NamedTuple):
    life: RunState
    pause: Pause
    progress: Progress
    recovery: Recovery | None = None
    #: A `--progress-file` that is not there. Until it comes, the job is judged by its output.
    absent: str = ""


class Alerted(NamedTuple):
    """The alerts raised since the job last moved."""

    moved: float = 0.0
    #: When each signal was last raised.
    last: tuple[tuple[str, float], ...] = ()
    about_stall: int = 0
    #: Since when a file has not been readable, moving or not, and whether that has been said.
    unknown_since: float = 0.0
    unknown_told: bool = False

    def to_json(self) -> list[object]:
        return list(self)


class Proposal(TypedDict):
    action: Recover
    stop: str
    command: str
    cwd: str
    effect: str
    risks: list[str]
    attempts_left: int
    elapsed_left_s: float
    earliest_at: str


class Wake(NamedTuple):
    #: The rung that decided the outcome.
    rung: Rung
    outcome: Outcome
    reason: str
    alert: bool = False
    #: Suspected of a stall, whether or not the cooldown lets it be said.
    stalled: bool = False
    escalation: bool = False
    proposal: Proposal | None = None
    #: Why there is no proposal, where one was asked for.
    no_proposal: str | None = None
    #: When a healthy job reaches the threshold, unless it advances.
    due: float | None = None
    #: What to pass to the next wake.
    alerted: Alerted = Alerted()


class TimelineEntry(TypedDict):
    at: str
    event: str


class WakeReport(TypedDict):
    """A wake as it is stored and printed."""

    run: str
    woke_at: str
    rung: Rung
    outcome: Outcome | Literal["coverage-gap"]
    alert: bool
    reason: str
    stalled: bool
    escalation: bool
    signal: str
    moved_at: str | None
    progress: ProgressCount
    proposal: Proposal | None
    no_proposal: str | None
    #: Since an earlier watcher's last wake.
    gap_s: NotRequired[float | None]
    undelivered: NotRequired[list[str]]
    #: Of a pane: the tone of the nudge just typed, and how many there have been.
    nudge: NotRequired[str | None]
    nudges: NotRequired[int]


class WorkerFacts(TypedDict):
    folder: str | None
    git: str
    screen: list[str]
    recommendation: str
    commands: list[str]
    worktree: str | None


class Alert(WakeReport):
    uncertain: list[str]
    diagnosis: "Diagnosis | None"
    ways_on: list[str]
    timeline: list[TimelineEntry]
    next: str
    number: NotRequired[int]
    #: News that is no alert, so that `alert` is false. An ending comes with its facts.
    notice: NotRequired[Literal["failed", "cancelled", "finished", "recovered"]]
    name: NotRequired[str | None]
    ending: NotRequired[str | None]
    exit_code: NotRequired[int | None]
    #: Of a worker that is escalated or can be closed, and the same in words.
    worker: NotRequired[WorkerFacts]
    notes: NotRequired[list[str]]
