"""What one run of a step did to the files and folders that its command names.

They are compared before and after. What the step wrote is remembered as the step left it, and the
rest as it was found. Where it is in doubt who made a change, the step runs again, until `--updates`
says that the change is its own.
"""

import os
import re
from collections.abc import Callable, Iterable

from pulse.platform.file_uses import FileUses, Use
from pulse.runs import step_store
from pulse.runs.file_kinds import is_database, is_log, is_source
from pulse.runs.named_files import says_it_writes
from pulse.runs.named_folders import files_in
from pulse.runs.named_inputs import NamedInputs, updated_by
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.step_store import REMOVED, FileVersion, Snapshot, StepRecord, is_under

_GONE = FileVersion(REMOVED)


class NamedWrites:
    """Make it just before the command starts, when pulse itself has read all of `before`.

    `finish` fills in its attributes, which are as in `StepRecord`.
    """

    def __init__(
        self, named: NamedInputs, before: Snapshot, left_out: Callable[[str], bool]
    ) -> None:
        self._named, self._before, self._left_out = named, before, left_out
        self._root, self._earlier = named.project.root, named.project.before(named.last)
        self.left: Snapshot = {}
        self.rewrote: Snapshot = {}
        self.doubted: dict[str, Snapshot] = {}
        self.uncompared: set[str] = set()
        self.made = set(named.made)
        folders = {*named.folders, *map(os.path.dirname, named.in_folders)}
        self._watched = FileUses(self._root, named.files, folders)

    def finish(self, listings: Snapshot) -> None:
        """`listings` are those of its large folders, as they are now."""
        self._uses, (files, folders) = self._watched.stop(), self._named.look()
        named = self._judge_files(files)
        self.made |= folders - self._named.folders.keys()
        self.uncompared |= folders & self._named.uncompared
        for top in (folders | self._named.folders.keys()) - self._named.uncompared:
            if top in listings:
                self._judge_folder(top, self._changes({top: listings[top]}))
            else:
                self._judge_folder(top, self._changes_in(top, besides=named))

    def _judge_files(self, files: set[str]) -> set[str]:
        """`files` are those that the command names now. Returns all that were judged."""
        appended, replaced = self._named.redirections()
        everything = (*self._named.files, *files, *appended, *replaced)
        named = {name for name in everything if not self._left_out(name)}
        new = named - self._before.keys()
        self.made |= new
        # What is added to an earlier step's output must be added again whenever that is made anew.
        earlier = {name for step in self._earlier for name in (*step.left, *step.outputs)}
        self.uncompared |= named & appended - replaced - files - earlier
        self.uncompared |= {name for name in new if is_log(name) or is_database(name)}
        now = self._versions(named - self.uncompared)
        for name in self._changes(now).keys() | (replaced & now.keys()):
            is_edit = not (name in new | appended | replaced or now[name] == _GONE)
            if is_log(name) and not any(use.read for use in self._uses.get(name, ())):
                self.uncompared.add(name)
            elif is_edit and not self._is_own_edit(name):
                self.doubted[name] = {name: now[name]}
            else:
                self.left[name] = now[name]
        return named

    def _is_own_edit(self, name: str) -> bool:
        """Whether the step cannot have worked from the file as it was before another's change."""
        spec, is_program = self._named.spec, self._before[name].content.endswith("+x")
        if is_under(name, self._named.updated) or says_it_writes(spec.command, name):
            return True
        # A person may well edit a script or a settings file that the step once wrote.
        if name in self._named.made and not (is_source(name) or is_program):
            return True
        if self._named.is_made_earlier(name) and (
            is_database(name) or (is_program and not is_source(name))
        ):
            return True
        if (uses := self._uses.get(name)) is None:
            return is_database(name)  # To load one twice does more harm than a rare stale report.
        if is_database(name) and re.search(r"\bsqlite3\b(?!.*-readonly)", spec.text):
            uses = [use for use in uses if use.writable]  # It peeks at the header before it opens.
        return not is_overtaken(uses)

    def _judge_folder(self, top: str, changes: Snapshot) -> None:
        named = self._named
        places = {os.path.dirname(name) for name in named.folders.get(top, ())}
        is_read = top in named.large or any(self._uses.get(each) != [] for each in places)
        is_made = top in named.made and not all(map(is_source, changes))
        if not os.path.isdir(os.path.join(self._root, top)):
            self.rewrote |= changes | {top: _GONE}
        elif not changes:
            return
        elif is_read and (top in named.updated or is_made or named.is_made_earlier(top)):
            self.rewrote |= changes
        elif is_read and not says_it_writes(named.spec.command, top):
            self.doubted[top] = changes
        else:
            self.uncompared.add(top)

    def _changes_in(self, folder: str, besides: set[str]) -> Snapshot:
        if (held := files_in(self._root, folder)) is None:  # It has grown too large to tell.
            return {folder: FileVersion(step_store.UNKNOWN)}
        names = {*held, *self._named.folders.get(folder, ())} - besides
        wanted = (n for n in names if not (self._left_out(n) or self._named.is_output(n)))
        return self._changes(self._versions(wanted))

    def _versions(self, names: Iterable[str]) -> Snapshot:
        gone = dict.fromkeys(names, _GONE)
        return gone | step_store.snapshot(self._root, gone, self._before, self._left_out)

    def _changes(self, now: Snapshot) -> Snapshot:
        before = self._before
        return {n: seen for n, seen in now.items() if seen.content != before.get(n, _GONE).content}


def is_overtaken(uses: list[Use]) -> bool:
    """Of a file that has changed: whether one read it, and another may then have changed it."""
    last_change = max((at for at, use in enumerate(uses) if use.changed), default=len(uses))
    return any(use.read and (use.shared or not use.changed) for use in uses[: last_change + 1])


def with_updates(project: ProjectFiles, last: StepRecord, spec: Spec) -> StepRecord:
    """The record as it would be had the last run been given this one's `--updates`."""
    updated = updated_by(project, spec)
    settled = [top for top in last.doubted if is_under(top, updated)]
    folders = [top for top in settled if os.path.isdir(os.path.join(project.root, top))]
    left = {name: seen for top in settled for name, seen in last.doubted[top].items()}
    return last._replace(
        spec=last.spec._replace(updates=spec.updates),
        inputs=last.inputs and last.inputs | left,
        written=(*last.written, *(name for name in settled if name not in folders)),
        rewrote=last.rewrote | {name: left[name] for name in left if is_under(name, folders)},
        doubted={top: seen for top, seen in last.doubted.items() if top not in settled},
    )
