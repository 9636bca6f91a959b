"""What is known of a job's pause and progress. Times are seconds since the epoch."""

from typing import Literal, NamedTuple

from pulse.base.units import show_duration

MAX_PAUSE_S = 24 * 3600.0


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

    @property
    def fraction(self) -> float | None:
        if self.seq is None or not self.total or self.seq > self.total:
            return None
        return self.seq / self.total

    def as_of(self, now: float) -> "Progress":
        """With the time left counted down, or dropped once the job has outstayed it."""
        left = (self.left_s or 0) - max(now - self.moved, 0)
        return self._replace(left_s=round(left, 1) if left > 0 else None)

    def describe(self) -> str:
        """As in `42%, about 3m left`. Empty if the job has shown no total."""
        if self.fraction is None:
            return ""
        left = (
            f", about {show_duration(round(self.left_s or 0))} left"
            if (self.left_s or 0) >= 1
            else ""
        )
        return f"{int(self.fraction * 100 + 1e-9)}%{left}"
