"""Starting and containing a command: the back end for this system, chosen once."""

import signal
import sys
from collections.abc import Mapping

from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.platform.posix.hand_back import Front as Front

if sys.platform == "win32":
    from pulse.platform.windows.console import code_page
    from pulse.platform.windows.front import (
        has_terminal,
        leave_caller,
        request_stop,
        run_supervisor,
        share_interrupt,
        start_apart,
        unsupported,
    )
    from pulse.platform.windows.programs import powershell_command
    from pulse.platform.windows.streams import (
        has_unread_input,
        readable,
        same_destination,
        write_patiently,
    )
    from pulse.platform.windows.tree import kill, send, start

    STOP_SIGNALS: tuple[int, ...] = (signal.SIGTERM,)

    def send_keys(pipe: str, keys: bytes, within: float) -> None:
        raise OSError(0, "Windows has no --pty")

else:
    from pulse.platform.posix.front import (
        has_terminal,
        leave_caller,
        request_stop,
        run_supervisor,
        share_interrupt,
        start_apart,
    )
    from pulse.platform.posix.streams import (
        readable,
        same_destination,
        write_patiently,
    )
    from pulse.platform.posix.tree import kill, send, start
    from pulse.platform.posix.unread_input import has_unread_input

    #: How a process is asked to stop, other than from the keyboard.
    STOP_SIGNALS: tuple[int, ...] = (signal.SIGTERM, signal.SIGHUP)

    def unsupported(fields: Mapping[str, object]) -> str | None:
        """Why a run with these fields of a spec cannot be made here. On POSIX, any can."""
        return None

    def split_off(*, keep_files: bool) -> "Front | None":
        from pulse.platform.posix import hand_back

        return hand_back.split(keep_files=keep_files)

    def send_keys(pipe: str, keys: bytes, within: float) -> None:
        from pulse.platform.posix import sent_keys

        sent_keys.send(pipe, keys, within)

    def code_page() -> str:
        """The encoding of output that is not UTF-8."""
        return "cp1252"

    def powershell_command(line: str) -> list[str]:
        return ["pwsh", "-NoProfile", "-Command", line]


__all__ = [
    "STOP_SIGNALS",
    "code_page",
    "has_terminal",
    "has_unread_input",
    "kill",
    "leave_caller",
    "powershell_command",
    "readable",
    "request_stop",
    "run_supervisor",
    "same_destination",
    "send",
    "send_keys",
    "share_interrupt",
    "start",
    "start_apart",
    "unsupported",
    "write_patiently",
]
