"""`pulse progress`."""

import os

from pulse.cli import output
from pulse.cli.options import Command, argument
from pulse.tracking import reporting
from pulse_io.files import explain


class ProgressCommand(Command):
    """From inside a run, report a count, a milestone, `heartbeat` or `error: TEXT`.

    Only something new is progress: a higher count, or a milestone not yet seen. It exits 0 even
    if nothing could be written, so that the same script also works without pulse.
    """

    text: list[str] = argument("TEXT", "Such as `42/100 files`, or `schema migrated`.", many=True)

    def execute(self) -> int:
        try:
            written = reporting.write(" ".join(self.text))
            if not (written or os.environ.get("PULSE_PROGRESS")):
                output.say("progress was not recorded: this is not inside `pulse run` or `start`")
        except OSError as error:
            written = False
            output.say(f"progress was not recorded: {explain(error)}")
        output.report(self.json, {"run": os.environ.get("PULSE_RUN"), "written": written}, [])
        return 0
