"""Two processes, so that the death of either leaves one to end the tree.

The front is the process that the caller started. It forks the supervisor into a session of its
own, out of reach of signals to the caller's process group, and keeps a pipe to it. Signals go
down that pipe as events; if the front is killed, the pipe closes, and that is an event too.
If the supervisor is killed, its orphans come to the front, which kills them.
"""

from __future__ import annotations

import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from pulse.platform import processes
from pulse.platform.model import Event, Inbox, Launch, Message, Process, Send
from pulse.platform.posix import tree
from pulse.platform.posix.streams import readable, write_patiently
from pulse_io import own_json
from pulse_io.hints import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from subprocess import Popen

    from pulse.platform.posix.terminal import Keyboard

_INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_FORWARDED = {signal.SIGUSR1, signal.SIGUSR2}
_HANDLED = _INTERRUPTS | _FORWARDED | {signal.SIGTSTP, signal.SIGWINCH, signal.SIGCHLD}
# `timeout` and `npm run` pass on a signal that also reaches us directly. That is one request.
_ECHO_S = 0.05
_REPORTING_S = 2.0
_INTERRUPTED = ("cancelled", "SIGINT")

Work = Callable[[Inbox, Send, Callable[[], None]], None]


def run_supervisor(
    work: Work, launch: Launch, on_message: Callable[[Message | None], bool], tick: float | None
) -> list[Process] | None:
    """Call `work(inbox, send, listen)` in a supervisor process, and stand in front of it.

    `work` calls `listen` once it has started the command, and events then reach its inbox.
    `on_message` gets each message that it tells, and None every `tick` seconds; it returns True for
    the last message. If the supervisor dies before that, return the processes killed here.
    """
    adopts = processes.adopt_orphans()
    # After `exec pulse ...` in a shell, we have that shell's children. They are not ours.
    inherited = processes.descendants(os.getpid()) if adopts else []
    keyboard = None
    if launch.pty and launch.stdin and os.isatty(0):
        from pulse.platform.posix.terminal import Keyboard

        keyboard = Keyboard()
    events_in, events_out = os.pipe()
    messages_in, messages_out = os.pipe()
    # Held back until each side is ready for them, so that none is lost or fatal in between.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    supervisor = os.fork()
    if supervisor == 0:
        os.close(events_out)
        os.close(messages_in)
        _supervise(work, events_in, messages_out)
    os.close(events_in)
    os.close(messages_out)
    with ExitStack() as stack:
        stack.callback(os.close, messages_in)
        stack.callback(os.close, events_out)
        if keyboard:
            stack.callback(keyboard.close)
        stack.enter_context(_passing_signals(events_out, supervisor, keyboard))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask - _HANDLED)
        for message in _messages(messages_in, tick, keyboard):
            if on_message(message):
                if keyboard and message:
                    _pass_up_interrupt(keyboard, message)
                if message and not message.get("lingers"):
                    os.waitpid(supervisor, 0)
                return None
        os.waitpid(supervisor, 0)
        return _kill_orphans(launch.marker, inherited if adopts else None)


def start_apart(command: list[str], cwd: str, env: Mapping[str, str] | None = None) -> Popen[bytes]:
    """Start another pulse process, with pipes for stdin and stdout and nothing else of ours."""
    from subprocess import DEVNULL, PIPE, Popen

    return Popen(
        command, cwd=cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
    )


def request_stop(supervisor: Process) -> bool:
    """Ask a supervisor, or a front, to end its run. False if it is gone or not ours to ask."""
    return processes.send(supervisor, signal.SIGTERM)


def leave_caller(but: Container[int] = ()) -> None:
    """Let go of the caller's streams, so that nobody waits on a supervisor that stays behind."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        if fd not in but:
            os.dup2(null, fd)
    with suppress(OSError):
        for fd in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if fd > 2 and os.get_inheritable(fd):  # Ours never are.
                    os.close(fd)


def has_terminal() -> bool:
    """Whether we are the foreground job of the terminal that our streams are, but for `>FILE`.

    Not before a pipe, whose reader may be a pager that wants the keys itself.
    """
    try:
        streams = (0, 2) if stat.S_ISREG(os.fstat(1).st_mode) else (0, 1, 2)
        return all(os.tcgetpgrp(fd) == os.getpgrp() and os.isatty(fd) for fd in streams)
    except OSError:
        return False


def share_interrupt() -> None:
    """After Ctrl+C, die of it: a shell stops its script or loop only if its child did."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)


def _pass_up_interrupt(keyboard: Keyboard, last: Message) -> None:
    """The key went to the command alone. The user's terminal would have told our caller too."""
    result = last.get("result", {})
    if keyboard.interrupted and (result.get("ending"), result.get("signal")) == _INTERRUPTED:
        keyboard.signal_job(signal.SIGINT)


