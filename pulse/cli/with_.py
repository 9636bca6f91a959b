"""`pulse with`."""

from contextlib import ExitStack
from typing import Any

from pulse.base.errors import UsageError, noting_failure
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace
from pulse.cli import output, reporting
from pulse.cli.options import option
from pulse.cli.run import RunCommand
from pulse.cli.start import ServiceOptions, unwinding_on_signals
from pulse.executor.attempt import Listener
from pulse.runs.result import Result
from pulse.runs.shell_line import usual_shell, words_of
from pulse.runs.spec import Spec
from pulse.services import services, startup
from pulse.services.criteria import READY_OPTIONS, Criteria
from pulse.services.startup import Startup

_OF_A_SERVICE = {"start", *READY_OPTIONS} - {"ready_timeout"}


class WithCommand(ServiceOptions, RunCommand):
    """Start services, run a command once they are ready, and always end them.

    Each --start takes the readiness options that follow it, such as --port, and is ready before
    the next begins. The other options are those of `pulse run`, and apply to the command.
    """

    start: list[str] = option("LINE", str, "A service, as a line of shell.", many=True)

    def perform(self, workspace: Workspace, test: Spec, alerting: Listener | None) -> int:
        wanted = self._services(workspace)
        test = test._replace(verb=self._verb(wanted))
        self.chosen()  # A usage error must come before anything starts.
        started: list[Startup] = []
        with unwinding_on_signals(), ExitStack() as running:
            for spec, criteria in wanted:
                with output.StatusLine(wanted=not self.quiet) as status:
                    service = services.temporary(workspace, spec, criteria, status.show)
                    started.append(found := running.enter_context(service))
                if not found.ready:
                    self.report_unstarted(found, test, alerting)
                    return self.show(found)
                if not (self.quiet or self.json):
                    reporting.say(startup.words(found)[0])
            marks = [startup.log_size(found) for found in started]
            result = self._result(workspace, test, alerting)
            # Before they are ended, which makes errors of its own.
            for found, mark in zip(started, marks, strict=True) if result.failed else ():
                with noting_failure(result.notes, f"the log of {found.run} was not searched"):
                    found.errors = startup.errors_since(found, mark)
        return self._conclude(result, test, started)

    def _services(self, workspace: Workspace) -> list[tuple[Spec, Criteria]]:
        if not self.start or not all(map(str.strip, self.start)):
            example = "pulse with --start 'npm run dev' --port 3000 -- npm test"
            raise UsageError(f"give a service to start, as in `{example}`")
        typed = [pair for pair in self.given if pair[0] in _OF_A_SERVICE]
        if len(self.start) > 1 and typed[0][0] != "start":
            raise UsageError(f"{self.params()[typed[0][0]].name} must follow its own --start")
        shell = usual_shell(Settings(workspace))
        groups: list[list[tuple[str, Any]]] = [[]]
        for pair in typed:
            if pair[0] == "start" and "start" in dict(groups[-1]):
                groups.append([])
            groups[-1].append(pair)
        return [
            (services.service_spec(workspace, words_of(line, shell), criteria, {}), criteria)
            for line, criteria in zip(self.start, map(self.criteria, groups), strict=True)
        ]

    def _conclude(self, result: Result, test: Spec, started: list[Startup]) -> int:
        for died in filter(None, map(startup.death, started)):
            if self.json:
                result.notes.append(died[0])
            else:
                reporting.say(*died)
        for found in started if result.failed and not self.json else ():
            if found.state != "ended":
                reporting.say(*startup.meanwhile(found))
        result["services"] = started
        return reporting.conclude(result, test, as_json=self.json, quiet=self.quiet)

    def _verb(self, wanted: list[tuple[Spec, Criteria]]) -> tuple[str, ...]:
        """This command, as far as its services go."""
        words = ["with"]
        for line, (_, criteria) in zip(self.start, wanted, strict=True):
            words += ["--start", line, *criteria.flags()]
        return tuple(words)
