"""This copy of pulse: its version, and how to start another process of it."""

import sys

from pulse_io import launcher

VERSION = "0.3.0"
#: On the command line of a process that pulse started to outlive its caller, such as a service.
DETACHED = "--pulse-detached"


def own_command(role: str, *arguments: str) -> list[str]:
    """The command that calls `main()` of the module `pulse.<role>` in a new interpreter."""
    return [sys.executable, "-P", launcher.__file__, "--pulse-role", role, *arguments]
