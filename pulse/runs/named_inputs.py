"""Which of the files and folders that a step's command names it reads, and which it writes.

Nobody says, so pulse compares them before and after each run. What the step wrote is remembered as
the step left it, and the rest as it was found. Where it is in doubt who made a change, the step
runs once more: a file that then changes again is the step's own work.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from pulse.platform.file_reads import FileReads
from pulse.runs import step_store
from pulse.runs.named_files import named_paths, redirected_paths, says_it_writes
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.step_store import REMOVED, FileVersion, Snapshot, StepRecord, is_cache, is_under

_SOURCE = (
    r"(?i)\.(py|ipynb|(ba|z)?sh|ps1|[mc]?[jt]sx?|rb|pl|r|jl|lua|php|sql|awk|go|rs|java|[ch](pp)?"
    r"|ya?ml|toml|ini|cfg|conf)$|file$|(config|cfg|params|settings)[^/]*\.json$"
)
#: A named folder that is larger is an input only with `--needs`: reading it would hold up the job.
_MOST_FILES, _MOST_BYTES = 10_000, 1 << 30


class StepWrites(NamedTuple):
    """What one run did to the files and folders that its command names."""

    #: As the step left them.
    left: Snapshot
    #: Those whose content says nothing, since others add to them too: a log, or a folder.
    uncompared: set[str]
    in_doubt: set[str]


class NamedInputs:
    """It looks when it is made. `declared` are the step's `--needs` and `--produces`."""

    def __init__(
        self, project: ProjectFiles, spec: Spec, last: StepRecord | None, declared: list[str]
    ) -> None:
        self._project, self._spec, self._last, self._declared = project, spec, last, declared
        self._known = (last and last.inputs) or {}
        self._written = set(last.written if last and last.spec.command == spec.command else ())
        self.uncompared = self._written - self._known.keys()
        files, folders = self._look()
        files |= self._written & set().union(*self._redirections())
        self.files = files - self.uncompared
        self._folders = {top: self._files_in(top) for top in folders - self.uncompared}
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
        self._reads = FileReads(self._project.root, self.files | folders)

    def after_run(self, before: Snapshot, left_out: Callable[[str], bool]) -> StepWrites:
        was_read, (files, folders) = self._reads.stop(), self._look()
        appended, replaced = self._redirections()
        named = {name for name in (*self.files, *files, *appended, *replaced) if not left_out(name)}
        # What is added to an earlier step's output must be added again whenever that is made anew.
        earlier = set().union(*map(_compared_outputs, self._project.before(self._last)))
        only_appended = named & appended - replaced - files - earlier
        begun = {name for name in named - before.keys() if _is_log(name) or _is_database(name)}
        writes = StepWrites({}, only_appended | begun | (folders & self.uncompared), set())

        compared = {*named, *self.in_folders} - writes.uncompared
        now = step_store.snapshot(self._project.root, compared, before, left_out)
        changed = {name for name in compared if _content(before, name) != _content(now, name)}
        for name in (changed | replaced) & named & compared:
            # Where the system does not tell, all but a log may have been read.
            is_read = was_read.get(name, not _is_log(name))
            is_edit = name in before and name in now and name not in appended | replaced
            if _is_log(name) and not is_read:
                writes.uncompared.add(name)
            elif is_edit and is_read and not self._updates(name, before[name]):
                writes.in_doubt.add(name)
            else:
                writes.left[name] = now.get(name, FileVersion(REMOVED))

        for top in folders - self.uncompared:
            then = set(self._folders.get(top, ()))
            added = {name for name in self._files_in(top) if not left_out(name)} - then
            if news := [n for n in (then & changed | added) - named if not self.is_output(n)]:
                is_read = any(was_read.get(each, True) for each in map(os.path.dirname, then))
                again = self._changed_last_time(top) and not all(map(is_source, news))
                (writes.in_doubt if is_read and not again else writes.uncompared).add(top)
        return writes

    def _updates(self, name: str, found: FileVersion) -> bool:
        """Whether it writes a file that it reads. A person may edit source during every run."""
        if _is_database(name) or says_it_writes(self._spec.command, name):
            return True
        is_handwritten = is_source(name) or found.content.endswith("+x")
        return self._changed_last_time(name) and not is_handwritten

    def _changed_last_time(self, name: str) -> bool:
        if not (last := self._last):
            return False
        is_new = name not in self._known and name not in self._folders
        # A run that was killed could not note what it had made.
        return name in (*last.written, *last.in_doubt) or (last.status == "started" and is_new)

    def _look(self) -> tuple[set[str], set[str]]:
        """Files and folders, but for those of which its options already speak."""
        spec, project = self._spec, self._project
        names = self._undeclared(named_paths(spec.command, spec.cwd))
        folders = {name for name in names if os.path.isdir(os.path.join(project.root, name))}
        known = [*self._declared, *project.pulses_own, project.name(spec.cwd)]
        return names - folders, {
            top
            for top in (() if spec.no_needs else folders - {os.pardir})
            if is_under(top, ["."]) and not any(is_under(name, [top]) for name in known)
        }

    def _redirections(self) -> tuple[set[str], set[str]]:
        appended, replaced = redirected_paths(self._spec.command, self._spec.cwd)
        return self._undeclared(appended), self._undeclared(replaced)

    def _undeclared(self, paths: list[str]) -> set[str]:
        names = (self._project.name(self._spec.cwd, path) for path in paths)
        return {name for name in names if not is_under(name, self._declared)}

    def _files_in(self, folder: str) -> list[str]:
        root, found, size = self._project.root, [], 0
        for name in step_store.files(root, folder, is_cache):
            if os.path.isfile(path := os.path.join(root, name)):
                found.append(name)
                with suppress(OSError):
                    size += os.path.getsize(path)
            if len(found) > _MOST_FILES or size > _MOST_BYTES:
                return []
        return found


def is_source(name: str) -> bool:
    return bool(re.search(_SOURCE, name))


def _is_log(name: str) -> bool:
    return bool(re.search(r"(?i)(^|[\\/._-])logs?(\.txt)?$", name))


def _is_database(name: str) -> bool:
    return name.lower().endswith((".db", ".sqlite", ".sqlite3", ".duckdb"))


def _compared_outputs(step: StepRecord) -> set[str]:
    return {name for name in step.written if name in (step.inputs or ())}


def _content(snapshot: Snapshot, name: str) -> str:
    return snapshot[name].content if name in snapshot else REMOVED
