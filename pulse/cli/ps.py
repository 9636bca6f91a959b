"""`pulse ps`."""

import time
from itertools import islice

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, flag
from pulse.runs import records
from pulse.runs.records import Record, Run
from pulse_io.text import one_line

_RECENT = 5
_MOST_ROWS = 60
_KEYS = ("run", "name", "pid", "command", "cwd", "started_at", "ending", "exit_code", "log")


class Ps(Command):
    """List the runs that are live or lost, and the last few that ended."""

    all: bool = flag("List every run that is on record.", short="-a")

    def execute(self) -> int:
        workspace = Workspace.find()
        if self.all:
            runs = records.every(workspace)
        else:
            recent = list(islice(records.recent(workspace), _RECENT))[::-1]
            runs = [run for run in records.unfinished(workspace) if run not in recent] + recent
        found, problems = records.read_all(runs)
        now = time.time()
        rows = [_row(run, record, now) for run, record in found]
        cells = [_cells(row, record) for row, (_, record) in zip(rows, found, strict=True)]
        shown = cells if self.all else cells[-_MOST_ROWS:]
        lines = output.table([("RUN", "STATE", "TIME", "COMMAND"), *shown]) if rows else ["no runs"]
        if len(shown) < len(cells):
            lines.append(f"and {len(cells) - len(shown)} older; `pulse ps --all` lists them")
        output.report(self.json, {"runs": rows, "problems": problems}, lines)
        for problem in problems[:5]:
            output.say(problem)
        if not self.json and any(row["state"] == "lost" and not row["ended_at"] for row in rows):
            output.say("a lost run may have left processes behind", "next: pulse reap")
        return 0


def _row(run: Run, record: Record, now: float) -> dict[str, object]:
    result = record.result
    return {key: result[key] for key in _KEYS} | {
        "run": run.id,
        "state": result.ending or "running",
        "ended_at": result.ended_at,
        "duration_s": record.elapsed(now),
    }


def _cells(row: dict[str, object], record: Record) -> tuple[str, ...]:
    state = f"exit {row['exit_code']}" if row["state"] == "exited" else str(row["state"])
    seconds = row["duration_s"]
    took = units.show_duration(seconds) if isinstance(seconds, float) and seconds else "-"
    return str(row["run"]), one_line(state, 12), took, one_line(record.spec.text, 60)
