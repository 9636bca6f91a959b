"""The time that a count has left, from how fast it has risen in this run."""

from typing import NamedTuple


class Pace(NamedTuple):
    """One count, since it last began. A job that resumes at 900 has not just done 900."""

    #: Its first value whose time is known, and that time.
    first: float
    since: float
    latest: float
    total: float | None

    def left_s(self, at: float) -> float | None:
        if not self.total or not self.first < self.latest <= self.total or at <= self.since:
            return None
        return round((self.total - self.latest) * (at - self.since) / (self.latest - self.first), 1)


def follow(
    pace: Pace | None, counts: list[tuple[float, float | None]], began: float, at: float
) -> Pace:
    """Take in one look's counts, each with its total. They came between `began` and `at`."""
    for index, (count, total) in enumerate(counts):
        if pace and total == pace.total and _is_leap(pace, count, counts[index + 1 :]):
            pace = Pace(count, began + (at - began) * (index + 1) / len(counts), count, total)
        elif pace and total == pace.total and count >= pace.latest:
            pace = pace._replace(latest=count)
        elif index == 0 and len(counts) > 1:
            pace = Pace(count, began, count, total)
        else:  # When it began is not known, so it is timed from now on.
            pace = Pace(count, at, count, total)
    assert pace
    return pace._replace(first=pace.latest) if pace.since == at else pace


def _is_leap(pace: Pace, count: float, later: list[tuple[float, float | None]]) -> bool:
    """As from `0/1000` to `900/1000`, once a job has loaded its checkpoint."""
    step = max(later[0][0] - count if later else 0, 1)
    return pace.latest == 0 and count > max((pace.total or count) / 10, 20 * step)
