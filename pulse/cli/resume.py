"""`pulse resume` and `pulse wrap-up`."""

import os

import checkpoint
from pulse.base import stored, units
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace, shown
from pulse.cli import output, reporting
from pulse.cli.options import Command, flag, option
from pulse.resume import briefing, closing
from pulse.runs import step_store
from pulse_io.text import one_line


class Resume(Command):
    """Say where the work stands: the goal, what is done, what broke, and what to type next."""

    run: bool = flag("Run the interrupted step again, in its own folder and with its own limits.")
    attempt_of: str | None = option("RUN", str, "With `--run`: count it as a recovery of that run.")

    def execute(self) -> int:
        workspace = Workspace.find()
        if self.run:
            return self._rerun(workspace)
        if self.attempt_of:
            raise UsageError("--attempt-of means nothing without --run")
        found = briefing.brief(workspace)
        output.report(self.json, found._asdict(), found.lines())
        return 0

    def _rerun(self, workspace: Workspace) -> int:
        state = checkpoint.read(workspace.state_file) or checkpoint.State(b"")
        steps = briefing.unfinished_steps(workspace, step_store.load_all(workspace)[0], state)
        if self.attempt_of:
            from pulse.runs import records

            name = records.find(workspace, self.attempt_of).read().spec.step
            steps = [step for step in steps if step.spec.step == name or not name]
        if not steps:
            raise PulseError("no step is waiting to be run again; see `pulse resume`")
        spec = steps[0].spec
        if not stored.is_sealed(workspace.private("steps"), steps[0].seal):
            raise PulseError(f"that step was recorded elsewhere; read it, then run: {spec.again()}")
        if spec.verb != ("run",):
            raise PulseError(f"that step needs its services; run: {spec.again()}")
        if not os.path.isdir(spec.cwd):
            raise PulseError(f"the step's folder, {shown(spec.cwd)}, is gone")
        if not self.json:
            output.say(f"resuming step {spec.step}: {spec.text}")
        spec = spec._replace(attempt_of=self.attempt_of)
        result = reporting.perform_in_front(workspace, spec, as_json=self.json)
        return reporting.conclude(result, spec, as_json=self.json)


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
