"""Sandboxes that give each of an agent's commands a PID namespace, which ends with the command."""

import os
import sys

from pulse.platform import processes


def ends_with_call() -> str | None:
    """None, unless nothing can outlive the present call. Then, how to keep a job going there."""
    if sys.platform != "linux":  # On macOS these sandboxes limit only files and the network.
        return None
    if os.environ.get("SANDBOX_RUNTIME"):
        return "run the command itself with the Bash tool's run_in_background"
    first = os.path.basename("".join(processes.command_line(1)[:1]))
    if first.startswith("codex-linux-sandbox"):
        return "run the command itself, without pulse start, and keep its session open"
    return None
