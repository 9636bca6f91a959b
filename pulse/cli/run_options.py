"""The options that every command which starts a run shares."""

from typing import Any

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli.options import Command, flag, option, rest
from pulse.runs import spec, strikes
from pulse.runs.spec import Spec


class ChoiceOptions(Command):
    choice: str | None = option(
        "WAY", units.one_of(*strikes.WAYS_ON), "After three strikes: `level`, `scope` or `help`."
    )
    ruled_out: str | None = option("TEXT", str, "With `--choice`: what the failures ruled out.")

    def chosen(self) -> tuple[str, str] | None:
        if self.choice and self.ruled_out and self.ruled_out.strip():
            return self.choice, self.ruled_out
        if self.choice or self.ruled_out is not None:
            raise UsageError("--choice and --ruled-out TEXT go together")
        return None


class RunOptions(Command):
    command: list[str] = rest("COMMAND", "The program and its arguments, after `--`.")
    name: str | None = option("NAME", spec.label, "A label, by which other commands find the run.")
    timeout: float | str | None = option(
        "D", spec.timeout_value, "End it after this long: exit 124. `0` for none, or `auto`."
    )
    idle: float | None = option("D", units.duration, "End it after this long with no output: 125.")
    stuck: float | None = option(
        "D", units.duration, "End it after this long in a wait that time cannot cure: 125."
    )
    stall: float | None = option(
        "D", units.duration, "End it after this long with no progress: 125."
    )
    max_memory: int | None = option("SIZE", units.size, "End it if the tree uses more: 122.")
    live_port: int | None = option(
        "PORT", units.port, "End it if this port, once open, fails three probes in a row: 125."
    )
    live_url: str | None = option("URL", spec.web_address, "The same for a URL.")
    live_every: float | None = option("D", units.duration, "Time between those probes (5s).")
    signal: str | None = option("SIGNAL", spec.signal_name, "What a limit sends first (TERM).")
    grace: float | None = option("D", units.duration, "Time from that signal to KILL (5s).")
    keep_background: bool = flag("Spare what is still running after a normal exit.")
    pty: bool = flag("Give the command a terminal.")
    max_log: int | None = option(
        "SIZE", spec.log_size, "Past this the log keeps its head and tail (1GiB)."
    )
    progress_file: str | None = option("PATH", str, "A progress file that the job already writes.")
    progress_match: str | None = option(
        "REGEX", units.pattern, "Only lines that match count as progress."
    )
    signed_pause: bool = flag("Honour only pauses that are signed with the run's key.")
    attempt_of: str | None = option("RUN", str, "Count this as a recovery attempt of that run.")

    def spec(self, workspace: Workspace, *, watched: bool = False, **extra: Any) -> Spec:
        given = {key: value for key, value in vars(self).items() if key in Spec._fields}
        return spec.make_spec(workspace, self.command, given | extra, watched=watched)
