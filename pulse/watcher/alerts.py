"""An alert: what it holds, how it reads, and the file that keeps every one."""

import json
import os
from operator import itemgetter
from typing import cast

from pulse.base.units import show_count, show_duration, utc
from pulse.diagnose import Diagnosis
from pulse.runs.strikes import WAYS_ON
from pulse.watcher.channels import Message
from pulse.watcher.model import (
    Alert,
    Evidence,
    Proposal,
    TimelineEntry,
    Wake,
    WakeReport,
)
from pulse_io.files import append_line
from pulse_io.text import one_line

VERSION = 1
FILE = "alerts.jsonl"


def report(run: str, wake: Wake, evidence: Evidence, now: float) -> WakeReport:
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
    evidence: Evidence,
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


def message(alert: Alert) -> Message:
    mark = "escalation: " if alert["escalation"] else ""
    title = f"{mark}{alert['run']}: {alert['outcome']}: {alert['reason']}"
    grave = alert["escalation"] or (alert["rung"] == 2 and "worker" not in alert)
    tone = "failure" if grave else "warning"
    return Message(one_line(title, 400), "\n".join(_details(alert)), alert, tone)


def record(folder: str, alert: Alert) -> None:
    """Raises OSError."""
    append_line(os.path.join(folder, FILE), json.dumps({"version": VERSION, **alert}))


def _uncertain(wake: WakeReport, evidence: Evidence, found: Diagnosis | None) -> list[str]:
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


def _details(alert: Alert) -> list[str]:
    lines = []
    if alert["moved_at"]:
        count, total, text = itemgetter("count", "total", "text")(alert["progress"])
        counted = "/".join(str(number) for number in (count, total) if number is not None)
        said = one_line(f"{counted} {text}", 120)
        where = f"{alert['signal']}: {said}" if said else f"its start; {alert['signal']} since"
        lines.append(f"last movement: {alert['moved_at']} ({where})")
    lines.append(f"rung: {alert['rung']}")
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