def _supervise(work: Work, events: int, messages: int) -> NoReturn:
    inbox = Inbox()

    def send(message: Message) -> None:
        with suppress(OSError):  # With the front gone, the record still has it.
            write_patiently(messages, own_json.dumps(message).encode() + b"\n")

    def read_events() -> None:
        with open(events, "rb") as pipe:
            for line in pipe:
                inbox.put(Event(*own_json.loads(line)))
        inbox.put(Event("orphaned"))

    def read_signals() -> None:
        while True:
            inbox.put(Event("interrupt", signal.sigwait(_INTERRUPTS - _ignored())))

    def listen() -> None:
        for reader in (read_events, read_signals):
            threading.Thread(target=reader, daemon=True).start()

    try:
        os.setsid()
        work(inbox, send, listen)
    except BaseException as error:
        if os.environ.get("PULSE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        send({"crashed": repr(error)})
    finally:
        os._exit(0)


def _ignored() -> set[signal.Signals]:
    # Under nohup the user has asked that a closed terminal end nothing.
    return {signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set()


@contextmanager
def _passing_signals(events: int, supervisor: int, keyboard: Keyboard | None) -> Iterator[None]:
    first_interrupt: list[float] = []
    identity = processes.inspect(supervisor)

    def post(*event: object) -> None:
        with suppress(OSError):
            os.write(events, own_json.dumps(event).encode() + b"\n")

    def interrupt(number: int, _frame: object) -> None:
        if not first_interrupt:
            first_interrupt.append(time.monotonic())
            post("interrupt", number)
        elif number != signal.SIGHUP and time.monotonic() > first_interrupt[0] + _ECHO_S:
            post("kill")

    def suspend(number: int, _frame: object) -> None:
        post("suspend")
        signal.signal(number, signal.SIG_DFL)
        # Either of these returns after `fg` or `bg`.
        if keyboard:
            keyboard.signal_job(number)
        else:
            signal.raise_signal(number)
        signal.signal(number, suspend)
        post("resize")
        post("resume")

    def child_changed(_number: int, _frame: object) -> None:
        if identity:  # A supervisor that someone has stopped keeps no deadline.
            processes.send(identity, signal.SIGCONT)
        _reap_as_init(but=supervisor)

    handlers: dict[int, Callable[[int, Any], None]] = {
        **dict.fromkeys(_INTERRUPTS - _ignored(), interrupt),
        **dict.fromkeys(_FORWARDED, lambda number, _: post("forward", number)),
        signal.SIGTSTP: suspend,
        signal.SIGWINCH: lambda *_: post("resize"),
        signal.SIGCHLD: child_changed,
    }
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            lingering = first_interrupt and number in _INTERRUPTS - _ignored()
            signal.signal(number, _after_a_moment(handler) if lingering else handler)


def _after_a_moment(handler: Any) -> Callable[[int, Any], None]:
    """People keep pressing Ctrl+C, and that must not cost them the result."""
    deaf_until = time.monotonic() + _REPORTING_S

    def interrupt(number: int, _frame: object) -> None:
        if time.monotonic() > deaf_until:
            signal.signal(number, handler)
            signal.raise_signal(number)

    return interrupt


def _reap_as_init(but: int) -> None:
    """As a container's first process we are also handed orphans from outside the run."""
    if sys.platform == "linux" and os.getpid() == 1:
        with suppress(ChildProcessError):
            peek = os.WEXITED | os.WNOHANG | os.WNOWAIT
            while (dead := os.waitid(os.P_ALL, 0, peek)) and dead.si_pid != but:
                os.waitpid(dead.si_pid, 0)


def _messages(fd: int, tick: float | None, keyboard: Keyboard | None) -> Iterator[Message | None]:
    wait, unfinished = keyboard.pass_keys_until if keyboard else readable, b""
    while True:
        if not wait(fd, time.monotonic() + (tick or float("inf"))):
            yield None
        elif chunk := os.read(fd, 1 << 16):
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            yield from map(own_json.loads, lines)
        else:
            return


def _kill_orphans(marker: str, inherited: list[Process] | None) -> list[Process]:
    strangers = {process.identity for process in inherited or ()}
    tracer = processes.Tracer(marker, processes.myself())
    killed: dict[int, Process] = {}
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        if inherited is None:
            found = tracer.members()
        else:
            found = processes.descendants(os.getpid())
            theirs = (each for each in found if each.identity in strangers)
            spared = set(processes.with_descendants(theirs, found))
            found = [each for each in found if each not in spared]
        if not (orphans := _endable(processes.without_detached(found))):
            break
        killed |= {orphan.pid: orphan for orphan in orphans if not orphan.zombie}
        tree.kill(orphans)
        time.sleep(0.005)
        for orphan in orphans:
            with suppress(ChildProcessError):
                os.waitpid(orphan.pid, os.WNOHANG)
    return list(killed.values())


def _endable(found: list[Process]) -> list[Process]:
    try:
        from pulse.platform.daemons import Daemons
    except ImportError:  # The job may have deleted pulse's files.
        return found
    return Daemons(None, (), only_in_use=True).endable(found)
