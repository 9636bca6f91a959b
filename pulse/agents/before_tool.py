"""What a hook says about a command or a read before it happens."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from pulse.agents import RUN_FLAGS
from pulse.agents.events import SILENCE, Answer, Event
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace, shown
from pulse.platform import PROGRAM_SUFFIX
from pulse.runs.shell_line import usual_shell
from pulse_io.text import plain

if TYPE_CHECKING:
    from guard import Report

#: What pulse needs after a limit: to diagnose, to let the grace period pass, and to report.
_WINDING_UP_S = 10.0
_USUAL_GRACE_S = 5.0
_MOST_FINDINGS = 3
#: A rewrite repeats the whole text, which a mere note cannot afford.
_LONGEST_CURE, _LONGEST_HINT = 4000, 400


def of_command(event: Event, workspace: Workspace, *, wrap: bool) -> Answer:
    import guard
    from pulse.base.tables import project_options

    settings = Settings(workspace)
    options: dict[str, Any] = {
        "shell": event.host.shell(event) or usual_shell(settings),
        "tty": False,
        "cwd": os.getcwd(),
        **project_options(settings),
        **within(event.host.patience(event)),
    }
    report = guard.check(event.command, **options)
    if report.verdict == "OK":
        return SILENCE
    if report.verdict == "BLOCK":
        return Answer(objection=_denial(report))
    if wrap and pulse_on_path() and (wrapped := guard.wrap(event.command, **options)):
        return Answer(command=wrapped)
    return Answer(note=_warning(report))


def of_read(event: Event, workspace: Workspace) -> Answer:
    import budget
    from pulse.base import tables

    if not os.path.isfile(event.whole_file):
        return SILENCE
    settings = Settings(workspace)
    limits, shell = tables.budget_limits(settings), event.host.shell(event) or usual_shell(settings)
    try:
        (item,) = budget.check(shown(event.whole_file), limits=limits, shell=shell).items
    except OSError:
        return SILENCE  # The host will say so itself.
    # A host has its own way with pictures and PDFs.
    if item.verdict == "OK" or item.size.kind != "text":
        return SILENCE
    fact = item.to_text()[0].removeprefix(item.verdict).strip()
    cheaper = "".join(f"\n  {command}" for command in item.cheaper[:3])
    return Answer(note=plain(f"pulse: {fact}. Read a range of its lines, or:{cheaper}"))


def within(patience: float | None) -> dict[str, Any]:
    """Options for `guard` under which a run has ended and reported before the host gives up."""
    if patience is None:
        return {"run_flags": RUN_FLAGS}
    if patience >= 2 * _WINDING_UP_S:
        return {"run_flags": RUN_FLAGS, "max_timeout": int(patience - _WINDING_UP_S)}
    grace = _USUAL_GRACE_S * patience / (2 * _WINDING_UP_S)
    return {"run_flags": (*RUN_FLAGS, "--grace", f"{grace:.3f}"), "max_timeout": patience / 2}


def pulse_on_path() -> str | None:
    """Where the word `pulse` leads. `shutil.which` takes too long to load."""
    name = f"pulse{PROGRAM_SUFFIX}"
    places = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((path for path in places if os.path.isfile(path)), None)


def _denial(report: Report) -> str:
    blocking = [finding for finding in report.findings if finding.verdict == "BLOCK"]
    rewrite = _showable(report.rewrite, _LONGEST_CURE)
    lines = ["pulse: not run, because it would not return."]
    for finding in blocking[:_MOST_FINDINGS]:
        lines.append(f"{finding.rule}: {finding.reason}{'' if rewrite else '; ' + finding.remedy}")
    if (more := len(blocking) - _MOST_FINDINGS) > 0:
        lines.append(f"and {more:,} more")
    return "\n".join([*lines, f"Run this instead:\n{rewrite}"] if rewrite else lines)


def _warning(report: Report) -> str:
    if rewrite := _showable(report.rewrite, _LONGEST_HINT):
        facts = "; ".join(finding.reason for finding in report.findings[:2])
        return f"pulse: {facts}. Next time:\n{rewrite}"
    return "\n".join(f"pulse: {each.reason}; {each.remedy}" for each in report.findings[:2])


def _showable(rewrite: str | None, longest: int) -> str | None:
    # Cut short or cleaned up, it would be a different command.
    return rewrite if rewrite and len(rewrite) <= longest and plain(rewrite) == rewrite else None
