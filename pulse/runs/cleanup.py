"""Tidying up after runs: ending what lost ones left, and removing old ones."""

import os
import shutil
import sys
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import NamedTuple

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.platform import locks, processes
from pulse.platform.model import Process
from pulse.runs import history, in_reach, lookup, outside, recorder, records, unattended
from pulse.runs.records import Record, Run
from pulse.runs.result import Result
from pulse.runs.shutdown import Shutdown, describe
from pulse_io.files import remove_drafts, replace_file

#: A run that has a folder but no record yet is only starting, unless it is this old.
_STARTING_S = 60
_QUICK_TO_PRUNE, _PRUNING_EVERY_S = 100, 300
#: Bounded, or a nightly job that keeps failing would fill the disk.
_MOST_SPARED = 10


def reap(run: Run, record: Record) -> Result:
    """End what a lost run left or `--keep-background` spared, and close the record."""
    known = list(record.members)
    in_reach.fetch_log(run)

    def members() -> list[Process]:
        # Each one found is remembered: once its parent has gone, nothing else may lead to it.
        known[:] = run.members(record._replace(members=known))
        return processes.without_detached(known)

    shutdown = Shutdown(members, record.result.pid)
    shutdown.spare_daemons(record.spec.shared_daemons, only_in_use=True)
    survivors = shutdown.end("TERM", min(record.spec.grace, 5))
    result = record.result
    result.update(reaped=shutdown.named, reaped_count=shutdown.count)
    result.survivors = [describe(survivor) for survivor in survivors]
    if not survivors:
        unclosed = not result.ended_at
        if unclosed:
            result.update(ended_at=units.utc(), next=record.spec.again())
        with suppress(OSError):  # The processes are gone, and that was the point.
            run.workspace.make(".pulse", "live")
            run.make()
            remove_drafts(run.record_file.path)
            run.record_file.write(record._replace(members=[], seal=stored.make_seal(run.folder)))
            if unclosed:
                recorder.mark_finished(run, record.spec, result)
            outside.leave(run.workspace, run.id, outside.find(run.workspace, run.id))
    return result


class DiskUse(NamedTuple):
    """What one finished run, or one saved log, takes on disk."""

    id: str
    age_s: float
    size_bytes: int


def expendable(kept: list[DiskUse], older_than: float, max_size: int) -> list[DiskUse]:
    """Those past the age, and then the oldest until the rest fit."""
    total, found = 0, []
    for each in sorted(kept, key=lambda each: each.age_s):
        total += each.size_bytes
        if each.age_s >= older_than or total > max_size:
            found.append(each)
    return found


def clean(
    workspace: Workspace,
    older_than: float,
    max_size: int,
    *,
    dry_run: bool,
    spare: Container[str] = (),
) -> list[DiskUse]:
    """Remove finished runs. A live run is kept, and so is a lost one that still has processes."""
    if not os.path.isdir(workspace.private()):
        return []
    # Refuses links, behind which nothing is ours to delete.
    for parts in (("logs",), (".pulse", "runs"), (".pulse", "live")):
        workspace.make(*parts)
    doomed = expendable(list(_finished(workspace)), older_than, max_size)
    for each in [each for each in doomed if each.id in spare][:_MOST_SPARED]:
        doomed.remove(each)
    if doomed and not dry_run:
        for each in doomed:
            _remove(Run(workspace, each.id))
        history.forget(workspace, {each.id for each in doomed})
    if not dry_run:
        _sweep_outside(older_than)
    return doomed


def _sweep_outside(older_than: float) -> None:
    """Remove what killed supervisors left of projects that are gone, where no `reap` can come."""
    for _, folder in outside.folders():
        with suppress(OSError, stored.Unreadable):
            record = records.record_in(folder).read()
            old = time.time() - os.path.getmtime(folder) > max(older_than, _STARTING_S)
            free = locks.is_held(os.path.join(folder, "lock")) is False
            if old and free and not (record and os.path.isdir(record.spec.cwd)):
                outside.remove(folder)


def keep_only(workspace: Workspace, age: float, size: float) -> None:
    """The `keep` setting, in which 0 is no limit. Many runs are looked over only now and then."""
    mark = workspace.private("pruned")
    with suppress(OSError):
        if abs(time.time() - os.path.getmtime(mark)) < _PRUNING_EVERY_S:
            return
    if len(lookup.every(workspace)) > _QUICK_TO_PRUNE:
        replace_file(mark, b"", durable=False)
    unseen = {run.id for run in unattended.ended(workspace)}  # Failures that wait in the queue.
    clean(workspace, age or float("inf"), int(size) or sys.maxsize, dry_run=False, spare=unseen)


def _finished(workspace: Workspace) -> Iterator[DiskUse]:
    unfinished, now = set(lookup.unfinished(workspace)), time.time()
    runs = set(lookup.every(workspace))
    saved = (name for name in os.listdir(workspace.make("logs")) if name.startswith("saved-"))
    for run in {*runs, *(Run(workspace, name.removesuffix(".log")) for name in saved)}:
        if run in unfinished and not _over(run, now):
            continue
        paths = [run.log, run.dump, run.folder]
        with suppress(OSError):
            paths += [entry.path for entry in os.scandir(run.folder)]
        sizes = []
        for path in paths:
            with suppress(OSError):
                sizes.append(os.lstat(path))
        if sizes:
            age = max(now - max(info.st_mtime for info in sizes), 0)
            # Seen after the list of unfinished runs was made, it may have only just begun.
            if age > _STARTING_S or run not in runs or _over(run, now):
                yield DiskUse(run.id, age, sum(info.st_size for info in sizes))


def _over(run: Run, now: float) -> bool:
    if locks.is_held(run.lock) is not False:
        return False
    try:
        record = run.read()
    except records.Missing:
        return os.path.isdir(run.folder) and now - os.path.getmtime(run.folder) > _STARTING_S
    except stored.Unreadable:
        return False
    return record.result.ending is not None and not run.members(record)


def _remove(run: Run) -> None:
    if folder := outside.find(run.workspace, run.id):
        outside.remove(folder)
    shutil.rmtree(run.folder, ignore_errors=True)
    remove_drafts(run.log)
    for path in (run.log, run.dump, run.lock):
        with suppress(FileNotFoundError):
            os.unlink(path)
