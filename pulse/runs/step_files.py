"""Which files a step depends on and makes, and whether they are still as it left them."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from pulse.platform import writers
from pulse.runs import step_store
from pulse.runs.file_kinds import is_log, is_source
from pulse.runs.named_files import matching
from pulse.runs.named_folders import listing
from pulse.runs.named_inputs import NamedInputs
from pulse.runs.named_writes import NamedWrites
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.step_store import (
    FileVersion,
    Snapshot,
    StepRecord,
    first_change,
    is_cache,
    is_under,
)

_LOCAL_SETTINGS = r"^\.env|\.env$|(^|[._-])local[._]|\.local$"


class StepFiles:
    """The files of one step as they are now. `last` is the record of its previous run."""

    def __init__(self, project: ProjectFiles, spec: Spec, last: StepRecord | None) -> None:
        self._project, self._spec, self._last, self._root = project, spec, last, project.root
        self.produces = [project.name(spec.cwd, path) for path in spec.produces]
        self._matches = {path: self._matching(path) for path in spec.needs}
        self._needs = [name for names in self._matches.values() for name in names]
        self._whole_tree = bool(project.workspace.git_root) and not (spec.needs or spec.no_needs)
        self._known = (last and last.inputs) or {}
        self._named = NamedInputs(project, spec, last, self._needs + self.produces)
        self.made = tuple(sorted(self._named.made))
        #: Files that the step's stdout or stderr goes to, now or last time.
        self.redirected = list(last.redirected) if last else []
        #: The file that it reads under `--stdin`, now or last time.
        self.stdin = last.stdin if last and spec.stdin else None

    def missing(self) -> str | None:
        """What is wrong with `--needs`, if anything."""
        program = os.path.join(self._spec.cwd, self._spec.command[0])
        is_data = os.path.isfile(program) and not os.access(program, os.X_OK)
        if is_data and self._needs and "--" in self._spec.command:
            return "it takes one path, so put a glob in quotes"
        path = next((path for path, names in self._matches.items() if not names), None)
        is_glob = path and re.search(r"[*?[{]", path)
        return path and f"{path} {'matches no file' if is_glob else 'does not exist'}"

    def note_redirections(self) -> list[str]:
        """Find the files that our own streams are. Returns stdout's."""
        whole = self._spec.stdin and (name := self._file_of(0)) and not os.lseek(0, 0, os.SEEK_CUR)
        self.stdin = name if whole else None
        found: dict[int, list[str]] = {1: [], 2: []}
        for fd, names in found.items() if self._spec.passthrough else ():
            if stat.S_ISREG((stream := os.fstat(fd)).st_mode):
                for name in filter(None, (self._file_of(fd), *self.produces, *self._listed)):
                    with suppress(OSError):
                        if os.path.samestat(stream, os.stat(os.path.join(self._root, name))):
                            names.append(name)
        kept = map(self._project.name, writers.files_fed() if self._whole_tree else ())
        self.redirected = list(dict.fromkeys([*found[1], *found[2], *kept, *self.redirected]))[:20]
        return found[1]

    @cached_property
    def inputs(self) -> Snapshot | None:
        """None if nothing shows what they are."""
        spec = self._spec
        if self._whole_tree and self._project.seen_by_git is None:
            return None
        if not (self._whole_tree or spec.needs or spec.no_needs or spec.produces):
            return None
        paths = [*self._needs, *self._named_files, *self._named.in_folders, *self._listed]
        found = step_store.snapshot(self._root, dict.fromkeys(paths), self._known, self._left_out)
        return found | self._listings()

    def outputs(self) -> Snapshot:
        earlier, ours = self._last.outputs if self._last else {}, self._project.pulses_own
        return step_store.snapshot(self._root, self.produces, earlier, ours.__contains__)

    def changed_input(self, last: StepRecord, *, onlooker: bool = False) -> str | None:
        """An `onlooker` may lack the variables by which the command names some of its files."""
        now = self.inputs
        assert now is not None
        if last.doubted:
            return f"{min(last.doubted)} changed while it ran"
        rewritten = {
            name: seen
            for name, seen in self._named.rewritten(now).items()
            if name in last.written or self._only_named(name)
        }
        before = {
            self._known_as(name): seen
            for name, seen in (self._known | rewritten).items()
            if seen.content != step_store.REMOVED and not self._no_longer_counts(name)
        }
        if not last.all_named:
            before = self._not_counted_before(now) | before
        if onlooker:
            now = now | step_store.snapshot(self._root, before.keys() - now, before, self._left_out)
        why = first_change(before, now) or self._named.missing_output()
        return why and why + (" (--needs and --produces narrow what counts)" * self._whole_tree)

    def makers_of_what_is_gone(self) -> list[StepRecord]:
        return self._named.makers_of_what_is_gone()

    def inputs_to_keep(self, last: StepRecord) -> Snapshot:
        """Of a step that stays done, with those that have since been cleared away."""
        kept = (*last.written, *self._named.rewritten({}))
        return {name: self._known[name] for name in kept if name in self._known} | (
            self.inputs or {}
        )

    def watch(self) -> None:
        if self.inputs is not None:
            self._writes = NamedWrites(self._named, self.inputs, self._left_out)

    def after_run(self, record: StepRecord) -> StepRecord:
        """The record, with what its command names and has written."""
        if self.inputs is None:
            return record
        (writes := self._writes).finish(self._listings())
        uncompared = writes.uncompared
        inputs = {
            name: seen
            for name, seen in self.inputs.items()
            if not (name in uncompared or (is_under(name, uncompared) and self._only_named(name)))
        }
        # What it has written again as it was shows no change, and is its work all the same.
        before = self._last.rewrote.items() if self._last else ()
        earlier = {
            n: inputs[n] for n, seen in before if n in inputs and inputs[n].content == seen.content
        }
        return record._replace(
            inputs=inputs | writes.left | writes.rewrote,
            written=tuple(sorted({*writes.left, *uncompared})),
            rewrote=earlier | writes.rewrote,
            doubted=writes.doubted,
            made=tuple(sorted(writes.made)),
        )

    def _listings(self) -> Snapshot:
        listed = set(self._listed if self._named.large else ())

        def leave_out(name: str) -> bool:
            return name in listed or self._left_out(name) or self._named.is_output(name)

        return {top: listing(self._root, top, leave_out) for top in self._named.large}

    def _file_of(self, fd: int) -> str | None:
        """Only Linux has a name for it."""
        path = os.path.realpath(f"/dev/fd/{fd}")
        is_named = os.path.isfile(path) and not path.startswith("/dev/")
        return self._project.name(path) if is_named else None

    def _no_longer_counts(self, name: str) -> bool:
        return self._left_out(name) or (self._named.is_output(name) and self._only_named(name))

    def _is_generated(self, top: str) -> bool:
        """Of what a later step wrote: whether it is nothing that this one has had as an input."""
        if os.path.isdir(os.path.join(self._root, top)):
            return not any(is_under(name, [top]) for name in self._known)
        return top not in self._known and not is_source(top)

    def _only_named(self, name: str) -> bool:
        return name not in self._listed_names and not is_under(name, self._other_folders)

    @cached_property
    def _listed_names(self) -> set[str]:
        return {*self._needs, *self._listed}

    @cached_property
    def _other_folders(self) -> list[str]:
        return [
            name for name in self._listed_names if os.path.isdir(os.path.join(self._root, name))
        ]

    def _known_as(self, name: str) -> str:
        """0.1 named every path from the root, even an absolute one."""
        whole = os.path.abspath(os.path.join(self._root, name)) if name[:2] == os.pardir else name
        return whole if whole in (self.inputs or ()) else name

    def _matching(self, path: str) -> list[str]:
        cwd, project = self._spec.cwd, self._project
        if os.path.exists(os.path.join(cwd, path)):
            return [project.name(cwd, path)]
        found = (project.name(cwd, each) for each in matching(path, cwd))
        return [name for name in found if not is_under(name, self.produces + project.pulses_own)]

    @property
    def _named_files(self) -> list[str]:
        return [*self._named.files, *filter(None, [self.stdin])]

    @cached_property
    def _listed(self) -> list[str]:
        """What counts for a step in git that declares no inputs."""
        if not self._whole_tree:
            return []
        # What an earlier step makes is what this one builds on or tests.
        made = [name for step in self._project.before(self._last) for name in step.produces]
        listed = [*(self._project.seen_by_git or ()), *made, *self._local_settings()]
        return [name for name in listed if name not in self._named.uncompared]

    def _local_settings(self) -> Iterable[str]:
        """`.env` and its like: ignored by git, as build products are, but inputs all the same."""
        for folder in {self._root, self._spec.cwd}:
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                if re.search(_LOCAL_SETTINGS, name) and os.path.isfile(os.path.join(folder, name)):
                    yield self._project.name(folder, name)

    @cached_property
    def _not_inputs(self) -> list[str]:
        own = [*self._project.pulses_own, *self.produces]
        if not self._whole_tree:
            return own
        # What a later step makes must not count, or every step would undo the ones before it.
        later = self._project.after(self._last)
        others = [name for step in later for name in (*step.produces, *step.redirected)]
        others += [name for step in later for name in step.written if self._is_generated(name)]
        others += filter(is_log, (n for step in self._project.steps for n in step.redirected))
        named = self._named_files  # What its command names counts, whoever makes it.
        return own + [
            top
            for top in self.redirected + others
            if not any(is_under(name, [top]) for name in named)
        ]

    @cached_property
    def _wanted_in_work(self) -> set[str]:
        work = [self._project.work]
        wanted = (*self._needs, *self._named_files, *self._named.in_folders, *self._listed)
        return {name for name in wanted if is_under(name, work)}

    @cached_property
    def _doubtful(self) -> tuple[str, ...]:
        """How a name that may be left out begins. This spares most files the questions below."""
        return tuple("" if top == "." else top for top in (*self._not_inputs, self._project.work))

    def _left_out(self, name: str) -> bool:
        # What was asked for outright counts, even inside an output or `work/`. A file that is
        # rewritten in place is watched as an output.
        if not name.startswith(self._doubtful):
            return is_cache(name)
        for top in self._not_inputs:
            if is_under(name, [top]):
                deeper = (need for need in self._needs if need != top and is_under(need, [top]))
                if not is_under(name, deeper):
                    return True
        in_work = is_under(name, [self._project.work])
        wanted = not in_work or name in self._wanted_in_work or is_under(name, self._wanted_in_work)
        return is_cache(name) or not wanted

    def _not_counted_before(self, inputs: Snapshot) -> Snapshot:
        """Inputs that an earlier release left out. They are unchanged unless edited since."""

        def was_edited(name: str) -> bool:
            # A file that later steps name too, such as a log, is expected to be as new as they are.
            later = [] if is_source(name) else self._project.after(self._last)
            folders = (top for top in self._named.folders if is_under(name, [top]))
            words = [os.path.basename(each) for each in (name, *folders)]
            steps = [s.name for s in later if any(word in s.spec.text for word in words)]
            paths = (step_store.path(self._project.workspace, s) for s in (step, *steps))
            done = max(map(os.path.getmtime, paths))
            return os.path.getmtime(os.path.join(self._root, name)) > done

        step = self._spec.step or ""
        names = inputs.keys() & {
            *self._named_files,
            *self._named.in_folders,
            *self._named.large,
            *self._wanted_in_work,
        }
        with suppress(OSError):
            return {n: FileVersion("earlier") if was_edited(n) else inputs[n] for n in names}
        return {}
