"""Which files a step depends on and makes, and whether they are still as it left them."""

import glob
import os
import re
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from pulse.base.workspace import Workspace
from pulse.runs import step_store
from pulse.runs.named_files import named_files
from pulse.runs.spec import Spec
from pulse.runs.step_store import FileVersion, Snapshot, StepRecord, first_change, is_under

_LOCAL_SETTINGS = r"^\.env|\.env$|(^|[._-])local[._]|\.local$"
_SOURCE = (
    r"(?i)\.(py|ipynb|(ba|z)?sh|ps1|[mc]?[jt]sx?|rb|pl|r|jl|lua|php|sql|awk|go|rs|java|[ch](pp)?"
    r"|ya?ml|toml|ini|cfg|conf)$|file$"
)


class ProjectFiles:
    """What all steps share. Each part is read once, when it is first needed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.root = workspace, step_store.root_of(workspace)
        self.work = self.name(workspace.work)
        self.pulses_own = [os.path.join(self.work, n) for n in ("STATE.md", "logs", ".pulse")]

    def name(self, *parts: str) -> str:
        """A path as records have it: from the root, unless it is absolute and lies elsewhere."""
        whole = os.path.abspath(os.path.join(*parts))
        with suppress(ValueError):  # On another drive.
            name = os.path.relpath(whole, self.root)
            return whole if os.path.isabs(parts[-1]) and is_under(name, [os.pardir]) else name
        return whole

    @cached_property
    def steps(self) -> list[StepRecord]:
        return step_store.load_all(self.workspace)[0]

    @cached_property
    def seen_by_git(self) -> list[str] | None:
        """None if git cannot say. Under `work/`, where scratch files go, only what is tracked."""
        from pulse.base import git

        listed = git.files(self.root, self.workspace)
        if isinstance(listed, git.Unknown):
            return None
        in_work = {name for name in listed if is_under(os.path.normpath(name), [self.work])}
        untracked = git.files(self.root, self.workspace, tracked=False) if in_work else []
        if isinstance(untracked, git.Unknown):
            return None
        scratch = in_work.intersection(untracked)
        return [os.path.normpath(name) for name in listed if name not in scratch]


class StepFiles:
    """The files of one step as they are now. `last` is the record of its previous run."""

    def __init__(self, project: ProjectFiles, spec: Spec, last: StepRecord | None) -> None:
        self._project, self._spec, self._last, self._root = project, spec, last, project.root
        self.produces = [project.name(spec.cwd, path) for path in spec.produces]
        self._matches = {path: self._matching(path) for path in spec.needs}
        self._needs = [name for names in self._matches.values() for name in names]
        self._whole_tree = bool(project.workspace.git_root) and not (spec.needs or spec.no_needs)
        #: Files that the step's stdout or stderr goes to, now or last time.
        self.redirected = list(last.redirected) if last else []

    def missing(self) -> str | None:
        """What is wrong with `--needs`, if anything."""
        path = next((path for path, names in self._matches.items() if not names), None)
        return path and f"{path} {'matches no file' if glob.has_magic(path) else 'does not exist'}"

    def note_redirections(self) -> list[str]:
        """Find the files that our own stdout and stderr are. Returns stdout's."""
        found: dict[int, list[str]] = {1: [], 2: []}
        for fd, names in found.items():
            if stat.S_ISREG((stream := os.fstat(fd)).st_mode):
                for name in (*self.produces, *self._listed):
                    with suppress(OSError):
                        if os.path.samestat(stream, os.stat(os.path.join(self._root, name))):
                            names.append(name)
        self.redirected = list(dict.fromkeys([*found[1], *found[2], *self.redirected]))[:20]
        return found[1]

    @cached_property
    def inputs(self) -> Snapshot | None:
        """None if nothing shows what they are."""
        spec = self._spec
        if self._whole_tree and self._project.seen_by_git is None:
            return None
        if not (self._whole_tree or spec.needs or spec.no_needs or spec.produces):
            return None
        paths = [*self._needs, *self._named, *self._listed]
        earlier = (self._last and self._last.inputs) or {}
        return step_store.snapshot(self._root, dict.fromkeys(paths), earlier, self._left_out)

    def outputs(self) -> Snapshot:
        earlier, ours = self._last.outputs if self._last else {}, self._project.pulses_own
        return step_store.snapshot(self._root, self.produces, earlier, ours.__contains__)

    def changed_input(self, last: StepRecord) -> str | None:
        assert self.inputs is not None
        before = {
            self._known_as(name): seen
            for name, seen in (last.inputs or {}).items()
            if not (self._left_out(name) or name in self._only_written)
        }
        if last.root is None:
            before = self._not_counted_by_0_1(self.inputs) | before
        why = first_change(before, self.inputs)
        return why and why + (" (--needs and --produces narrow what counts)" * self._whole_tree)

    def after_run(self) -> tuple[tuple[str, ...], Snapshot | None]:
        """The files that its command names and has written, and the inputs to remember.

        One that it made or removed is no input. One that it updated is remembered as it is now,
        unless it is source, which a person is likelier to have edited meanwhile.
        """
        if self.inputs is None:
            return (), None
        inputs, written = dict(self.inputs), set(self._last.written if self._last else ())
        names = {n for n in (*self._named, *self._all_named()) if not self._left_out(n)}
        now = step_store.snapshot(self._root, names & inputs.keys(), inputs, self._left_out)
        for name in names:
            if name not in inputs:
                written.add(name)
            elif name not in now or inputs[name].content != now[name].content:
                if re.search(_SOURCE, name) or inputs[name].content.endswith("+x"):
                    continue
                written.add(name)
                if self._only_named(name):
                    del inputs[name]
                    inputs |= {name: now[name]} if name in now else {}
        return tuple(sorted(written)), inputs

    def _only_named(self, name: str) -> bool:
        return not is_under(name, [*self._needs, *self._listed])

    def _known_as(self, name: str) -> str:
        """0.1 named every path from the root, even an absolute one."""
        whole = os.path.abspath(os.path.join(self._root, name)) if name[:2] == os.pardir else name
        return whole if whole in (self.inputs or ()) else name

    def _matching(self, path: str) -> list[str]:
        cwd, project = self._spec.cwd, self._project
        if os.path.exists(os.path.join(cwd, path)):
            return [project.name(cwd, path)]
        found = (project.name(cwd, each) for each in glob.glob(path, root_dir=cwd, recursive=True))
        return [name for name in found if not is_under(name, self.produces + project.pulses_own)]

    def _all_named(self) -> list[str]:
        spec = self._spec
        return [self._project.name(spec.cwd, path) for path in named_files(spec.command, spec.cwd)]

    @cached_property
    def _only_written(self) -> set[str]:
        """Named files that say nothing about its inputs: it made them, or others write them too."""
        if not ((last := self._last) and last.written):
            return set()
        others = (step for step in self._project.steps if step.name != last.name)
        shared = {name for step in others for name in step.written}
        found = (name for name in last.written if name in shared or name not in (last.inputs or ()))
        return set(filter(self._only_named, found))

    @cached_property
    def _named(self) -> list[str]:
        others = (name for name in self._all_named() if name not in self._only_written)
        return [name for name in others if not is_under(name, self._needs + self.produces)]

    @cached_property
    def _listed(self) -> list[str]:
        """What counts for a step in git that declares no inputs."""
        if not self._whole_tree:
            return []
        # What an earlier step makes is what this one builds on or tests.
        earlier = (step for step in self._project.steps if step.first_run < self._first_run)
        made = [name for step in earlier for name in step.produces]
        return [*(self._project.seen_by_git or ()), *made, *self._local_settings()]

    def _local_settings(self) -> Iterable[str]:
        """`.env` and its like: ignored by git, as build products are, but inputs all the same."""
        for folder in {self._root, self._spec.cwd}:
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                if re.search(_LOCAL_SETTINGS, name) and os.path.isfile(os.path.join(folder, name)):
                    yield self._project.name(folder, name)

    @property
    def _first_run(self) -> float:
        return self._last.first_run if self._last else time.time()

    @cached_property
    def _not_inputs(self) -> list[str]:
        own = [*self._project.pulses_own, *self.produces]
        if not self._whole_tree:
            return own
        # What a later step makes must not count, or every step would undo the ones before it.
        later = (step for step in self._project.steps if step.first_run > self._first_run)
        others = [name for step in later for name in (*step.produces, *step.redirected)]
        named = self._named  # What its command names counts, whoever makes it.
        return own + [
            top
            for top in self.redirected + others
            if not any(is_under(name, [top]) for name in named)
        ]

    @cached_property
    def _wanted_in_work(self) -> set[str]:
        work = [self._project.work]
        return {n for n in (*self._needs, *self._named, *self._listed) if is_under(n, work)}

    @cached_property
    def _doubtful(self) -> tuple[str, ...]:
        """How a name that may be left out begins. This spares most files the questions below."""
        return tuple("" if top == "." else top for top in (*self._not_inputs, self._project.work))

    def _left_out(self, name: str) -> bool:
        # What was asked for outright counts, even inside an output or `work/`. A file that is
        # rewritten in place is watched as an output.
        if not name.startswith(self._doubtful):
            return False
        for top in self._not_inputs:
            if is_under(name, [top]):
                deeper = (need for need in self._needs if need != top and is_under(need, [top]))
                if not is_under(name, deeper):
                    return True
        in_work = is_under(name, [self._project.work])
        return in_work and not (
            name in self._wanted_in_work or is_under(name, self._wanted_in_work)
        )

    def _not_counted_by_0_1(self, inputs: Snapshot) -> Snapshot:
        """Inputs that its records lack. They are taken as unchanged if older than the record."""
        record = step_store.path(self._project.workspace, self._spec.step or "")
        names = inputs.keys() & {*self._named, *self._wanted_in_work}
        with suppress(OSError):
            done = os.path.getmtime(record)
            edited = {n for n in names if os.path.getmtime(os.path.join(self._root, n)) > done}
            return {
                name: FileVersion("earlier") if name in edited else inputs[name] for name in names
            }
        return {}
