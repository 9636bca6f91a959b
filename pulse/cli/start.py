"""`pulse start` and `pulse stop`, and the options that `pulse with` shares with them."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import RUN_HELP, Command, Param, argument, flag
from pulse.cli.run_options import WrappingCommand
from pulse.executor.attempt import Listener
from pulse.executor.job import write_junit
from pulse.platform import system
from pulse.platform.system import STOP_SIGNALS
from pulse.runs import lookup, polling, shell_store
from pulse.runs.options import IN_FRONT_ONLY
from pulse.runs.recorder import blank_result
from pulse.runs.spec import Spec
from pulse.services import services, startup, stopping
from pulse.services.criteria import READY_OPTIONS, Criteria, ReadyOptions

if TYPE_CHECKING:
    from pulse.watcher.watchers import Watcher


class ServiceOptions(ReadyOptions, Command):
    def criteria(self, given: Iterable[tuple[str, Any]]) -> Criteria:
        """The criteria among these of the options that were typed."""
        values: dict[str, Any] = {"ready_timeout": self.ready_timeout}
        for key, value in given:
            if row := READY_OPTIONS.get(key):
                values[key] = [*values.get(key, ()), value] if row.many else value
        return Criteria.of(values)

    def report_unstarted(
        self, found: startup.Startup, wanted: Spec, alerting: Listener | None
    ) -> None:
        """Tell the channels and the JUnit file of a command that `found` kept from starting."""
        result = startup.as_failure(found, blank_result(wanted))
        write_junit(wanted, result)
        if alerting:
            alerting.finished(result)
        found.notes += result.notes

    def show(self, found: startup.Startup) -> int:
        output.tell(self.json, found, startup.words(found))
        return found.exit_code


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Turn a request to stop into an error, so that services have ended by the time we exit."""

    def unwind(number: int, _frame: object) -> None:
        raise PulseError(f"cancelled by {signal.Signals(number).name}", 128 + number)

    # One that is ignored, as under nohup, stays so.
    caught = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, unwind) for number in caught}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class StartCommand(ServiceOptions, WrappingCommand):
    """Start a server or a long job in the background, and return when it is ready.

    With no --port, --url, --ready-log or --ready-cmd, it is ready once it has started. Only the
    limits given here apply. Starting a name again with the same command changes nothing.
    """

    @classmethod
    def params(cls) -> dict[str, Param]:
        return {key: row for key, row in super().params().items() if key not in IN_FRONT_ONLY}

    def spec(self, workspace: Workspace, **extra: Any) -> Spec:
        return super().spec(workspace, **self.criteria(self.given).as_service())

    def perform(self, workspace: Workspace, spec: Spec, alerting: Listener | None) -> int:
        criteria = self.criteria(self.given)
        with unwinding_on_signals(), output.StatusLine() as status:
            found = services.start(workspace, spec, criteria, status.show)
        if found.run and system.has_unread_input():
            found.notes.append("input on stdin was not passed on to the command")
        if found.holder and not found.run:
            self.report_unstarted(found, spec, alerting)
        return self.show(found)


class StopCommand(Command):
    """End a run with all its processes, and confirm that its ports are free; or end a watcher."""

    run: str | None = argument("RUN", RUN_HELP, default=None)
    all: bool = flag("Every live or lost run, except one that this command is part of.")
    require_clean_git: bool = flag("Refuse if the run's folder has uncommitted or unpushed work.")

    def execute(self) -> int:
        from pulse.watcher import watchers

        if self.all == (self.run is not None):
            raise UsageError("give either a run or --all; `pulse ps` lists the runs")
        workspace = Workspace.find()
        first = shell_store.readable(workspace)[0][0]
        watching = [w for w in watchers.find(first) if self._means(w, first)]
        if self.run is None:
            chosen, problems = stopping.everything(workspace)
        elif watching:
            chosen, problems = [], []
        else:
            chosen, problems = stopping.meant_by(workspace, self.run), []
        with output.StatusLine() as status:
            stops = stopping.stop(
                chosen, require_clean_git=self.require_clean_git, progress=status.show
            )
        watchers.await_departure(run for run, _ in chosen)
        gone = [watcher.id for watcher in watching if watchers.stop(watcher)]
        problems += [
            f"{w.id}: its watcher (pid {w.pid}) goes on" for w in watching if w.id not in gone
        ]
        lines = [f"{each}: stopped watching" for each in gone]
        lines += ["\n".join(stopping.words(each)) for each in sorted(stops, key=lambda s: s.ok)]
        value = {"runs": stops, "watchers": gone, "problems": problems}
        output.report(self.json, value, output.for_reader(lines) or ["nothing is running"])
        if not (chosen or watching) and (hint := lookup.elsewhere(workspace)):
            output.say(hint)
        if self.all and any(map(lookup.unfinished, shell_store.existing(workspace))):
            output.say("commands under pulse-shell are stopped only by name; `pulse ps` lists them")
        output.say_each(problems)
        return int(bool(problems) or not all(each.ok for each in stops))

    def _means(self, watcher: "Watcher", workspace: Workspace) -> bool:
        """A run's watcher leaves with its run, and one in a terminal is its user's to end."""
        if self.run is None:
            return watcher.of_worker and watcher.detached
        if self.run.startswith("watch-") and not polling.named(workspace, self.run):
            with suppress(PulseError):
                return lookup.find(workspace, self.run[len("watch-") :]).id == watcher.watches
        return watcher.id == self.run
