"""`pulse show`."""

import time

from pulse.base import units
from pulse.base.workspace import Workspace, shown
from pulse.cli import output
from pulse.cli.options import RUN_HELP, Command, argument
from pulse.runs import excerpt, shell_store, summary
from pulse_io.text import one_line


class ShowCommand(Command):
    """Say what a run was, and how it ended."""

    run: str = argument("RUN", RUN_HELP, default="last")

    def execute(self) -> int:
        run = shell_store.find(Workspace.find(), self.run)
        record = run.read()
        result = record.result
        result.duration_s = record.elapsed(time.time())
        if result.ending in (None, "lost"):
            lines = excerpt.last_lines_of(run.log, excerpt.TAIL_LINES)
            result.tail = excerpt.fit(lines, excerpt.TAIL_BYTES)
        facts = [
            f"command: {one_line(record.spec.text, 500)}",
            f"folder: {shown(record.spec.cwd)}",
            f"started: {result.started_at}",
        ]
        if result.ending is None:
            facts.append(f"pid: {result.pid}, for {units.show_duration(result.duration_s)}")
        elif result.peak_memory_bytes:
            memory = units.show_size(result.peak_memory_bytes)
            facts.append(f"used: {units.show_duration(result.cpu_s)} of CPU, {memory} at the peak")
        words = summary.summarize(result)
        lines = [f"{run.id}: {words.headline}", *(f"  {line}" for line in facts + words.details)]
        output.report(self.json, result, lines)
        return 0
