"""Read the queue again and again, and give only the news. Nothing is written."""

from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.queue import cursors, reading
from pulse.queue.cursors import Report

DEGRADED_AFTER = 3


class News(NamedTuple):
    report: Report
    problems: list[str]
    degraded: bool = False


class Follower:
    def __init__(self, workspace: Workspace, after: str | None) -> None:
        self._workspace, self._cursor = workspace, after
        self._view: reading.View | None = None
        self._failures = 0

    def read(self) -> News | None:
        """None if there is nothing to say."""
        was_degraded, first = self._failures >= DEGRADED_AFTER, self._view is None
        try:
            view = reading.look(self._workspace, self._view)
            if self._view and self._view.book.edition and not view.book.edition:
                raise stored.Unreadable("the queue's file has gone, which settles nothing")
            self._view = view
        except stored.Unreadable as error:
            report, problems = Report([], self._cursor or "", whole=False), [str(error)]
            first = False
        else:
            report, problems = cursors.report(self._view, self._cursor), self._view.problems
            self._cursor = report.cursor
        self._failures = self._failures + 1 if problems else 0
        degraded = self._failures >= DEGRADED_AFTER
        worth_saying = first or report.whole or report.entries or degraded != was_degraded
        return News(report, problems, degraded) if worth_saying else None
