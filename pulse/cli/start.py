"""`pulse start`."""

from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Param
from pulse.cli.run_options import RunCommand
from pulse.cli.service_options import ServiceOptions, unwinding_on_signals
from pulse.runs.options import IN_FRONT_ONLY
from pulse.services import services


class Start(ServiceOptions, RunCommand):
    """Start a server or a long job in the background, and return when it is ready.

    With no --port, --url or --ready-log, it is ready once it has started. Only the limits given
    here apply. Starting a name again with the same command changes nothing.
    """

    @classmethod
    def params(cls) -> dict[str, Param]:
        return {key: row for key, row in super().params().items() if key not in IN_FRONT_ONLY}

    def execute(self) -> int:
        workspace, criteria = Workspace.find(), self.criteria(self.given)
        spec = self.spec(workspace, service=criteria.to_json())
        with unwinding_on_signals(), output.StatusLine() as status:
            found = services.start(workspace, spec, criteria, status.show)
        return self.show(found)
