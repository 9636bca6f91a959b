"""`pulse wrap-up`."""

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, flag, option
from pulse.resume import closing
from pulse_io.text import one_line

_MOST_CHECKS = 24


class WrapUp(Command):
    """Check that the work is fit to be left. Exits 1 unless everything holds.

    Nothing that pulse started still runs, no logs or temporary files lie outside work/, and
    STATE.md has a next step or is complete.
    """

    port: list[int] = option("PORT", units.port, "This port must be free.", many=True)
    output: list[str] = option("PATH", str, "This file must be non-empty and parse.", many=True)
    git: bool = flag("There must be no uncommitted, stashed or unpushed work.")

    def execute(self) -> int:
        checks = closing.examine(
            Workspace.find(), ports=self.port, paths=self.output, with_git=self.git
        )
        ok = all(check.status == "holds" for check in checks)
        lines = []
        for check in sorted(checks, key=lambda check: check.status == "holds")[:_MOST_CHECKS]:
            lines.append(f"{check.status:<12}  {one_line(check.reason, 240)}")
            lines += [f"{'':<12}  next: {check.next}"] if check.next else []
        if len(checks) > _MOST_CHECKS:
            lines.append(f"and {len(checks) - _MOST_CHECKS} more, with --json")
        output.report(self.json, {"ok": ok, "checks": [each._asdict() for each in checks]}, lines)
        return 0 if ok else 1
