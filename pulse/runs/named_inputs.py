"""Which of the files and folders that a step's command names it reads, and which it writes.

Nobody says, so pulse learns it by comparing them before and after each run.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from pulse.runs import step_store
from pulse.runs.named_files import named_paths
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.step_store import REMOVED, FileVersion, Snapshot, StepRecord, is_cache, is_under

_SOURCE = (
    r"(?i)\.(py|ipynb|(ba|z)?sh|ps1|[mc]?[jt]sx?|rb|pl|r|jl|lua|php|sql|awk|go|rs|java|[ch](pp)?"
    r"|ya?ml|toml|ini|cfg|conf)$|file$|(config|cfg|params|settings)[^/]*\.json$"
)
#: A named folder that is larger is an input only with `--needs`: reading it would hold up the job.
_MOST_FILES, _MOST_BYTES = 10_000, 1 << 30


class NamedInputs:
    """It looks when it is made. `declared` are the step's `--needs` and `--produces`."""

    def __init__(
        self, project: ProjectFiles, spec: Spec, last: StepRecord | None, declared: list[str]
    ) -> None:
        self._project, self._spec, self._last, self._declared = project, spec, last, declared
        self._written = last.written if last else ()
        files, folders = self._look()
        self.files = [n for n in files if not (n in self._outputs or is_under(n, declared))]
        self._folders = {top: self._files_in(top) for top in folders if top not in self._written}
        found = (name for names in self._folders.values() for name in names)
        self.in_folders = [name for name in found if not self.is_output(name)]

    def is_output(self, name: str) -> bool:
        """Its own, or one that a later step puts into a folder which this one reads."""
        if name in self._outputs:
            return True
        if not is_under(name, self._folders) or name in self.files:
            return False
        known = name in ((self._last and self._last.inputs) or ())
        return any(
            is_under(name, step.produces) or (not known and is_under(name, step.written))
            for step in self._project.after(self._last)
        )

    @cached_property
    def _outputs(self) -> set[str]:
        """Those that say nothing about its inputs: it made them, or other steps write them too."""
        if not ((last := self._last) and last.written):
            return set()
        others = (step for step in self._project.steps if step.name != last.name)
        shared = {name for step in others for name in step.written}
        return {name for name in last.written if name in shared or name not in (last.inputs or ())}

    def after_run(
        self, before: Snapshot, left_out: Callable[[str], bool]
    ) -> tuple[set[str], dict[str, FileVersion | None]]:
        """All that it is known to write, and what has become of the inputs among those.

        A file that it updated or removed is remembered as it is now. What it made is no input,
        and nor is what lies in a folder that it writes to.
        """
        files, folders = self._look()
        named = {name for name in (*self.files, *files) if not left_out(name)}
        wanted = before.keys() & {*named, *self.in_folders}
        now = step_store.snapshot(self._project.root, wanted, before, left_out)

        def wrote(name: str) -> bool:
            return not left_out(name) and _is_its_work(name, before.get(name), now.get(name))

        written = {*self._written, *filter(wrote, named)}
        updated = filter(wrote, named & before.keys())
        changes: dict[str, FileVersion | None]
        changes = {name: now.get(name, FileVersion(REMOVED)) for name in updated}
        for top in {*folders, *self._folders} - written:
            then = self._folders.get(top, [])
            if any(wrote(n) and not self.is_output(n) for n in {*then, *self._files_in(top)}):
                written.add(top)
                changes |= dict.fromkeys(set(then) - named)
        return written, changes

    def _look(self) -> tuple[list[str], list[str]]:
        """Files, and those of the project's folders of which its options say nothing."""
        spec, project = self._spec, self._project
        names = [project.name(spec.cwd, path) for path in named_paths(spec.command, spec.cwd)]
        folders = {name for name in names if os.path.isdir(os.path.join(project.root, name))}
        known = [*self._declared, *project.pulses_own, project.name(spec.cwd)]
        return [name for name in names if name not in folders], [
            top
            for top in (() if spec.no_needs else folders - {os.pardir})
            if is_under(top, ["."]) and not any(is_under(name, [top]) for name in known)
        ]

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


def _is_its_work(name: str, before: FileVersion | None, after: FileVersion | None) -> bool:
    """A change to source is likelier to be that of a person, who edited it meanwhile."""
    if not before:
        return True
    changed = not after or before.content != after.content
    return changed and not (is_source(name) or before.content.endswith("+x"))
