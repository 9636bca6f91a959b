"""Which of the files and folders that a step's command names it reads, and which it writes.

Nobody says, so pulse compares them before and after each run. What the step wrote is remembered as
the step left it, and the rest as it was found. Where it is in doubt who made a change, the step
runs again, until `--updates` says that the change is its own.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from pulse.platform.file_uses import FileUses, Use
from pulse.runs import step_store
from pulse.runs.named_files import named_paths, redirected_paths, says_it_writes
from pulse.runs.named_folders import files_in, may_be_input
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.step_store import (
    FOLDER,
    REMOVED,
    FileVersion,
    Snapshot,
    StepRecord,
    is_under,
)

_SOURCE = (
    r"(?i)\.(py|ipynb|(ba|z)?sh|ps1|[mc]?[jt]sx?|rb|pl|r|jl|lua|php|sql|awk|go|rs|java|[ch](pp)?"
    r"|ya?ml|toml|ini|cfg|conf)$|file$|(config|cfg|params|settings)[^/]*\.json$"
)


class StepWrites(NamedTuple):
    """What one run did to the files and folders that its command names."""

    #: As the step left them.
    left: Snapshot
    #: Those whose content says nothing, since others add to them too: a log, or a folder.
    uncompared: set[str]
    #: Those that changed after they were read, perhaps by another's hand, as they were at the end.
    doubted: Snapshot
    made: set[str]


class NamedInputs:
    """It looks when it is made. `declared` are the step's `--needs` and `--produces`."""

    def __init__(
        self, project: ProjectFiles, spec: Spec, last: StepRecord | None, declared: list[str]
    ) -> None:
        self._project, self._spec, self._last, self._declared = project, spec, last, declared
        self._known = (last and last.inputs) or {}
        self._written = set(last.written if last and last.spec.command == spec.command else ())
        self.uncompared = self._written - self._known.keys()
        self._updated = {project.name(spec.cwd, path) for path in spec.updates}
        files, folders = self._look()
        #: Those that were not there before one of its runs, and so are its own work.
        self.made = {name for name in files | folders if self._was_made(name)}
        files |= self._written & set().union(*self._redirections())
        self.files = files - self.uncompared
        held = {top: files_in(project.root, top) for top in folders - self.uncompared}
        self._folders = {top: names or [] for top, names in held.items()}
        #: The folders that are compared by their `listing`.
        self.large = [top for top, names in held.items() if names is None]
        found = (name for names in self._folders.values() for name in names)
        self.in_folders = [name for name in found if not self.is_output(name)]

    def is_output(self, name: str) -> bool:
        """Its own log, or a file that a later step puts into a folder which this one reads."""
        if name in self.uncompared:
            return True
        if not is_under(name, self._folders) or name in self.files:
            return False
        return any(
            is_under(name, step.produces)
            or (name not in self._known and is_under(name, step.written))
            for step in self._project.after(self._last)
        )

    def rewritten(self, now: Snapshot) -> Snapshot:
        """The files that it wrote and a later step has written since, as that step left them."""
        if not ((last := self._last) and self._written):
            return {}
        found: Snapshot = {}
        since = (step for step in self._project.after(last) if step.started > last.started)
        for step in sorted(since, key=lambda step: step.started):
            inputs = step.inputs or {}
            if step.status == "started":  # Cut off, so it may have left anything.
                found |= {name: now.get(name, inputs[name]) for name in self._written & {*inputs}}
            else:
                found |= {name: inputs[name] for name in self._written & _compared_outputs(step)}
        return found

    def missing_output(self) -> str | None:
        """Nobody wants a job redone because its log was cleared away."""
        wanted = {name for name in self.uncompared if not _is_log(name)}
        gone = {n for n in wanted if not os.path.exists(os.path.join(self._project.root, n))}
        removed = {name for name, seen in self.rewritten({}).items() if seen.content == REMOVED}
        return next((f"{name} is missing" for name in sorted(gone - removed)), None)

    def watch(self) -> None:
        """For the moment before the command starts, when pulse itself has read them all."""
        folders = {*self._folders, *map(os.path.dirname, self.in_folders)}
        self._uses = FileUses(self._project.root, self.files, folders)

    def after_run(
        self, before: Snapshot, left_out: Callable[[str], bool], listings: Snapshot
    ) -> StepWrites:
        uses, (files, folders) = self._uses.stop(), self._look()
        appended, replaced = self._redirections()
        named = {name for name in (*self.files, *files, *appended, *replaced) if not left_out(name)}
        # What is added to an earlier step's output must be added again whenever that is made anew.
        earlier = set().union(*map(_compared_outputs, self._project.before(self._last)))
        only_appended = named & appended - replaced - files - earlier
        begun = {name for name in named - before.keys() if _is_log(name) or _is_database(name)}
        new = (named - before.keys()) | (folders - self._folders.keys())
        writes = StepWrites(
            {}, only_appended | begun | (folders & self.uncompared), {}, self.made | new
        )

        compared = {*named, *self.in_folders} - writes.uncompared
        now = step_store.snapshot(self._project.root, compared, before, left_out)
        changed = {name for name in compared if _content(before, name) != _content(now, name)}
        for name in (changed | replaced) & named & compared:
            is_edit = name in before and name in now and name not in appended | replaced
            if _is_log(name) and not any(use.read for use in uses.get(name, ())):
                writes.uncompared.add(name)
            elif is_edit and not self._is_own_edit(name, before[name], uses.get(name)):
                writes.doubted[name] = now[name]
            else:
                writes.left[name] = now.get(name, FileVersion(REMOVED))

        for top in folders - self.uncompared:
            then = set(self._folders.get(top, ()))
            if top in listings:
                news, is_read = [top] * (listings[top] != before[top]), True
            else:
                held = files_in(self._project.root, top)
                added = {top} if held is None else {n for n in held if not left_out(n)} - then
                news = [n for n in (then & changed | added) - named if not self.is_output(n)]
                is_read = any(uses.get(each) != [] for each in map(os.path.dirname, then))
            is_own = top in self._updated or (top in self.made and not all(map(is_source, news)))
            if news and is_read and not is_own:
                writes.doubted[top] = FileVersion(FOLDER)
            elif news:
                writes.uncompared.add(top)
        return writes

    def _is_own_edit(self, name: str, found: FileVersion, uses: list[Use] | None) -> bool:
        """Whether the step cannot have worked from the file as it was before another's change."""
        if name in self._updated or says_it_writes(self._spec.command, name):
            return True
        # A person may well edit a script or a settings file that the step once wrote.
        if name in self.made and not (is_source(name) or found.content.endswith("+x")):
            return True
        if uses is None:  # To load a database twice does more harm than a rare stale report.
            return _is_database(name)
        if _is_database(name) and re.search(r"\bsqlite3\b(?!.*-readonly)", self._spec.text):
            uses = [use for use in uses if use.writable]  # It peeks at the header before it opens.
        return not is_overtaken(uses)

    def _was_made(self, name: str) -> bool:
        if not (last := self._last):
            return False
        # A run that was killed could not note what it had made.
        killed = last.status == "started" and last.spec.command == self._spec.command
        is_new = killed and not any(is_under(known, [name]) for known in self._known)
        return is_new or name in (last.written if last.made is None else last.made)

    def _look(self) -> tuple[set[str], set[str]]:
        """Files and folders, but for those of which its options already speak."""
        spec, project = self._spec, self._project
        names = self._undeclared(named_paths(spec.command, spec.cwd))
        names |= {n for n in self._updated if os.path.exists(os.path.join(project.root, n))}
        # While a server has an SQLite database open, its latest changes are only in this file.
        journals = (f"{name}-wal" for name in names - self.uncompared if _is_database(name))
        names |= {name for name in journals if _has_content(os.path.join(project.root, name))}
        folders = {name for name in names if os.path.isdir(os.path.join(project.root, name))}
        known = [*self._declared, *project.pulses_own, project.name(spec.cwd)]
        return names - folders, {
            top
            for top in (() if spec.no_needs else folders)
            if may_be_input(project.root, top) and not any(is_under(name, [top]) for name in known)
        }

    def _redirections(self) -> tuple[set[str], set[str]]:
        appended, replaced = redirected_paths(self._spec.command, self._spec.cwd)
        return self._undeclared(appended), self._undeclared(replaced)

    def _undeclared(self, paths: list[str]) -> set[str]:
        names = (self._project.name(self._spec.cwd, path) for path in paths)
        return {name for name in names if not is_under(name, self._declared)}


