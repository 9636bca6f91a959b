"""`pulse with`."""

import os
import re
import shlex
import shutil
from contextlib import ExitStack, suppress
from typing import Any

from pulse.cli import output, reporting
from pulse.cli.options import option
from pulse.cli.run import OnStart, Run
from pulse.cli.service_options import ServiceOptions, unwinding_on_signals
from pulse.errors import UsageError
from pulse.executor.result import Result
from pulse.executor.spec import Spec
from pulse.ready import services, startup
from pulse.ready.criteria import Criteria
from pulse.ready.startup import Startup
from pulse.workspace import Workspace
from pulse_io import quoting

_OF_A_SERVICE = ("start", "port", "url", "ready_log", "any_owner")


class With(ServiceOptions, Run):
    """Start services, run a command once they are ready, and always end them.

    Each --start takes the --port, --url, --ready-log and --any-owner that follow it, and is ready
    before the next begins. The other options are those of `pulse run`, and apply to the command.
    """

    start: list[str] = option("LINE", str, "A service, as a line of shell.", many=True)

    def _run(self, workspace: Workspace, test: Spec, on_start: OnStart = None) -> int:
        wanted = self._services(workspace)
        self.chosen()  # A usage error must come before anything starts.
        started: list[Startup] = []
        with unwinding_on_signals(), ExitStack() as running:
            for spec, criteria in wanted:
                with output.StatusLine(wanted=not self.quiet) as status:
                    service = services.tethered(workspace, spec, criteria, status.show)
                    started.append(found := running.enter_context(service))
                if not found.ready:
                    return self.show(found)
                if not (self.quiet or self.json):
                    reporting.say(startup.words(found)[0])
            result = self._perform(workspace, test, on_start)
        if result.next and result.next.startswith("pulse run "):
            # Without its services, the command would only fail in a new way.
            result.next = self._again(wanted) + result.next.removeprefix("pulse run")
        return self._conclude(result, test, started)

    def _services(self, workspace: Workspace) -> list[tuple[Spec, Criteria]]:
        if not self.start or not all(map(str.strip, self.start)):
            example = "pulse with --start 'npm run dev' --port 3000 -- npm test"
            raise UsageError(f"give a service to start, as in `{example}`")
        typed = [pair for pair in self.given if pair[0] in _OF_A_SERVICE]
        if len(self.start) > 1 and typed[0][0] != "start":
            raise UsageError(f"{self.params()[typed[0][0]].name} must follow its own --start")
        groups: list[list[tuple[str, Any]]] = [[]]
        for pair in typed:
            if pair[0] == "start" and "start" in dict(groups[-1]):
                groups.append([])
            groups[-1].append(pair)
        return [
            (services.service_spec(workspace, _command(line), criteria, {}), criteria)
            for line, criteria in zip(self.start, map(self.criteria, groups), strict=True)
        ]

    def _conclude(self, result: Result, test: Spec, started: list[Startup]) -> int:
        for died in filter(None, map(startup.death, started)):
            if self.json:
                result.notes.append(died[0])
            else:
                reporting.say(*died)
        result["services"] = started
        return reporting.conclude(result, test, as_json=self.json, quiet=self.quiet)

    def _again(self, wanted: list[tuple[Spec, Criteria]]) -> str:
        """This command, as far as its services go."""
        words = ["pulse", "with"]
        for line, (_, criteria) in zip(self.start, wanted, strict=True):
            words += ["--start", line, *criteria.flags()]
        return quoting.join(words, wanted[0][0].shell)


def _command(line: str) -> list[str]:
    """A line that needs no shell gets none, so that the run is called after its program."""
    if os.name == "nt":
        return ["powershell", "-NoProfile", "-Command", line]
    if re.fullmatch(r"[\w@+=:,./ '\"-]+", line):
        with suppress(ValueError):  # The shell will say what is wrong with its quotes.
            words = shlex.split(line)
            if "=" not in words[0] and shutil.which(words[0]):
                return words
    return ["sh", "-c", line]
