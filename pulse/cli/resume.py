"""`pulse resume`, `pulse steps` and `pulse wrap-up`."""

import os

from pulse.base import units
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace, shown
from pulse.cli import output, reporting
from pulse.cli.options import Command, flag, option
from pulse.resume import briefing, closing, next_command, step_list
from pulse.runs import pipeline
from pulse_io.text import one_line


class ResumeCommand(Command):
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
        project, state, problems = briefing.read(workspace)
        steps = step_list.unfinished_steps(project, state)
        if self.attempt_of:
            from pulse.runs import lookup

            name = lookup.find(workspace, self.attempt_of).read().spec.step
            steps = [step for step in steps if step.spec.step == name or not name]
        if not steps:
            raise PulseError(next(iter(problems), "no step was interrupted; see `pulse resume`"))
        spec = steps[0].spec
        if not step_list.is_ours(project, steps[0]):
            raise PulseError(f"that step was recorded elsewhere; read it, then run: {spec.again()}")
        script = step_list.script(project, state, [step_list.unfinished(project, steps[0])])
        if why := step_list.unvouched(steps[0]):
            again = pipeline.in_folder(spec.cwd, spec.again(), spec.shell)
            cure = f"run {script}" if script else f"set its variables, and run: {again}"
            raise PulseError(f"step {spec.step} was not resumed: {why}; {cure}")
        if spec.verb[0] == "with":
            raise PulseError(f"that step needs its services; run: {spec.again()}")
        if not os.path.isdir(spec.cwd):
            raise PulseError(f"the step's folder, {shown(spec.cwd)}, is gone")
        if not self.json:
            output.say(f"resuming step {spec.step}: {spec.text}")
        spec = spec._replace(attempt_of=self.attempt_of, resumed=True, service=None)
        result = reporting.perform_in_front(workspace, spec, as_json=self.json)
        if result.ok and script:
            result.notes.append(f"that was one step; `{script}` runs the rest")
        return reporting.conclude(result, spec, as_json=self.json)


_MOST_STEPS = 60


class StepsCommand(Command):
    """List each step as done, stale, failed or interrupted. Exits 1 unless all are done.

    Nothing is run. A stale step is one that was done, and whose inputs or outputs have changed.
    """

    def execute(self) -> int:
        project, state, problems = briefing.read(Workspace.find())
        found = step_list.standings(project, state)
        undone = [each for each in found if each.status != "done"]
        ok = bool(found) and not (undone or problems)
        listed = found if len(found) <= _MOST_STEPS else undone[:_MOST_STEPS]
        rows = [(s.status, one_line(s.step, 40), one_line(s.reason or "", 100)) for s in listed]
        lines = output.table(rows) if rows else [] if found else ["no steps yet"]
        if len(listed) < len(found):
            lines.append(f"{len(found) - len(undone)} of {len(found)} are done; --json lists all")
        command = next_command.for_steps(project, state, found)
        lines += [f"note: {note}" for note in next_command.warnings(project, command)]
        lines += [f"next: {command}"] if command else []
        value = {"ok": ok, "steps": [each._asdict() for each in found], "problems": problems}
        script = step_list.script(project, state, found)
        output.report(self.json, value | {"script": script, "next": command}, lines)
        output.say_each(problems)
        return 0 if ok else 1


class WrapUpCommand(Command):
    """Check that the work is fit to be left. Exits 1 unless everything holds.

    Nothing that pulse started still runs, no logs or temporary files lie outside work/, and
    STATE.md has a next step or is complete.
    """

    port: list[int] = option("PORT", units.port, "This port must be free.", many=True)
    output: list[str] = option("PATH", str, "This file must be non-empty and parse.", many=True)
    git: bool = flag("There must be no uncommitted, stashed or unpushed work.")

    def execute(self) -> int:
        from pulse.watcher import watchers

        workspace = Workspace.find()
        left = [w.id for w in watchers.find(workspace, []) if w.alive and w.detached]
        checks = closing.examine(
            workspace, ports=self.port, paths=self.output, with_git=self.git, watchers=left
        )
        ok = all(check.status == "holds" for check in checks)
        lines = output.for_reader(
            [
                f"{check.status:<12}  {one_line(check.reason, 240)}"
                + (f"\n{'':<12}  next: {check.next}" if check.next else "")
                for check in sorted(checks, key=lambda check: check.status == "holds")
            ]
        )
        output.report(self.json, {"ok": ok, "checks": [each._asdict() for each in checks]}, lines)
        return 0 if ok else 1
