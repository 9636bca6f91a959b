"""Starting and containing a command: the back end for this system, chosen once."""

from pulse.platform.posix.front import (
    leave_caller,
    request_stop,
    run_apart,
    share_interrupt,
    start_apart,
)
from pulse.platform.posix.streams import has_unread_input, same_destination, write_patiently
from pulse.platform.posix.tree import kill, send, start

__all__ = [
    "has_unread_input",
    "kill",
    "leave_caller",
    "request_stop",
    "run_apart",
    "same_destination",
    "send",
    "share_interrupt",
    "start",
    "start_apart",
    "write_patiently",
]
