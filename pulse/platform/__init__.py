"""All that differs by system."""

import io
import os
import sys

TYPE_CHECKING = False  # `pulse-shell` has no time to load `typing`.
if TYPE_CHECKING:
    from typing import Literal

#: The shell that this system comes with.
NATIVE_SHELL: "Literal['bash', 'powershell']" = "powershell" if sys.platform == "win32" else "bash"
#: On Windows a symbolic link needs a privilege, and a file that is open cannot be renamed.
HAS_LINKS = sys.platform != "win32"
HAS_FORK = hasattr(os, "fork")


def user_id() -> int:
    """The owner of the files that we make. On Windows that is 0, as it is for every file."""
    return 0 if sys.platform == "win32" else os.geteuid()


def user_folders() -> tuple[str, str]:
    """Where this user's programs keep their state, and their temporary files."""
    variable = os.environ.get
    if sys.platform == "win32":
        return variable("LOCALAPPDATA", ""), variable("TEMP", "")
    state = variable("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return state, variable("TMPDIR") or "/tmp"


def prepare_streams() -> None:
    """Make Python's standard streams behave alike wherever pulse is started."""
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            # The caller closed it. The next file opened would take its number, and its traffic.
            null = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, "w" if fd else "r"))
        elif fd and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if sys.platform == "win32":
        from pulse.platform.windows import streams

        streams.prepare_streams()
