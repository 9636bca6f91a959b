"""What has happened in a project, and where it stands. It only reads."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import checkpoint
from pulse.base import stored, units
from pulse.base.secrets import shared_line
from pulse.fleet import overview
from pulse.fleet.rules.model import OnEvent, Threshold
from pulse.fleet.rules.projects import Project
from pulse.runs import history, lookup, strikes, summary
from pulse.runs.records import Record, Run
from pulse.watcher import alerts, ladder
from pulse.watcher.model import Alerted, Policy, Wake, WatchEvidence
from pulse.watcher.status import StatusReader
from pulse.watcher.subject import RunSubject
from pulse_io.files import explain, open_regular
from pulse_io.text import one_line

#: An ending is timed before it is written down, so each look goes back over this much.
OVERLAP_S = 120.0
#: The evidence is for rules with any threshold, so all of it is gathered.
_AT_ONCE = Policy(0, 0)
_MOST = 5


class Occurrence(NamedTuple):
    #: What it is about, and a mark that changes if it happens to that again.
    subject: str
    mark: str
    headline: str
    details: list[str]
    facts: Mapping[str, Any]


class ProjectState:
    """One project at one tick. Each thing is read once, however many rules ask."""

    def __init__(self, project: Project, baselines: dict[str, dict[str, Any]], now: float) -> None:
        self.project, self._workspace, self._now = project, project.workspace, now
        self._baselines = baselines
        self.problems: list[str] = []
        #: False if what is missing from the news may only have been out of reach.
        self.whole = True

    def news(self, trigger: OnEvent | Threshold, since: float, looked: float) -> list[Occurrence]:
        """All that holds now or happened lately, oldest first, told already or not."""
        try:
            if isinstance(trigger, Threshold):
                return list(self._stalls(trigger.seconds))
            if trigger.kind == "struck_out":
                return list(self._strikeouts(since))
            return self._endings(max(since, looked - OVERLAP_S), trigger.kind == "failed")
        except OSError as error:
            self.problems.append(explain(error))
            self.whole = False
            return []

    @cached_property
    def unfinished(self) -> set[str]:
        try:
            return {run.id for run in lookup.unfinished(self._workspace)}
        except OSError:
            return set()

    @cached_property
    def evidence(self) -> dict[Run, WatchEvidence]:
        """Of each live run. It takes two looks to know that output is only repeating."""
        found = {}
        for run, record in self._records:
            if record.result.ending is None:
                subject = RunSubject(run, record)
                status_reader = StatusReader(subject)
                if not status_reader.is_watched() and run.folder in self._baselines:
                    subject.restore(self._baselines[run.folder])
                found[run] = status_reader.look(_AT_ONCE).evidence
                self._baselines[run.folder] = subject.baselines()
        return found

    @cached_property
    def _records(self) -> list[tuple[Run, Record]]:
        found, problems = lookup.read_all(lookup.unfinished(self._workspace))
        self.problems += problems
        return found

    def _stalls(self, seconds: float) -> Iterator[Occurrence]:
        for run, evidence in self.evidence.items():
            wake = ladder.climb(evidence, Policy(seconds, 0), Alerted(), self._now)
            if wake.stalled or (wake.alert and wake.outcome == "unknown"):
                yield self._alert(run, evidence, wake)

    def _strikeouts(self, since: float) -> Iterator[Occurrence]:
        tallies, problems = strikes.read_all(self._workspace)
        self.problems += problems
        for tally in tallies:
            if tally.out and tally.time > since:
                headline = f"{tally.subject.title} has failed {tally.strikes} times in the same way"
                details = [f"error: {one_line(tally.error, 300)}", "next: pulse strikes"]
                facts = {"run": tally.run, "strikes": tally.strikes, "error": tally.error}
                yield Occurrence(tally.subject.key, tally.signature, headline, details, facts)
        for run, evidence in self.evidence.items():
            wake = ladder.climb(evidence, Policy(float("inf"), 0), Alerted(), self._now)
            if wake.outcome == "three-strikes":
                yield self._alert(run, evidence, wake)

    def _alert(self, run: Run, evidence: WatchEvidence, wake: Wake) -> Occurrence:
        facts = alerts.report(run.id, wake, evidence, self._now)
        alert = alerts.compose(facts, evidence, None, [], RunSubject(run).next_step(wake.outcome))
        words = alerts.message(alert)
        mark = str(max(evidence.progress.moved, evidence.pause.until))
        return Occurrence(run.id, mark, words.title, words.body.split("\n"), alert)

    def _endings(self, since: float, failures_only: bool) -> list[Occurrence]:
        with suppress(FileNotFoundError):  # To `history`, one that cannot be read is empty.
            os.close(open_regular(self._workspace.private("history.jsonl")))
        lost = [(run, record) for run, record in self._records if record.result.ending == "lost"]
        found = {run.id: _ending(run, record) for run, record in lost}
        for entry, ended in endings_since(self.project, since - 1):
            run = Run(self._workspace, entry["run"])
            if (failed(entry) or not failures_only) and _is_after(run, ended, since):
                found[run.id] = _ending(run, _record(run), entry)
        return list(found.values())[::-1]


def endings_since(project: Project, since: float) -> Iterator[tuple[history.Entry, float]]:
    """Newest first, each with its time."""
    for entry in history.newest_first(project.workspace, event="ended"):
        try:
            ended = units.epoch(entry["ended_at"])
        except (LookupError, TypeError, ValueError):
            continue
        if ended < since - OVERLAP_S:
            return
        if ended >= since and os.path.basename(entry["run"]) == entry["run"]:
            yield entry, ended


def failed(entry: history.Entry) -> bool:
    return entry.get("exit_code") != 0 and entry.get("ending") != "cancelled"


def _is_after(run: Run, ended: float, since: float) -> bool:
    """An ending has whole seconds only. Within the very second, its record's file decides."""
    if ended < since:
        with suppress(OSError):
            return os.path.getmtime(run.file("record.json")) > since
    return True


