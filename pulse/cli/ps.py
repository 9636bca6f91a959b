"""`pulse ps`."""

import os
import time
from itertools import islice
from typing import Any

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, flag
from pulse.runs import lookup, shell_store
from pulse.runs.records import Record, Run
from pulse_io.text import one_line

_RECENT = 5
_MOST_ROWS = 60
_KEYS = ("run", "name", "pid", "command", "cwd", "started_at", "ending", "exit_code", "log")


class PsCommand(Command):
    """List the runs that are live or lost, the last few that ended, and the watchers."""

    all: bool = flag("List every run that is on record.", short="-a")

    def execute(self) -> int:
        workspace = Workspace.find()
        places, closed = shell_store.readable(workspace)
        found, problems = lookup.read_all([run for each in places for run in self._runs(each)])
        problems += closed
        now = time.time()
        rows = [_row(run, record, now) for run, record in found]
        cells = [_cells(row, record) for row, (_, record) in zip(rows, found, strict=True)]
        following = _watchers(workspace, [run for run, record in found if not record.result.ending])
        cells += map(_watcher_cells, following)
        shown = cells if self.all else cells[-_MOST_ROWS:]
        lines = (
            output.table([("RUN", "STATE", "TIME", "COMMAND"), *shown]) if cells else ["no runs"]
        )
        if len(shown) < len(cells):
            lines.append(f"and {len(cells) - len(shown)} older; `pulse ps --all` lists them")
        value = {"runs": rows, "watchers": following, "problems": problems}
        output.report(self.json, value, lines)
        output.say_each(problems)
        lost = (record.result for _, record in found if not record.spec.typed)
        if not self.json and any(each.ending == "lost" and not each.ended_at for each in lost):
            output.say("a lost run may have left processes behind", "next: pulse reap")
        return 0

    def _runs(self, workspace: Workspace) -> list[Run]:
        if self.all:
            return lookup.every(workspace)
        recent = list(islice(lookup.recent(workspace), _RECENT))[::-1]
        return [run for run in lookup.unfinished(workspace) if run not in recent] + recent


def _watchers(workspace: Workspace, live: list[Run]) -> list[dict[str, Any]]:
    places = (workspace.private("workers"), *(run.file("watch.lock") for run in live))
    if not any(map(os.path.exists, places)):
        return []
    from pulse.watcher import watchers

    return [watcher.to_json() for watcher in watchers.find(workspace, live)]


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


def _watcher_cells(row: dict[str, Any]) -> tuple[str, ...]:
    return row["watcher"], row["state"], "-", f"pulse watch {row['watches']} (pid {row['pid']})"
