"""Where a project stands, in the few lines that a scheduled message gives it. It only reads."""

from typing import Any

import checkpoint
from pulse.base import units
from pulse.fleet import overview
from pulse.fleet.rules import news
from pulse.fleet.rules.projects import Project
from pulse.runs import strikes
from pulse_io.files import explain
from pulse_io.text import one_line

_MOST = 5


def gather(project: Project, since: float) -> dict[str, Any]:
    workspace = project.workspace
    try:
        rows, problems = overview.Survey(workspace).look()
        tallies = strikes.read_all(workspace)[0]
    except OSError as error:
        rows, tallies, problems = [], [], [explain(error)]
    try:
        plan = checkpoint.read(workspace.state_file) or checkpoint.State(b"")
    except OSError as error:
        plan = checkpoint.State(b"")
        problems.append(explain(error))
    ended = [entry for entry, _ in news.endings_since(project, since)]
    failures = [entry["run"] for entry in ended if news.failed(entry)]
    return {
        "project": project.name,
        "path": project.path,
        "goal": one_line(plan.goal) or None,
        "blockers": [one_line(item.title) for item in plan.items("blockers")[:_MOST]],
        "next_steps": [one_line(item.title) for item in plan.items("next")[:_MOST]],
        "unfinished_count": len(rows),
        "unfinished": [
            {"run": row.run, "state": row.state, "done": row.done, "total": row.total}
            for row in rows[:_MOST]
        ],
        "ended_count": len(ended),
        "failed_count": len(failures),
        "failed": failures[:_MOST],
        "struck_out": [tally.subject.title for tally in tallies if tally.out][-_MOST:],
        "problems": problems[:_MOST],
    }


def lines(facts: dict[str, Any]) -> list[str]:
    live, ended = units.show_count(facts["unfinished_count"], "run"), facts["ended_count"]
    counts = f"{live} unfinished; {ended:,} ended, of which {facts['failed_count']:,} failed"
    lists = {
        "goal": filter(None, [facts["goal"]]),
        "run": (
            f"{run['run']} {run['state']} {overview.show_progress(run['done'], run['total'])}"
            for run in facts["unfinished"]
        ),
        "failed": filter(None, [", ".join(facts["failed"])]),
        "struck out": facts["struck_out"],
        "blocked": facts["blockers"],
        "to do": facts["next_steps"][:1],
        "problem": facts["problems"],
    }
    details = [f"  {label}: {one_line(item)}" for label, items in lists.items() for item in items]
    return [f"{facts['project']}: {counts}", *details]
