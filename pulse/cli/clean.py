"""`pulse reap` and `pulse clean`."""

from pulse.base import units
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, argument, flag, option
from pulse.runs import cleanup, lookup
from pulse.runs.result import Result


class ReapCommand(Command):
    """End the processes that lost runs left behind.

    A run is lost when both of pulse's own processes were killed. A stranger that has since
    been given one of its pids is never touched.
    """

    run: str | None = argument(
        "RUN", "Only this run, and also what `--keep-background` spared.", default=None
    )

    def execute(self) -> int:
        workspace = Workspace.find()
        runs = [lookup.find(workspace, self.run)] if self.run else lookup.unfinished(workspace)
        found, problems = lookup.read_all(runs)
        if self.run and found and found[0][1].result.ending is None:
            raise PulseError(f"{runs[0].id} is not lost; `pulse stop {runs[0].id}` ends it")
        lost = [pair for pair in found if self.run or pair[1].result.ending == "lost"]
        results = [cleanup.reap(run, record) for run, record in lost]
        keys = ("run", "reaped", "reaped_count", "survivors")
        value = {"runs": [{key: each[key] for key in keys} for each in results]}
        lines = [line for result in results[:20] for line in _lines(result)]
        output.report(self.json, value | {"problems": problems}, lines or ["no lost runs"])
        output.say_each(problems)
        return int(any(result.survivors for result in results))


def _lines(result: Result) -> list[str]:
    return [
        f"{result.run}: ended {units.show_count(result.reaped_count, 'process')}",
        *(f"  {each['command']} (pid {each['pid']})" for each in result.reaped[:3]),
        *(
            f"  could not end {each['command']} (pid {each['pid']})"
            for each in result.survivors[:3]
        ),
    ]


class CleanCommand(Command):
    """Remove the logs and records of old runs. A live run is never touched."""

    older_than: float = option(
        "D", units.duration, "Remove runs that ended longer ago (7d).", default=7 * 86400
    )
    max_size: int = option(
        "SIZE", units.size, "Then remove the oldest until the rest fit (2GiB).", default=2 << 30
    )
    dry_run: bool = flag("Only say what would be removed.")

    def execute(self) -> int:
        removed = cleanup.clean(
            Workspace.find(), self.older_than, self.max_size, dry_run=self.dry_run
        )
        freed = sum(each.size_bytes for each in removed)
        value = {"removed": [each.id for each in removed], "freed_bytes": freed}
        verb = "would remove" if self.dry_run else "removed"
        line = f"{verb} {units.show_count(len(removed), 'run')} ({units.show_size(freed)})"
        output.report(self.json, value | {"dry_run": self.dry_run}, [line])
        return 0
