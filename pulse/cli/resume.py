"""`pulse resume`."""

import os

import checkpoint
from pulse.base import stored
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace, shown
from pulse.cli import output, reporting
from pulse.cli.options import Command, flag, option
from pulse.resume import briefing
from pulse.runs import step_store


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