def is_overtaken(uses: list[Use]) -> bool:
    """Of a file that has changed: whether one read it, and another may then have changed it."""
    last_change = max((at for at, use in enumerate(uses) if use.changed), default=len(uses))
    return any(use.read and (use.shared or not use.changed) for use in uses[: last_change + 1])


def with_updates(project: ProjectFiles, last: StepRecord, spec: Spec) -> StepRecord:
    """The record as it would be had the last run been given this one's `--updates`."""
    names = {project.name(spec.cwd, path) for path in spec.updates} & last.doubted.keys()
    folders = {name for name in names if last.doubted[name].content == FOLDER}
    left = {name: last.doubted[name] for name in names - folders}
    inputs = {n: seen for n, seen in (last.inputs or {}).items() if not is_under(n, folders)}
    return last._replace(
        spec=last.spec._replace(updates=spec.updates),
        inputs=last.inputs and inputs | left,
        written=(*last.written, *sorted(names)),
        doubted={name: seen for name, seen in last.doubted.items() if name not in names},
    )


def is_source(name: str) -> bool:
    return bool(re.search(_SOURCE, name))


def _is_log(name: str) -> bool:
    return bool(re.search(r"(?i)(^|[\\/._-])logs?(\.txt)?$", name))


def _is_database(name: str) -> bool:
    return name.lower().endswith((".db", ".sqlite", ".sqlite3", ".duckdb"))


def _has_content(path: str) -> bool:
    with suppress(OSError):
        return os.path.getsize(path) > 0
    return False


def _compared_outputs(step: StepRecord) -> set[str]:
    return {name for name in step.written if name in (step.inputs or ())}


def _content(snapshot: Snapshot, name: str) -> str:
    return snapshot[name].content if name in snapshot else REMOVED
