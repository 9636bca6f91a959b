"""What a hook says about a command or a read before it happens."""

from __future__ import annotations

import os
from functools import partial

from pulse.agents import STRIKES, TAIL_LINES
from pulse.agents.events import SILENCE, HookEvent, HookReply
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace, shown
from pulse.runs.shell_line import usual_shell
from pulse_io.files import installed_program
from pulse_io.hints import TYPE_CHECKING, Any
from pulse_io.text import fitted, plain

if TYPE_CHECKING:
    from guard import Report

#: A job is handed back this long before the host would end it.
_MARGIN_S = 10.0
_STUCK_S = 15
#: Nearly all of these return by themselves, so a note on each would be noise.
_ROUTINE = tuple(f"unbounded-{kind}" for kind in ("build", "test", "install", "job", "network"))
_MOST_FINDINGS = 3
#: A rewrite repeats the whole text, which a mere note cannot afford.
_LONGEST_CURE, _LONGEST_HINT = 4000, 400


def of_command(event: HookEvent, workspace: Workspace, *, wrap: bool) -> HookReply:
    import guard
    from pulse.base.tables import project_options

    settings = Settings(workspace)
    options: dict[str, Any] = {
        "shell": event.host.shell(event) or usual_shell(settings),
        "tty": False,
        "cwd": os.getcwd(),
        **project_options(settings),
        "run_flags": run_flags(event),
    }
    check = partial(guard.check, event.command, **options)
    silence = [*options["silence"], *event.host.returns_from(event)]
    report = check(silence=silence)
    if report.verdict == "OK":
        return SILENCE
    if report.verdict == "BLOCK":
        return HookReply(objection=_denial(report))
    if wrap and installed_program("pulse") and (wrapped := guard.wrap(event.command, **options)):
        return HookReply(command=wrapped)
    if all(finding.rule in _ROUTINE for finding in report.findings):
        return SILENCE
    return _warning(event, workspace, check(silence=[*silence, *_ROUTINE]))


def of_read(event: HookEvent, workspace: Workspace) -> HookReply:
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
    if item.verdict == "OK" or item.size.kind != "text" or not _is_news(event, workspace, "read"):
        return SILENCE
    fact = item.to_text()[0].removeprefix(item.verdict).strip()
    cheaper = "".join(f"\n  {command}" for command in item.cheaper[:3])
    return HookReply(note=plain(f"pulse: {fact}. Read a range of its lines, or:{cheaper}"))


def run_flags(event: HookEvent) -> tuple[str, ...]:
    """For each `pulse run` that is written for this host. None of them ends a healthy job."""
    patience = event.host.patience(event)
    seconds = patience and max(patience - _MARGIN_S, patience / 2)
    return (
        *(("--yield", f"{seconds:g}") if seconds else ()),
        *("--stuck", str(_STUCK_S)),
        *(() if event.host.ends_silence else ("--tail", str(TAIL_LINES))),
        *("--strikes", STRIKES),
    )


def _denial(report: Report) -> str:
    blocking = [finding for finding in report.findings if finding.verdict == "BLOCK"]
    rewrite = _showable(report.rewrite, _LONGEST_CURE)
    reasons = [f"{f.rule}: {f.reason}" + ("" if rewrite else f"; {f.remedy}") for f in blocking]
    reasons = fitted(reasons, "more", lines=_MOST_FINDINGS)
    lines = ["pulse: not run, because it would not return.", *reasons]
    return "\n".join([*lines, f"Run this instead:\n{rewrite}"] if rewrite else lines)


def _warning(event: HookEvent, workspace: Workspace, report: Report) -> HookReply:
    from guard.rules import RULES

    rewrite = _showable(report.rewrite, _LONGEST_HINT)
    # A sleep may well be meant, unless it is seen to stand in for a wait on a port.
    found = [each for each in report.findings if rewrite or each.rule != "blind-sleep"]
    if not (found and _is_news(event, workspace, found[0].rule)):
        return SILENCE
    if rewrite and not set(rewrite) & set(event.host.garbles):
        return HookReply(note=f"pulse: {found[0].reason}. Next time:\n{rewrite}")
    reason = RULES[found[0].rule].why
    return HookReply(note=f"pulse: that command {reason}; {found[0].remedy}")


def _is_news(event: HookEvent, workspace: Workspace, topic: str) -> bool:
    from pulse.agents import said_once
    from pulse.runs import shell_store

    heard = event.host.early_notes or event.moment != "before"
    return heard and bool(said_once.news(shell_store.of(workspace), event.session, [topic]))


def _showable(rewrite: str | None, longest: int) -> str | None:
    # Cut short or cleaned up, it would be a different command.
    return rewrite if rewrite and len(rewrite) <= longest and plain(rewrite) == rewrite else None
