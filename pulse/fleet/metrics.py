"""A folder's runs as Prometheus gauges.

This is taken every minute on machines that are busy with other things. So no finished run is
opened, and where a watcher has just looked at a run, its verdict is taken as it stands.
"""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.platform import locks, processes
from pulse.runs import history, lookup, strikes, unattended
from pulse.runs.records import Record, Run

#: Every metric, in the order written.
HELP = {
    "pulse_metrics_timestamp_seconds": "When these metrics were taken.",
    "pulse_unreadable_files": "Files of pulse's own that could not be read.",
    "pulse_runs": "Unfinished runs, by whether they are running or lost.",
    "pulse_struck_out": "Commands and assumptions that have three strikes.",
    "pulse_queue_items": "Items in the queue that wait on a person.",
    "pulse_run_state": "1 for the run's outcome on the stall ladder.",
    "pulse_run_stalled": "1 on a suspected stall, else 0. Absent where that cannot be told.",
    "pulse_run_watched": "1 while a watcher follows the run.",
    "pulse_run_start_timestamp_seconds": "When the run started.",
    "pulse_run_output_timestamp_seconds": "When the run last printed anything.",
    "pulse_run_progress_timestamp_seconds": "When the run last advanced.",
    "pulse_run_progress_done": "The count that the run last reported.",
    "pulse_run_progress_target": "The total that it counts towards.",
    "pulse_run_cpu_seconds": "CPU time of the run's processes and those they have waited for.",
    "pulse_run_memory_bytes": "Resident memory of the run's processes.",
    "pulse_last_run_exit_code": "Exit code of the last run with this name to have ended.",
    "pulse_last_run_duration_seconds": "How long that run took.",
    "pulse_last_run_end_timestamp_seconds": "When that run ended.",
}
_ENDINGS = 200
_REPORTS, _LONGEST_REPORT = 8, 2000
#: A watcher that is this late, beyond its interval, no longer speaks for the run.
_LATE_S = 15.0
_UNTOLD = ("running", "unknown", "rejected-pause", "foreign", "lost", "unreadable-record")

Labels = dict[str, str]


class MetricSample(NamedTuple):
    name: str
    labels: Labels
    value: float


class _RunHealth(NamedTuple):
    state: str
    stalled: bool = False
    moved: float | None = None
    done: float | None = None
    target: float | None = None


def collect(
    workspace: Workspace, threshold: float | None = None
) -> tuple[list[MetricSample], list[str]]:
    """The samples, and what could not be read. `threshold` is for runs that are not armed."""
    now, project = time.time(), {"project": workspace.root}
    found, problems = lookup.read_all(lookup.unfinished(workspace))
    tallies, unreadable = strikes.read_all(workspace)
    waiting, unqueued = _queued(workspace)
    problems = list(dict.fromkeys((*problems, *unreadable, *unqueued)))
    states = Counter(record.result.ending or "running" for _, record in found)
    samples = [
        MetricSample("pulse_metrics_timestamp_seconds", project, round(now, 3)),
        MetricSample("pulse_unreadable_files", project, len(problems)),
        MetricSample("pulse_runs", project | {"state": "running"}, states["running"]),
        MetricSample("pulse_runs", project | {"state": "lost"}, states["lost"]),
        MetricSample("pulse_struck_out", project, sum(tally.out for tally in tallies)),
        *_known("pulse_", project, {"queue_items": waiting}),
    ]
    for run, record in found:
        labels = project | {"run": run.id, "name": str(record.spec.name or "")}
        if record.result.ending == "lost":
            samples.append(MetricSample("pulse_run_state", labels | {"state": "lost"}, 1))
        elif record.result.ending is None:
            samples += _of_live_run(run, record, labels, threshold, now)
    return [*samples, *_of_last_runs(workspace, project)], problems


def exposition(samples: list[MetricSample]) -> str:
    """Prometheus's text format, without timestamps, which the textfile collector refuses."""
    families: dict[str, list[str]] = {name: [] for name in HELP}
    # A run's samples share their labels, and spelling them is most of the work here.
    spelled: dict[int, str] = {}
    for name, labels, value in samples:
        if id(labels) not in spelled:
            spelled[id(labels)] = ",".join(f'{k}="{_escaped(v)}"' for k, v in labels.items())
        families[name].append(f"{name}{{{spelled[id(labels)]}}} {value}\n")
    return "".join(
        f"# HELP {name} {HELP[name]}\n# TYPE {name} gauge\n{''.join(lines)}"
        for name, lines in families.items()
        if lines
    )


def _escaped(value: str) -> str:
    # The format has no spelling for a control character, or for a path's bytes that are not UTF-8.
    if not value.isprintable():
        value = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in value)
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _queued(workspace: Workspace) -> tuple[int | None, list[str]]:
    stored_items = any(os.path.lexists(workspace.private(name)) for name in ("queue", "strikes"))
    if not (stored_items or unattended.ended(workspace)):
        return 0, []
    from pulse.queue import open_items

    items, problems = open_items(workspace)
    return None if problems and not items else len(items), problems


