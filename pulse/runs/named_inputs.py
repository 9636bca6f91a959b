"""The files and folders that a step's command names, and what its other steps have done to them.

Nobody says which it reads and which it writes. `named_writes` finds that out from each run.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from pulse.runs.file_kinds import is_database, is_log
from pulse.runs.named_files import matching, named_paths, redirected_paths
from pulse.runs.named_folders import files_in, may_be_input
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.step_store import REMOVED, FileVersion, Snapshot, StepRecord, is_under


class NamedInputs:
    """It looks when it is made. `declared` are the step's `--needs` and `--produces`."""

    def __init__(
        self, project: ProjectFiles, spec: Spec, last: StepRecord | None, declared: list[str]
    ) -> None:
        self.project, self.spec, self.last, self._declared = project, spec, last, declared
        self._known = (last and last.inputs) or {}
        self._written = set(last.written if last and last.spec.command == spec.command else ())
        #: Those whose content says nothing, since others add to them too: a log, or a folder.
        self.uncompared = self._written - self._known.keys()
        self.updated = updated_by(project, spec)
        files, folders = self.look()
        #: Those that were not there before one of its runs, and so are its own work.
        self.made = {name for name in files | folders if self._was_made(name)}
        files |= self._written & set().union(*self.redirections())
        self.files = files - self.uncompared
        held = {top: files_in(project.root, top) for top in folders - self.uncompared}
        self.folders = {top: names or [] for top, names in held.items()}
        #: The folders that are compared by their `listing`.
        self.large = [top for top, names in held.items() if names is None]
        found = (name for names in self.folders.values() for name in names)
        self.in_folders = [name for name in found if not self.is_output(name)]

    def look(self) -> tuple[set[str], set[str]]:
        """Files and folders, but for those of which `--needs` and `--produces` speak."""
        spec, project = self.spec, self.project
        names = self._undeclared(named_paths(spec.command, spec.cwd))
        names |= {name for name in self.updated if os.path.exists(self._path(name))}
        # While a server has an SQLite database open, its latest changes are only in this file.
        journals = (f"{name}-wal" for name in names - self.uncompared if is_database(name))
        names |= {name for name in journals if _has_content(self._path(name))}
        folders = {name for name in names if os.path.isdir(self._path(name))}
        known = [*self._declared, *project.pulses_own, project.name(spec.cwd)]
        return names - folders, (folders & self.updated) | {
            top
            for top in (() if spec.no_needs else folders)
            if may_be_input(project.root, top) and not any(is_under(name, [top]) for name in known)
        }

    def redirections(self) -> tuple[set[str], set[str]]:
        """What its lines of shell append to, and what they replace."""
        appended, replaced = redirected_paths(self.spec.command, self.spec.cwd)
        return self._undeclared(appended), self._undeclared(replaced)

    def is_output(self, name: str) -> bool:
        """Its own log, or a file that a later step puts into a folder which this one reads."""
        if name in self.uncompared:
            return True
        if not is_under(name, self.folders) or name in self.files:
            return False
        is_new = name not in self._known
        return any(
            is_under(name, step.produces)
            or (is_new and (name in step.rewrote or is_under(name, step.written)))
            for step in self.project.after(self.last)
        )

    def rewritten(self, now: Snapshot) -> Snapshot:
        """Its files that a later step has since rewritten or cleared away, as that left them."""
        found: Snapshot = {}
        for step in self._since:
            inputs, left = step.inputs or {}, step.left
            if step.status == "started":  # Cut off, so it may have left anything.
                left = {name: now.get(name, inputs[name]) for name in self._written & {*inputs}}
            found |= {
                name: seen
                for name, seen in left.items()
                if name in self._written or (name in self._known and self._is_passing(name, step))
            }
        return found

    def is_made_earlier(self, name: str) -> bool:
        earlier = self.project.before(self.last)
        return any(is_under(name, [*step.produces, *step.written]) for step in earlier)

    def missing_output(self) -> str | None:
        """Nobody wants a job redone because its log was cleared away."""
        for name in sorted(self.uncompared - {*self._cleared_away()}):
            path = self._path(name)
            with suppress(OSError):
                if not is_log(name) and os.path.isdir(path) and not os.listdir(path):
                    return f"{name} is empty"
            if not (is_log(name) or os.path.exists(path)):
                return f"{name} is missing"
        return None

    def makers_of_what_is_gone(self) -> list[StepRecord]:
        """Earlier steps that count as done, though a later one removed what this one needs."""
        gone = self._known.keys() & {*self._cleared_away()} - self._written
        gone = {name for name in gone if not os.path.exists(self._path(name))}
        removed_at = max((step.started for step in self._since), default=0)
        earlier = (step for step in self.project.before(self.last) if step.started < removed_at)
        return [step for step in earlier if any(is_under(name, step.written) for name in gone)]

    def _is_passing(self, name: str, later: StepRecord) -> bool:
        """Whether an input is only one stage of a file that a `later` step takes further."""
        is_removed = (later.inputs or {}).get(name, FileVersion(REMOVED)).content == REMOVED
        return is_removed or name in later.rewrote or self.is_made_earlier(name)

    def _cleared_away(self) -> Iterator[str]:
        left = (each for step in self._since for each in step.left.items())
        return (name for name, seen in left if seen.content == REMOVED)

    @cached_property
    def _since(self) -> list[StepRecord]:
        """The later steps that have run since this one did, in that order."""
        began = self.last.started if self.last else 0
        later = (step for step in self.project.after(self.last) if step.started > began)
        return sorted(later, key=lambda step: step.started)

    def _was_made(self, name: str) -> bool:
        if not (last := self.last):
            return False
        # A run that was killed could not note what it had made.
        killed = last.status == "started" and last.spec.command == self.spec.command
        is_new = killed and not any(is_under(known, [name]) for known in self._known)
        return is_new or name in (last.written if last.made is None else last.made)

    def _undeclared(self, paths: list[str]) -> set[str]:
        names = (self.project.name(self.spec.cwd, path) for path in paths)
        return {name for name in names if not is_under(name, self._declared)}

    def _path(self, name: str) -> str:
        return os.path.join(self.project.root, name)


def updated_by(project: ProjectFiles, spec: Spec) -> set[str]:
    """What `--updates` names."""
    paths = (each for path in spec.updates for each in (path, *matching(path, spec.cwd)))
    return {project.name(spec.cwd, path) for path in paths}


def _has_content(path: str) -> bool:
    with suppress(OSError):
        return os.path.getsize(path) > 0
    return False