def _record(run: Run) -> Record | None:
    try:
        return run.read()
    except stored.Unreadable:
        return None


def _ending(run: Run, record: Record | None, entry: history.Entry | None = None) -> Occurrence:
    known = record.result if record else entry or {}
    keys = ("name", "ending", "exit_code", "ended_at", "duration_s")
    facts = {"run": run.id, "command": None} | {key: known.get(key) for key in keys}
    words, details = f"{facts['ending']} (exit {facts['exit_code']})", []
    if record:
        result = record.result
        # Masked before it is cut, since half a secret would no longer look like one.
        facts["command"] = shared_line(record.spec.text, 300)
        words, details = summary.headline(result), [f"command: {facts['command']}"]
        details += [] if result.ok else [f"why: {one_line(result.cause, 300)}"]
    facts["next"] = f"pulse {'reap' if facts['ending'] == 'lost' else 'show'} {run.id}"
    return Occurrence(run.id, "", f"{run.id}: {words}", [*details, f"next: {facts['next']}"], facts)


def summarize(project: Project, since: float) -> dict[str, Any]:
    """Where it stands, for a scheduled message."""
    workspace = project.workspace
    try:
        rows, problems, _ = overview.Survey(workspace).look()
        rows = [row for row in rows if row.state != "failed"]
        tallies = strikes.read_all(workspace)[0]
    except OSError as error:
        rows, tallies, problems = [], [], [explain(error)]
    try:
        plan = checkpoint.read(workspace.state_file) or checkpoint.State(b"")
    except OSError as error:
        plan = checkpoint.State(b"")
        problems.append(explain(error))
    ended = [entry for entry, _ in endings_since(project, since)]
    failures = [entry["run"] for entry in ended if failed(entry)]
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
