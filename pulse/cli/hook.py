"""`pulse hook`."""

import os
import sys

from pulse.agents import hooks, hosts
from pulse.base.errors import PulseError, UsageError
from pulse.cli import output
from pulse.cli.options import Command, argument, flag
from pulse_io.files import explain


class HookCommand(Command):
    """Answer a coding agent's hook: its event on stdin, and the reply in its format on stdout.

    `pulse agents install` sets this up. Whatever goes wrong here, the agent's command goes ahead.
    """

    host: hosts.Host = argument("HOST", "claude, codex, gemini or cursor.", parse=hosts.named)
    wrap: bool = flag(
        "Put known builds and tests under `pulse run`, which names a hang and keeps a log."
    )
    shell: bool = flag("At a session's start, have its commands go through pulse-shell.")

    def execute(self) -> int:
        if sys.stdin.isatty():
            raise UsageError(f"an agent calls this; see `pulse agents install {self.host.name}`")
        speaker, reply = self.host, {}
        try:
            payload = hooks.parse(_standard_input())
            speaker = hosts.speaker(self.host, payload)
            reply = hooks.respond(self.host, payload, wrap=self.wrap, shell=self.shell)
        except Exception as error:
            if os.environ.get("PULSE_DEBUG"):
                raise
            expected = isinstance(error, OSError | PulseError | ValueError)
            output.say(f"the hook did nothing: {explain(error) if expected else repr(error)}")
        if reply or self.json or speaker.needs_reply:
            output.emit(reply)
        return 0


def _standard_input() -> bytes:
    data = sys.stdin.buffer.read(hooks.MAX_BYTES + 1)
    while sys.stdin.buffer.read(1 << 16):  # The host must not be left writing to a closed pipe.
        pass
    return data
