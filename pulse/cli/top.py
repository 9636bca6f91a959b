"""`pulse top`."""

import os
import sys
import time
from typing import TYPE_CHECKING

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, flag, option

if TYPE_CHECKING:
    from pulse.fleet.overview import Overview, Survey

#: CPU use is a difference, so even a single table takes two looks.
_SAMPLE_S = 0.25
_SHORTEST_S = 0.1


class TopCommand(Command):
    """Show the runs that are live or lost in a table that keeps itself fresh. Ctrl-C leaves it.

    Those that need a person come first. Off a terminal, it prints once.
    """

    once: bool = flag("Print the table once, even on a terminal.")
    every: float = option("D", units.duration, "Time between refreshes (1s).", default=1.0)
    threshold: float | None = option(
        "D", units.duration, "For runs with no watcher: suspect a stall after this long."
    )

    def execute(self) -> int:
        from pulse.cli import top_view
        from pulse.fleet.overview import Survey

        if self.threshold == 0:
            raise UsageError("--threshold must be more than 0")
        if self.every < _SHORTEST_S:
            raise UsageError(f"--every must be at least {units.show_duration(_SHORTEST_S)}")
        survey = Survey(Workspace.find(), self.threshold)
        if self.json or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
            overview = _settled(survey)
            output.report(self.json, overview.to_json(), top_view.lines(overview))
            output.say_each(overview.problems)
        elif self.once:
            top_view.draw(_settled(survey))
        else:
            top_view.keep_drawing(_settled(survey), survey.look, self.every)
        return 0


def _settled(survey: "Survey") -> "Overview":
    if not (first := survey.look()).rows:
        return first
    time.sleep(_SAMPLE_S)
    return survey.look()
