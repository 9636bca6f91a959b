"""This copy of pulse: its version, and how to start another process of it."""

import os
import sys

VERSION = "0.1.0"
#: On the command line of a process that pulse started to outlive its caller, such as a service.
DETACHED = "--pulse-detached"
_MAIN = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "__main__.py")


def own_command(role: str, *arguments: str) -> list[str]:
    """The command that calls `main()` of the module `pulse.<role>` in a new interpreter."""
    return [sys.executable, "-P", _MAIN, "--pulse-role", role, *arguments]
