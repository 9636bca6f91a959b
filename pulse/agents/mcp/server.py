"""The server: which tools there are, and what a client may assume about each."""

import inspect
import signal

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from pulse.agents.mcp import read_tools, running
from pulse.base.installation import VERSION

_INSTRUCTIONS = (
    "Use `run` for builds, tests and installs, and `start` for servers and long jobs. "
    "Quick read-only commands need neither. No result is over 8 KB: `left_out` names what was "
    "shortened, and `logs` reads any part of a run's output."
)
_RUNS_ANYTHING = ToolAnnotations(destructive_hint=True, open_world_hint=True)
_ONLY_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ENDS = ToolAnnotations(destructive_hint=True, idempotent_hint=True, open_world_hint=False)
_RECORDS = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False)


def serve() -> None:
    """Answer on stdin and stdout until the client goes."""
    server = MCPServer("pulse", instructions=_INSTRUCTIONS, version=VERSION, log_level="WARNING")
    for tool, hints in (
        (running.run, _RUNS_ANYTHING),
        (running.start, _RUNS_ANYTHING),
        (running.wait, _ONLY_READS),
        (running.send, _RUNS_ANYTHING),
        (running.stop, _ENDS),
        (read_tools.logs, _ONLY_READS),
        (read_tools.why, _ONLY_READS),
        (read_tools.guard, _ONLY_READS),
        (read_tools.checkpoint, _RECORDS),
    ):
        server.tool(description=inspect.getdoc(tool), annotations=hints)(tool)
    # An orderly exit would wait for the thread that reads stdin. Runs notice that we are gone.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server.run()
