"""The terminal that `--pty` gives a command, and its link to the user's own."""

import os
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pulse.platform.posix.streams import write_patiently

_END_OF_INPUT = b"\x04"


def open_terminal(*, typed_at: bool) -> tuple[int, int]:
    """A new terminal, as (master, slave). `typed_at`: the user's keyboard will be passed to it."""
    master, slave = os.openpty()
    if not typed_at:
        # Otherwise every newline would reach the log and our reader as CR LF.
        modes = termios.tcgetattr(slave)
        modes[1] &= ~termios.ONLCR
        termios.tcsetattr(slave, termios.TCSANOW, modes)
    match_size(master)
    return master, slave


def match_size(master: int) -> None:
    ours = next((termios.tcgetwinsize(fd) for fd in (1, 2, 0) if os.isatty(fd)), (0, 0))
    termios.tcsetwinsize(master, ours if all(ours) else (24, 80))


def pass_input(master: int) -> None:
    def copy() -> None:
        last = b"\n"
        with suppress(OSError):  # Either side has gone, and there is nothing left to pass.
            while last_read := os.read(0, 4096):
                write_patiently(master, last := last_read)
            # In the middle of a line, the first of these only completes the line.
            write_patiently(master, _END_OF_INPUT * (1 if last.endswith(b"\n") else 2))

    threading.Thread(target=copy, daemon=True).start()


@contextmanager
def raw_keyboard() -> Iterator[None]:
    """Pass each key as it is pressed, and leave its meaning to the command's terminal."""
    import tty

    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # The terminal may have been closed.
            termios.tcsetattr(0, termios.TCSANOW, saved)
