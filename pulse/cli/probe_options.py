"""What `pulse wait-port` and `pulse probe` share."""

from pulse.base import units
from pulse.cli import output
from pulse.cli.options import Command, flag, option
from pulse.probes import waiting


class ProbeOptions(Command):
    timeout: float = option(
        "D",
        units.duration,
        "Give up after this long, whatever happens: exit 124 (30s; `0` for never).",
        default=waiting.DEFAULT_TIMEOUT_S,
    )
    once: bool = flag("Look a single time, and exit 0 or 1.")

    def wait_for(self, checks: list[waiting.Check]) -> int:
        with output.StatusLine() as status:
            outcome = waiting.wait_for(checks, self.timeout, once=self.once, progress=status.show)
        if self.json:
            output.emit(outcome)
        else:
            output.say(*waiting.words(outcome))
        return outcome.exit_code
