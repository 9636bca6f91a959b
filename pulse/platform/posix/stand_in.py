"""Stand in for a child of ours, so that the caller cannot tell it from this process.

The child stays in our process group. `pulse-shell` loads this before every command, so it imports
next to nothing.
"""

import os

from pulse.platform import prctl

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:  # The same without its enums, which take a millisecond to make.
    import _signal as signal

PASSED_ON = [
    getattr(signal, f"SIG{name}") for name in ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM"]
]
#: Their pids may have passed to strangers.
_waited_for: set[int] = set()


def fork() -> int:
    """As `os.fork`. From here on, signals that are sent to the parent go to the child."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Ignored, it would leave nothing to wait for.
    child = os.fork()

    def pass_on(number: int, _frame: object) -> None:
        typed = number in (signal.SIGINT, signal.SIGQUIT) and _has_keyboard()
        if not (typed or child in _waited_for):
            os.kill(child, number)

    for number in PASSED_ON if child else ():
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return child


def wait(child: int, flags: int = 0) -> int | None:
    """Its exit code, or minus the signal that it died of. None if it runs on, under WNOHANG."""
    while True:
        pid, status = os.waitpid(-1, flags)  # Orphans that we adopted are reaped too.
        if pid == child:
            _waited_for.add(child)
            return os.waitstatus_to_exitcode(status)
        if not pid:
            return None


def exit_as(code: int) -> None:
    """Exit with `code` or, if it is negative, die of that signal."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # The child's core is the one that counts.
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


def die_with_parent() -> None:
    """KILL cannot be passed on, so Linux is asked to do it."""
    prctl.call(prctl.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _has_keyboard() -> bool:
    """If so, Ctrl+C has reached the whole group, and the child must not get it twice."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
