"""`pulse why`."""

import os
from collections.abc import Callable

from pulse.base import units
from pulse.base.errors import PulseError, UsageError
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import RUN_HELP, Command, argument, flag, option
from pulse.diagnose import Diagnosis, RunContext
from pulse.platform import NATIVE_SHELL, processes
from pulse.platform.model import Process
from pulse.runs import excerpt, polling, records, requests, shell_store, summary
from pulse.runs.spec import Spec
from pulse_io.text import one_line, plain

#: Nothing is waiting to be ended here, so there is time for a large tree and a slow py-spy.
_PATIENCE_S = 3.0
#: Off a terminal a summary may fill 8 KB.
_BUDGET, _WORDS_BUDGET = 7700, 4500


class WhyCommand(Command):
    """Say what a run or a process is waiting for, without disturbing it."""

    run: str | None = argument("RUN", RUN_HELP, default=None)
    pid: int | None = option("N", units.whole(1), "Any process, with all that it has started.")
    ask: bool = flag("Also ask Node, the JVM and compiled programs, which notice but survive it.")

    def execute(self) -> int:
        if self.pid and self.run is not None:
            raise UsageError("give a run or --pid, not both")
        workspace = Workspace.find()
        if self.pid:
            self._of_process(self.pid, workspace)
        else:
            self._of_run(shell_store.find(workspace, "last" if self.run is None else self.run))
        return 0

    def _of_process(self, pid: int, workspace: Workspace) -> None:
        root = processes.inspect(pid)
        if not root:
            raise PulseError(f"there is no process {pid}; `pulse ps` lists the runs")
        spec = Spec(
            list(processes.command_line(pid)), "", shell=Settings(workspace).shell(NATIVE_SHELL)
        )
        context = RunContext(spec.command, attended=True, again=spec.again)
        self._live(None, f"pid {pid}", lambda: [root, *processes.descendants(pid)], context)

    def _of_run(self, run: records.Run) -> None:
        record = run.read()
        spec, result = record.spec, record.result
        heading = f"{run.id}: {summary.headline(result)}"
        if requests.out_of_sight(record) and run.is_ours(record):
            self._relayed(run, heading, spec.service is not None)
            return
        if run.members(record):
            context = polling.context(run, record)
            self._live(
                run.id, heading, lambda: run.members(record), context, spec.service is not None
            )
            return
        found, next_step = result.diagnosis, result.next or f"pulse show {run.id}"
        value = {"run": run.id, "live": False, "diagnosis": found, "processes": []}
        words = _words(found) if found else ["  no limit ended it, so nothing was diagnosed"]
        lines = [one_line(heading), *words, _next(next_step)]
        output.report(self.json, value | {"next": next_step}, lines)

    def _relayed(self, asked: records.Run, heading: str, service: bool) -> None:
        run = asked.id
        if not (answer := requests.why(asked)):
            if asked.read().result.ending:
                self._of_run(asked)
                return
            fact = f"{run} is in another sandbox or account, and did not answer"
            raise PulseError(f"{fact}; `pulse logs {run}` shows its output")
        found, drawn = answer["diagnosis"], [plain(line) for line in answer["drawn"]]
        if service:
            _as_a_service(found, run)
        value = {"run": run, "live": True, "diagnosis": found, "next": found["advice"]}
        lines = [one_line(heading), *drawn, "", *_words(found), _next(plain(found["advice"]))]
        output.report(self.json, {**value, "processes": answer["processes"]}, lines)

    def _live(
        self,
        run: str | None,
        heading: str,
        members: Callable[[], list[Process]],
        context: RunContext,
        service: bool = False,
    ) -> None:
        from pulse.diagnose import drawing
        from pulse.diagnose.collect import investigate

        def pids() -> list[int]:
            return [member.pid for member in members() if member.pid != os.getpid()]

        verdict = investigate(pids, context, _PATIENCE_S * (3 if self.ask else 1), ask=self.ask)
        found = verdict.diagnosis
        if service and run:
            _as_a_service(found, run)
        lines = [one_line(heading), *_words(found), _next(found["advice"])]
        room = _BUDGET - len("\n".join(lines).encode(errors="replace"))
        drawn = drawing.draw(verdict, float("inf") if os.isatty(1) else room)
        value = {"run": run, "live": True, "diagnosis": found, "next": found["advice"]}
        everyone = {"processes": drawing.members(verdict)}
        # The answer goes last, where a long tree cannot push it off the screen.
        output.report(self.json, {**value, **everyone}, [lines[0], *drawn, "", *lines[1:]])


def _as_a_service(found: Diagnosis, run: str) -> None:
    if found["cause"] in ("server", "file-watch"):
        found["advice"] = f"that is what a service does; `pulse stop {run}` ends it"


def _words(found: Diagnosis) -> list[str]:
    lines = [f"why: {found['summary']}"]
    if found["test"]:
        lines.append(f"test: {found['test']}")
    lines += summary.where(found, 8)
    lines += [f"evidence: {fact}" for fact in found["evidence"]]
    lines += [f"stack: {frame}" for frame in found["stack"]]
    lines = [f"  {one_line(line, 500)}" for line in lines[:60]]
    return excerpt.fit_first(lines, _WORDS_BUDGET)


def _next(step: str) -> str:
    # Half a command is worse than none.
    return f"  next: {step if len(step) <= 600 else 'a long command, which --json gives'}"
