"""`pulse clean`."""

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, flag, option
from pulse.runs import cleanup


class Clean(Command):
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
