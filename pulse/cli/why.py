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
from pulse.runs.requests import WhyReply
from pulse.runs.spec import Spec
from pulse_io.text import one_line

#: Nothing is waiting to be ended here, so there is time for a large tree and a slow py-spy.
_PATIENCE_S = 3.0
#: Off a terminal a summary may fill 8 KB.
_BUDGET, _WORDS_BUDGET = 7500, 4500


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
            return self._of_process(self.pid, workspace)
        return self._of_run(shell_store.find(workspace, "last" if self.run is None else self.run))

    def _of_process(self, pid: int, workspace: Workspace) -> int:
        root = processes.inspect(pid)
        if not root:
            raise PulseError(f"there is no process {pid}; `pulse ps` lists the runs")
        spec = Spec(
            list(processes.command_line(pid)), "", shell=Settings(workspace).shell(NATIVE_SHELL)
        )
        context = RunContext(spec.command, attended=True, again=spec.again)
        reply = self._investigate(lambda: [root, *processes.descendants(pid)], context)
        return self._tell(None, f"pid {pid}", reply)

    def _of_run(self, run: records.Run) -> int:
        record = run.read()
        result, service = record.result, record.spec.service is not None
        heading = one_line(f"{run.id}: {summary.headline(result)}")
        if requests.out_of_sight(record) and run.is_ours(record):
            if reply := requests.why(run):
                return self._tell(run.id, heading, reply, service)
            if run.read().result.ending:
                return self._of_run(run)
            fact = f"{run.id} is in another sandbox or account, and did not answer"
            raise PulseError(f"{fact}; `pulse logs {run.id}` shows its output")
        if run.members(record):
            reply = self._investigate(lambda: run.members(record), polling.context(run, record))
            return self._tell(run.id, heading, reply, service)
        found, next_step = result.diagnosis, result.next or f"pulse show {run.id}"
        value = {"run": run.id, "live": False, "diagnosis": found, "processes": []}
        words = _words(found) if found else ["  no limit ended it, so nothing was diagnosed"]
        output.report(self.json, value | {"next": next_step}, [heading, *words, _next(next_step)])
        return 0

    def _investigate(self, members: Callable[[], list[Process]], context: RunContext) -> WhyReply:
        from pulse.diagnose import drawing
        from pulse.diagnose.collect import investigate

        def pids() -> list[int]:
            return [member.pid for member in members() if member.pid != os.getpid()]

        verdict = investigate(pids, context, _PATIENCE_S * (3 if self.ask else 1), ask=self.ask)
        found = verdict.diagnosis
        words = "\n".join([*_words(found), _next(found["advice"])])
        room = _BUDGET - len(words.encode(errors="replace"))
        drawn = drawing.draw(verdict, float("inf") if os.isatty(1) else room)
        return {"diagnosis": found, "processes": drawing.members(verdict), "drawn": drawn}

    def _tell(self, run: str | None, heading: str, reply: WhyReply, service: bool = False) -> int:
        found = reply["diagnosis"]
        if service and found["cause"] in ("server", "file-watch"):
            found["advice"] = f"that is what a service does; `pulse stop {run}` ends it"
        value = {"run": run, "live": True, "diagnosis": found, "next": found["advice"]}
        # The answer goes last, where a long tree cannot push it off the screen.
        lines = [heading, *reply["drawn"], "", *_words(found), _next(found["advice"])]
        output.report(self.json, {**value, "processes": reply["processes"]}, lines)
        return 0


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
