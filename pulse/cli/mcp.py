"""`pulse mcp`."""

import sys

from pulse.base.errors import PulseError
from pulse.cli import output
from pulse.cli.options import Command


class McpCommand(Command):
    """Serve pulse's commands as tools to an MCP client, on stdio."""

    def execute(self) -> int:
        try:
            from pulse.agents.mcp.server import serve
        except ImportError as error:
            cure = "pip install 'pulse-runtime-guard[mcp]'"
            raise PulseError(f"this needs the MCP SDK, 2.4 or newer ({error}); {cure}") from None
        if sys.stdin.isatty():
            output.say("waiting for an MCP client on stdin; an agent starts this", "Ctrl-C ends it")
        serve()
        return 0
