"""The options that every command which starts a run shares."""

from typing import Any

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli.options import Command, option, rest
from pulse.runs import strikes
from pulse.runs.options import RETRIES, RUN_OPTIONS, RunOptions
from pulse.runs.spec import Spec, make_spec


class ChoiceOptions(Command):
    choice: str | None = option(
        "WAY",
        units.one_of(*strikes.WAYS_ON),
        "After three strikes: `level`, `scope` or `help`.",
        group=RETRIES,
    )
    ruled_out: str | None = option(
        "TEXT", str, "With `--choice`: what the failures ruled out.", group=RETRIES
    )

    def chosen(self) -> tuple[str, str] | None:
        if self.choice and self.ruled_out and self.ruled_out.strip():
            return self.choice, self.ruled_out
        if self.choice or self.ruled_out is not None:
            raise UsageError("--choice and --ruled-out TEXT go together")
        return None


class RunCommand(RunOptions, Command):
    command: list[str] = rest("COMMAND", "The program and its arguments, after `--`.")

    def spec(self, workspace: Workspace, *, watched: bool = False, **extra: Any) -> Spec:
        given = {key: getattr(self, key) for key, _ in self.given if key in RUN_OPTIONS}
        return make_spec(workspace, self.command, given | extra, watched=watched)
