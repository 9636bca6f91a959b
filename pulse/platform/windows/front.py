"""One process is enough here, since Windows itself ends the tree if pulse is killed.

The supervisor is a thread, and the thread that called us stands in front of it.
"""

from __future__ import annotations

import _winapi
import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from pulse.platform.model import DETACHED, Event, Inbox, Launch, Message, Process, Send
from pulse.platform.windows import console, stopping, table, tree

assert sys.platform == "win32"

if TYPE_CHECKING:
    from subprocess import Popen

#: Windows ends us 5 s after our console is closed. The record must be written by then.
_CLOSING_GRACE_S, _CLOSING_KILL_S = 3.0, 1.5

Work = Callable[[Inbox, Send, Callable[[], None]], None]


def run_supervisor(
    work: Work, launch: Launch, on_message: Callable[[Message | None], bool], tick: float | None
) -> list[Process] | None:
    """Call `work(inbox, send, listen)` in a thread. The contract is in `posix.front`."""
    inbox, messages = Inbox(), queue.SimpleQueue[Message | None]()
    supervisor = threading.Thread(target=_supervise, args=(work, inbox, messages), daemon=True)
    with _passing_requests(inbox):
        supervisor.start()
        try:
            for message in _messages(messages, tick):
                if on_message(message) and message:
                    _leave_survivors(message)
                    # If our reader is slow, no other process can stay behind with its output.
                    supervisor.join()
                    return None
            return doomed.members() if (doomed := tree.current()) else []
        finally:
            if ours := tree.current():
                ours.close()


def start_apart(command: list[str], cwd: str, env: Mapping[str, str] | None = None) -> Popen[bytes]:
    """Start another pulse process, with pipes for stdin and stdout and nothing else of ours."""
    from subprocess import DEVNULL, PIPE, Popen

    environment = dict(os.environ if env is None else env)
    # Python cannot start without it, and a caller who passes `env` seldom knows that.
    if "SYSTEMROOT" not in map(str.upper, environment):
        environment["SYSTEMROOT"] = os.environ.get("SYSTEMROOT", "C:\\Windows")
    # A virtual environment's python.exe only starts the real one, whose pid we would not learn.
    real = getattr(sys, "_base_executable", sys.executable)
    if command[0] == sys.executable != real:
        command, environment["__PYVENV_LAUNCHER__"] = [real, *command[1:]], sys.executable

    def start(flags: int) -> Popen[bytes]:
        # A hidden console of its own: Ctrl+C in ours does not reach it, and it can send a break.
        flags |= _winapi.CREATE_NO_WINDOW
        return Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            creationflags=flags,
        )

    if DETACHED in command:
        # Our caller's job may end with our caller. Not every job lets a process leave it.
        with suppress(PermissionError):
            return start(_winapi.CREATE_BREAKAWAY_FROM_JOB)
    return start(0)


def request_stop(supervisor: Process) -> bool:
    """Ask a supervisor, or a front, to end its run. False if it is gone or not ours to ask."""
    # One that is not listening has no run under way, and dies as it would of TERM.
    return stopping.request(supervisor) or table.send(supervisor, signal.SIGTERM)


def leave_caller() -> None:
    """No supervisor stays behind here, so there is nothing to let go of."""


def has_terminal() -> bool:
    """A command cannot be given one here."""
    return False


def share_interrupt() -> None:
    """The shell shares our console, and has had the same Ctrl+C."""


def unsupported(fields: Mapping[str, object]) -> str | None:
    """Why a run with these fields of a spec cannot be made here, if it cannot."""
    if fields.get("pty"):
        return "--pty does not work on Windows; leave it out, or run the command under WSL"
    if (name := fields.get("signal")) not in (None, "TERM", "INT", "BREAK"):
        return (
            f"--signal {name} does not work on Windows, where the command gets a console break; "
            "leave it out, or use --grace 0 to end the command at once"
        )
    return None


def _supervise(work: Work, inbox: Inbox, messages: queue.SimpleQueue[Message | None]) -> None:
    def send(message: Message) -> None:
        messages.put(json.loads(json.dumps(message)))  # A copy, as if it had come down a pipe.

    try:
        work(inbox, send, lambda: None)
    except BaseException as error:
        if os.environ.get("PULSE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        send({"crashed": repr(error)})
    finally:
        messages.put(None)


def _messages(
    messages: queue.SimpleQueue[Message | None], tick: float | None
) -> Iterator[Message | None]:
    while True:
        try:
            if (message := messages.get(timeout=tick)) is None:
                return
        except queue.Empty:
            message = None
        yield message


def _leave_survivors(last: Message) -> None:
    """What the supervisor has left alive, such as a service, is meant to outlive us."""
    ours, result = tree.current(), last["result"]
    if not (ours and result["ending"] == "exited" and ours.members()):
        return
    ours.job.spare()
    if last.get("lingers") and (pipes := [pipe.handle for pipe in ours.pipes if pipe.handle]):
        from pulse.platform.windows import keeper

        keeper.hand_over(pipes, result["log"])


@contextmanager
def _passing_requests(inbox: Inbox) -> Iterator[None]:
    over, pressed = threading.Event(), threading.Event()

    def on_console(event: int) -> bool:
        if pressed.is_set() and event < console.CLOSED:
            inbox.put(Event("kill"))
        pressed.set()
        inbox.put(Event("interrupt", signal.SIGINT if event == console.CTRL_C else signal.SIGTERM))
        if event >= console.CLOSED and not over.wait(_CLOSING_GRACE_S):
            inbox.put(Event("kill"))
            time.sleep(_CLOSING_KILL_S)
        return True

    def on_request() -> None:
        inbox.put(Event("interrupt", signal.SIGTERM))

    try:
        with console.handling(on_console), stopping.listening(on_request):
            yield
    finally:
        over.set()