def _of_live_run(
    run: Run, record: Record, labels: Labels, threshold: float | None, now: float
) -> list[MetricSample]:
    armed = os.path.exists(run.file("arm.json"))
    watched = armed and bool(locks.is_held(run.file("watch.lock")))
    verdict = _watchers_verdict(run, now) if armed else None
    if verdict is None:
        # With no threshold and no pause, the ladder would have nothing to decide.
        indirect = record.spec.progress_file or record.spec.progress_match
        needs_ladder = armed or threshold or indirect or _written(run.file("pause"))
        verdict = _look(run, record, threshold) if needs_ladder else _last_count(run, now)
    if armed and not watched and verdict.state == "healthy" and _watcher_died(run):
        verdict = verdict._replace(state="unwatched")
    # The supervisor's sample of its tree, about a second old, saves walking the tree again.
    seen = ((member, processes.inspect(member.pid)) for member in record.members)
    members = [live for member, live in seen if live and live.started == member.started]
    values = {
        "stalled": None if verdict.state in _UNTOLD else int(verdict.stalled),
        "watched": int(watched),
        "start_timestamp_seconds": _epoch(record.result.started_at),
        "output_timestamp_seconds": _written(run.log),
        "progress_timestamp_seconds": verdict.moved,
        "progress_done": verdict.done,
        "progress_target": verdict.target,
        "cpu_seconds": round(sum(each.cpu_s for each in members), 2) if members else None,
        "memory_bytes": sum(each.memory_bytes for each in members) if members else None,
    }
    state = MetricSample("pulse_run_state", labels | {"state": verdict.state}, 1)
    return [state, *_known("pulse_run_", labels, values)]


def _watchers_verdict(run: Run, now: float) -> _RunHealth | None:
    from pulse.watcher.arm_summary import summary_in

    with suppress(stored.Unreadable, TypeError):
        arm = summary_in(run.folder).read()
        every = (arm.settings or {}).get("every", 0) if arm else 0
        if arm and (wake := arm.last_wake) and now - arm.woke <= every + _LATE_S:
            counts = wake["progress"]["count"], wake["progress"]["total"]
            return _RunHealth(wake["outcome"], wake["stalled"], _epoch(wake["moved_at"]), *counts)
    return None


def _watcher_died(run: Run) -> bool:
    from pulse.watcher.watchers import of_run

    return bool((watcher := of_run(run)) and not watcher.alive)


def _last_count(run: Run, now: float) -> _RunHealth:
    if _written(path := run.file("progress")):
        from pulse.runs import excerpt
        from pulse.tracking import reports

        for line in reversed(excerpt.last_lines_of(path, _REPORTS)):
            report = reports.parse(line[:_LONGEST_REPORT], now)
            if report.kind == "count" and report.run in (None, run.id):
                return _RunHealth("running", done=report.seq, target=report.total)
    return _RunHealth("running")


def _look(run: Run, record: Record, threshold: float | None) -> _RunHealth:
    # The ladder takes half as long to load as all the rest, and most runs need none.
    from pulse.watcher.model import Policy
    from pulse.watcher.status import StatusReader
    from pulse.watcher.subject import RunSubject

    reader = StatusReader(RunSubject(run, record))
    status = reader.look(Policy(threshold, 0) if threshold else None)
    if threshold and not reader.arm:
        reader.leave_baselines()
    progress = status.evidence.progress
    moved = None if progress.unknown else int(progress.moved)
    return _RunHealth(status.state, status.wake.stalled, moved, progress.seq, progress.total)


def _of_last_runs(workspace: Workspace, project: Labels) -> Iterator[MetricSample]:
    """By name only: a series for each run that ever ended would grow without bound."""
    names = set()
    for entry in islice(history.newest_first(workspace, event="ended"), _ENDINGS):
        if isinstance(name := entry.get("name"), str) and name not in names:
            names.add(name)
            values = {
                "exit_code": entry.get("exit_code"),
                "duration_seconds": entry.get("duration_s"),
                "end_timestamp_seconds": _epoch(entry.get("ended_at")),
            }
            yield from _known("pulse_last_run_", project | {"name": name}, values)


def _known(prefix: str, labels: Labels, values: dict[str, Any]) -> list[MetricSample]:
    """What is unknown has no sample. A stored value may be anything, and one bad line voids all."""
    return [
        MetricSample(prefix + key, labels, value)
        for key, value in values.items()
        if type(value) in (int, float) and -math.inf < value < 1e300
    ]


def _written(path: str) -> int | None:
    """When a file last changed, if there is anything in it."""
    try:
        info = os.stat(path)
    except OSError:
        return None
    return int(info.st_mtime) if info.st_size else None


def _epoch(stamp: Any) -> int | None:
    try:
        return int(units.epoch(stamp))
    except (TypeError, ValueError, OverflowError):
        return None
