"""Finding runs: one by what the user calls it, or all of a kind."""

import os
from collections.abc import Iterator
from contextlib import suppress

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace, is_id, shown
from pulse.platform import locks
from pulse.runs import history, outside
from pulse.runs.records import Missing, Record, Run, make_folder, record_in


class Ambiguous(PulseError):
    """Several runs begin like that."""


def find(workspace: Workspace, text: str) -> Run:
    """The run that RUN stands for: an id, a name (its newest run), a unique prefix, or `last`."""
    _link_again(workspace)
    run = _named(workspace, text)
    if os.path.islink(run.log):
        from pulse.runs.in_reach import fetch_log

        fetch_log(run)
    run.obey_masks()
    return run


def by_id(workspace: Workspace, run_id: str) -> Run:
    return next((run for run in _apart(workspace) if run.id == run_id), Run(workspace, run_id))


def _named(workspace: Workspace, text: str) -> Run:
    if is_id(text) and os.path.isdir((run := by_id(workspace, text)).folder):
        return run
    wanted = {} if text == "last" else {"name": text}
    if newest := next(recent(workspace, **wanted), None):
        return newest
    runs = every(workspace)
    if text == "last" and runs:  # The index is missing or damaged.
        return max(runs, key=lambda run: os.lstat(run.folder).st_mtime)
    matches = [run for run in runs if text and run.id.startswith(text)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        some = ", ".join(run.id for run in matches[:3])
        raise Ambiguous(f"{text!r} begins {len(matches)} run ids ({some}); give more of one")
    what = "no run yet" if text == "last" else f"no run called {text!r}"
    hint = elsewhere(workspace) or "`pulse ps --all` lists them"
    raise PulseError(f"{what} in {shown(workspace.work)}; {hint}")


def elsewhere(workspace: Workspace) -> str | None:
    """For someone who finds no run here, and may be in a subfolder of where they started it."""
    above = workspace.above()
    return above and f"outside git each folder has its own runs, and {shown(above)} has some"


def unfinished(workspace: Workspace) -> list[Run]:
    """The runs that are live or lost."""
    _link_again(workspace)
    return _listed(workspace, "live")


def every(workspace: Workspace) -> list[Run]:
    return _listed(workspace, "runs")


def recent(workspace: Workspace, **wanted: object) -> Iterator[Run]:
    """Runs by their start, newest first; only those with this `name` or `job`, if given."""
    for run, record in read_all(_apart(workspace))[0][::-1]:  # History has not heard of them yet.
        if all(getattr(record.spec, key) == value for key, value in wanted.items()):
            yield run
    for entry in history.newest_first(workspace, event="started", **wanted):
        run = Run(workspace, entry["run"])
        if is_id(run.id) and os.path.isdir(run.folder):
            yield run


def read_all(runs: list[Run]) -> tuple[list[tuple[Run, Record]], list[str]]:
    """The records that can be read, oldest first, and what is wrong with the others."""
    found, problems = [], []
    for run in runs:
        try:
            found.append((run, run.read()))
        except Missing:
            continue
        except stored.Unreadable as error:
            problems.append(str(error))
    return sorted(found, key=lambda pair: str(pair[1].result.started_at)), problems


def _link_again(workspace: Workspace) -> None:
    """Give the project back the unfinished runs that `git clean -x` took, or that were lost apart.

    This is left to readers, since the job itself may be what wants `work/` gone.
    """
    for run_id, folder in outside.folders(workspace):
        run = Run(workspace, run_id)
        with suppress(OSError, stored.Unreadable):
            if os.path.lexists(run.lock) or os.path.exists(run.record_file.path):
                continue
            lock = os.path.join(folder, "lock")
            if outside.is_apart(folder) and locks.is_held(lock) is not False:
                continue
            if record := record_in(folder).read():
                spec = record.spec
                workspace.make(".pulse", "live")
                os.symlink(lock, run.lock)
                make_folder(run)
                history.add(workspace, "started", run_id, name=spec.name, job=spec.job)
                outside.link_log(workspace, run_id, folder)
                outside.carry_in(folder, run.folder)


def _apart(workspace: Workspace) -> list[Run]:
    found = outside.folders(workspace)
    return [Run(workspace, run_id, folder) for run_id, folder in found if outside.is_apart(folder)]


def _listed(workspace: Workspace, folder: str) -> list[Run]:
    runs = {name: Run(workspace, name) for name in ids_in(workspace, folder)}
    return list((runs | {run.id: run for run in _apart(workspace)}).values())


def ids_in(workspace: Workspace, folder: str) -> list[str]:
    """The runs under `live` or `runs`. Raises OSError if another user has closed that folder."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return list(filter(is_id, sorted(os.listdir(workspace.private(folder)))))
    return []
