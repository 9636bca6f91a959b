"""`pulse stop`."""

from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, argument, flag
from pulse.runs import excerpt, records
from pulse.services import stopping

_MOST_LINES, _BUDGET = 150, 7000


class Stop(Command):
    """End a run with all its processes, and confirm that its ports are free."""

    run: str | None = argument("RUN", "An id, its beginning, a name or `last`.", default=None)
    all: bool = flag("Every live or lost run, except one that this command is part of.")
    require_clean_git: bool = flag("Refuse if the run's folder has uncommitted or unpushed work.")

    def execute(self) -> int:
        if self.all == (self.run is not None):
            raise UsageError("give either a run or --all; `pulse ps` lists the runs")
        workspace = Workspace.find()
        if self.run is None:
            chosen, problems = stopping.everything(workspace)
        else:
            chosen, problems = stopping.meant_by(workspace, self.run), []
        with output.StatusLine() as status:
            stops = stopping.stop(
                chosen, require_clean_git=self.require_clean_git, progress=status.show
            )
        output.report(self.json, {"runs": stops, "problems": problems}, _lines(stops))
        if not chosen and (hint := records.elsewhere(workspace)):
            output.say(hint)
        for problem in problems[:3]:
            output.say(problem)
        return int(bool(problems) or not all(each.ok for each in stops))


def _lines(stops: list[stopping.Stop]) -> list[str]:
    failures_first = sorted(stops, key=lambda each: each.ok)
    lines = [line for each in failures_first for line in stopping.words(each)]
    kept = excerpt.fit_first(lines[:_MOST_LINES], _BUDGET)
    if len(kept) < len(lines):
        kept.append(f"and {len(lines) - len(kept)} more lines, which --json gives")
    return kept or ["nothing is running"]
