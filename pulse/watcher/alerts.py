"""Alerts and notices: what each holds, how it reads, and the file that keeps every alert."""

import json
import os
from operator import itemgetter
from typing import cast

from pulse.base.secrets import masked
from pulse.base.units import show_count, show_duration, utc
from pulse.diagnose import Diagnosis
from pulse.runs import summary, unattended
from pulse.runs.options import WAYS_ON
from pulse.runs.result import Result
from pulse.tracking.model import Pause, Progress
from pulse.watcher.channels import Message
from pulse.watcher.model import (
    Alert,
    Proposal,
    RunState,
    TimelineEntry,
    Wake,
    WakeReport,
    WatchEvidence,
)
from pulse_io import quoting
from pulse_io.files import append_line
from pulse_io.text import one_line

VERSION = 1
FILE = "alerts.jsonl"


def report(run: str, wake: Wake, evidence: WatchEvidence, now: float) -> WakeReport:
    progress = evidence.progress
    return {
        "run": run,
        "woke_at": utc(now),
        "rung": wake.rung,
        "outcome": wake.outcome,
        "alert": wake.alert,
        "reason": wake.reason,
        "stalled": wake.stalled,
        "escalation": wake.escalation,
        "signal": progress.signal,
        "moved_at": utc(progress.moved) if progress.moved else None,
        "progress": {"count": progress.seq, "total": progress.total, "text": progress.text},
        "proposal": wake.proposal,
        "no_proposal": wake.no_proposal,
    }


def compose(
    wake: WakeReport,
    evidence: WatchEvidence,
    diagnosis: Diagnosis | None,
    timeline: list[TimelineEntry],
    next_step: str,
) -> Alert:
    return cast(Alert, wake) | {
        "alert": True,
        "uncertain": _uncertain(wake, evidence, diagnosis),
        "diagnosis": diagnosis,
        "ways_on": list(WAYS_ON.values()) if wake["outcome"] == "three-strikes" else [],
        "timeline": list(timeline) if wake["escalation"] else [],
        "next": next_step,
    }


def coverage_gap(wake: WakeReport, evidence: WatchEvidence, next_step: str) -> Alert:
    gap = show_duration(wake["gap_s"] or 0)
    reason = f"its watcher died, which left a gap in coverage of {gap}"
    wake = wake | {"outcome": "coverage-gap", "reason": reason, "stalled": False}
    wake |= {"escalation": False, "proposal": None, "no_proposal": None}
    alert = compose(wake, evidence, None, [], next_step)
    return alert | {"uncertain": ["a stall that began and ended in the gap was not seen"]}


def ending(result: Result, now: float) -> Alert:
    """The notice that a run is over."""
    words = summary.summarize(result)
    wake = Wake(2, "terminal", result.cause if result.failed else words.headline)
    notice = _notice(result.run or result.step or result.name or "pulse", wake, Progress(0), now)
    notice["notice"] = "finished" if result.ok else "failed"
    if result.ending == "cancelled" and not unattended.died(result):
        notice["notice"] = "cancelled"
    notice |= {"name": result.name, "ending": result.ending, "exit_code": result.exit_code}
    notice |= {"diagnosis": result.diagnosis, "next": result.next or ""}
    notice["notes"] = [f"command: {one_line(masked(quoting.join(result.command)), 300)}"]
    notice["notes"] += [words.headline] * result.failed + words.details
    return notice


def recovery(run: str, progress: Progress, now: float) -> Alert:
    notice = _notice(run, Wake(4, "healthy", "it is making progress again"), progress, now)
    notice["notice"], notice["notes"] = "recovered", [_last_progress(notice)]
    return notice


def message(alert: Alert) -> Message:
    if kind := alert.get("notice"):
        title = one_line(f"{alert['run']}: {alert['reason']}", 400)
        tone = {"failed": "failure", "cancelled": "info"}.get(kind, "success")
        return Message(title, "\n".join(alert["notes"]), alert, tone)
    mark = "escalation: " if alert["escalation"] else ""
    title = f"{mark}{alert['run']}: {alert['outcome']}: {alert['reason']}"
    grave = alert["escalation"] or (alert["rung"] == 2 and "worker" not in alert)
    tone = "failure" if grave else "warning"
    return Message(one_line(title, 400), "\n".join(_details(alert)), alert, tone)


def record(folder: str, alert: Alert) -> None:
    """Raises OSError."""
    append_line(os.path.join(folder, FILE), json.dumps({"version": VERSION, **alert}))


def _notice(run: str, wake: Wake, progress: Progress, now: float) -> Alert:
    evidence = WatchEvidence(RunState("running"), Pause(), progress)
    notice = compose(report(run, wake, evidence, now), evidence, None, [], "")
    return notice | {"alert": False, "uncertain": []}


def _uncertain(wake: WakeReport, evidence: WatchEvidence, found: Diagnosis | None) -> list[str]:
    doubts = list(evidence.progress.doubts)
    if wake["stalled"]:
        if found and found["working"]:
            doubts.append("it is computing or moving data, so it may only be slow")
        if evidence.progress.signal == "output":
            doubts.append("it reports no progress of its own, so this goes by its output alone")
        return doubts or ["it may be doing work that it does not report"]
    if wake["outcome"] == "three-strikes":
        return [*doubts, "a further try may still succeed"]
    return [*doubts, "whether the job itself is well is not known"]


def _last_progress(alert: Alert) -> str:
    count, total, text = itemgetter("count", "total", "text")(alert["progress"])
    counted = "/".join(str(number) for number in (count, total) if number is not None)
    if said := one_line(text if alert["signal"] == "output" else f"{counted} {text}", 120):
        return f"last progress: {alert['moved_at']} ({alert['signal']}: {said})"
    return f"no progress seen since {alert['moved_at']}"


def _details(alert: Alert) -> list[str]:
    lines = [_last_progress(alert)] if alert["moved_at"] else []
    if found := alert["diagnosis"]:
        lines.append(f"why: {one_line(found['summary'], 400)}")
        lines += [f"test: {found['test']}"] if found["test"] else []
    lines += [f"uncertain: {one_line(doubt, 300)}" for doubt in alert["uncertain"]]
    lines += [f"way on: {way}" for way in alert["ways_on"]]
    lines += [f"timeline: {entry['at']} {one_line(entry['event'])}" for entry in alert["timeline"]]
    if proposal := alert["proposal"]:
        lines += _proposal(proposal)
    elif alert["no_proposal"]:
        lines.append(f"no proposal: {alert['no_proposal']}")
    return [*lines, *alert.get("notes", ()), f"next: {alert['next']}"]


def _proposal(proposal: Proposal) -> list[str]:
    # Half a command is worse than none.
    command = proposal["command"] if len(proposal["command"]) <= 2000 else f"(see {FILE})"
    attempts = show_count(proposal["attempts_left"], "attempt")
    return [
        f"proposal: {proposal['action']}, which {proposal['effect']}",
        f"  first: {proposal['stop']}",
        f"  then: {command}",
        f"  in: {proposal['cwd']}",
        f"  not before: {proposal['earliest_at']}",
        f"  left: {attempts}, {show_duration(proposal['elapsed_left_s'])}",
        *(f"  risk: {risk}" for risk in proposal["risks"]),
    ]
