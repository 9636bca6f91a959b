"""The terminal that `--pty` gives a command, and its link to the user's own.

Only the front belongs to the user's terminal, and can tell whether the run is in the foreground.
So it reads the keys, and passes them down a pipe to the supervisor.
"""

import fcntl
import os
import signal
import termios
import threading
import time
import tty
from contextlib import suppress
from typing import Any, ClassVar

from pulse.platform import processes
from pulse.platform.model import Process
from pulse.platform.posix import sent_keys
from pulse.platform.posix.streams import readable, wait_for, write_patiently

_END_OF_INPUT = b"\x04"
#: No signal says that `fg` has brought a running job forward.
_FOREGROUND_CHECK_S = 0.2
_SCREEN_S = 0.05


class Keyboard:
    """The user's terminal, while each key goes to the command and takes its meaning there."""

    #: Made in the front, and inherited by the supervisor that it forks.
    current: ClassVar["Keyboard | None"] = None

    def __init__(self) -> None:
        self.keys, self._typed = os.pipe()
        modes = termios.tcgetattr(0)
        self.modes = modes if _in_foreground() and not _is_raw(modes) else None
        #: What was last typed.
        self.latest = b""
        self._saved: list[Any] | None = None
        self._open = True
        Keyboard.current = self

    def just_pressed(self, key: int) -> bool:
        """`key` is one such as `termios.VINTR`."""
        usual = {termios.VINTR: b"\x03", termios.VSUSP: b"\x1a"}
        return (self.modes[6] if self.modes else usual)[key] in self.latest

    @property
    def interrupted(self) -> bool:
        return self.just_pressed(termios.VINTR)

    def signal_job(self, number: int) -> None:
        """Do as the user's terminal would for a key: signal pulse, and the script around it."""
        self.release()
        with suppress(OSError):
            if os.tcgetpgrp(0) == os.getpgrp():
                os.killpg(0, number)
                return
        os.kill(os.getpid(), number)

    def pass_keys_until(self, fd: int, deadline: float) -> bool:
        """As `streams.readable`, with the keys passed on meanwhile."""
        while not readable(fd, 0):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            ours = self._take()
            wait_for([fd, 0] if ours else [fd], within=min(left, _FOREGROUND_CHECK_S))
            if self._take() and readable(0, 0):
                self._pass_keys()
        return True

    def release(self) -> None:
        saved, self._saved = self._saved, None
        with suppress(termios.error):  # The terminal may have been closed.
            if saved and _in_foreground():
                termios.tcsetattr(0, termios.TCSANOW, saved)

    def close(self) -> None:
        self.release()
        os.close(self.keys)
        os.close(self._typed)
        Keyboard.current = None

    def _take(self) -> bool:
        if not (self._open and _in_foreground()):
            return False
        if not self._saved:
            with suppress(termios.error):
                # One that is raw already is another run's, which will put it back.
                if not _is_raw(modes := termios.tcgetattr(0)):
                    self._saved = modes
                    tty.setraw(0, termios.TCSANOW)
        return True

    def _pass_keys(self) -> None:
        try:
            self.latest = os.read(0, 4096)
        except BlockingIOError:
            return
        except OSError:
            self.latest = b""
        self._open = bool(self.latest)
        # Never block here: keys that a command leaves unread must not hold up its result.
        if wait_for(writable=[self._typed], within=1):
            write_patiently(self._typed, self.latest or _END_OF_INPUT)


class Terminal:
    """The command's terminal, seen from the supervisor."""

    def __init__(self) -> None:
        self.master, self.slave = os.openpty()
        self.keyboard = Keyboard.current
        self._front = processes.inspect(os.getppid()) or Process(0, "")
        modes = termios.tcgetattr(self.slave)
        if self.keyboard:
            modes = self.keyboard.modes or modes
            # Ctrl+Z stops nothing in a group that has no parent in its session. So we stay there.
            fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)
        else:
            modes[1] &= ~termios.ONLCR  # Or every newline would reach the log as CR LF.
        termios.tcsetattr(self.slave, termios.TCSANOW, modes)
        self.match_size()

    def match_size(self) -> None:
        with suppress(termios.error):
            ours = next((termios.tcgetwinsize(fd) for fd in (1, 2, 0) if os.isatty(fd)), (0, 0))
            termios.tcsetwinsize(self.master, ours if all(ours) else (24, 80))

    def pass_input(self) -> None:
        threading.Thread(target=self._copy, daemon=True).start()

    def listen_at(self, pipe: str) -> None:
        sent_keys.listen(pipe, self.master)

    def took_suspend_key(self) -> bool:
        """True once for each Ctrl+Z."""
        if not (self.keyboard and self.keyboard.just_pressed(termios.VSUSP)):
            return False
        self.keyboard.latest = b""
        return True

    def suspend_front(self) -> None:
        """Once an editor's last output has put the screen back, or the prompt would be lost."""
        for _ in range(10):
            time.sleep(_SCREEN_S)
            if not readable(self.master, 0):
                break
        time.sleep(_SCREEN_S)
        processes.send(self._front, signal.SIGTSTP)

    def _copy(self) -> None:
        source, last = self.keyboard.keys if self.keyboard else 0, b"\n"
        with suppress(OSError):  # Either side has gone, and there is nothing left to pass.
            while typed := os.read(source, 4096):
                if self.keyboard:
                    self.keyboard.latest = typed
                write_patiently(self.master, last := typed)
            # In the middle of a line, the first of these only completes the line.
            write_patiently(self.master, _END_OF_INPUT * (1 if last.endswith(b"\n") else 2))


def _is_raw(modes: list[Any]) -> bool:
    return not (modes[3] & (termios.ICANON | termios.ISIG) or modes[1] & termios.OPOST)


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # It is not our controlling terminal, so no shell shares it with us.
        return True
