"""What all the steps of a project share: their records, and the files that git sees."""

import os
from contextlib import suppress
from functools import cached_property

from pulse.base.workspace import Workspace
from pulse.runs import step_store
from pulse.runs.step_store import StepRecord, is_under


class ProjectFiles:
    """Each part is read once, when it is first needed."""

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

    def before(self, step: StepRecord | None) -> list[StepRecord]:
        """A step that has never run comes last."""
        return [each for each in self.steps if not step or each.first_run < step.first_run]

    def after(self, step: StepRecord | None) -> list[StepRecord]:
        return [each for each in self.steps if step and each.first_run > step.first_run]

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
