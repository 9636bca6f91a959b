"""`pulse wait`."""

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output, reporting
from pulse.cli.options import Command, argument, option
from pulse.runs import polling, records
from pulse_io.text import one_line


class Wait(Command):
    """Wait for a run to end, and exit with its code."""

    run: str = argument("RUN", "An id, its beginning, a name or `last`.", default="last")
    timeout: float = option(
        "D", units.duration, "Stop waiting after this long, and leave it running: 75.", default=0.0
    )

    def execute(self) -> int:
        run = records.find(Workspace.find(), self.run)
        with output.StatusLine() as status:
            result = polling.wait(run, self.timeout, status.show if status.shown else None)
        if result.ending is not None:
            # Nobody has seen its output, and a failure is not understood without the end of it.
            return reporting.show_result(result, as_json=self.json, with_tail=not result.ok)
        if self.json:
            output.emit(result)
        else:
            last = [f"last line: {one_line(line)}" for line in result.tail if line][-1:]
            waited = units.show_duration(self.timeout)
            headline = f"{run.id} is still running after a wait of {waited} (exit 75)"
            output.say(headline, *last, f"next: {result.next}")
        return polling.STILL_RUNNING
