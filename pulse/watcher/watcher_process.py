"""An observer in a process of its own: for `watch --detach`, and beside `run --watch`.

The request goes down its stdin. Its stdout carries one JSON object a line: whether it is armed,
and what it would have said on stderr. It watches on when nobody is left to read them.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pulse.base.errors import PulseError
from pulse.base.installation import own_command
from pulse.base.threads import BackgroundCall
from pulse.base.workspace import Workspace
from pulse.platform import system
from pulse.platform.model import DETACHED
from pulse.runs.records import Run
from pulse.watcher import systemd
from pulse.watcher.arming import Advice, Chosen, NotArmed
from pulse.watcher.observer import Observer, Request, Say
from pulse.watcher.subject import RunSubject

_ARMING_S = 30.0
#: How long a run that has ended waits to pass on its watcher's last words.
_FAREWELL_S = 2.0


class WatcherProcess:
    def __init__(
        self,
        whom: tuple[object, ...],
        request: Request,
        advice: Advice,
        say: Say,
        *,
        watchdog: bool = False,
        role: str = "watcher.watcher_process",
    ) -> None:
        """`whom` is a run, or whatever the `main` of another `role` makes a subject of."""
        # Whether systemd meant the caller has been checked, and the caller hands the duty on.
        env = {name: value for name, value in os.environ.items() if name != "WATCHDOG_PID"}
        command = own_command(role, DETACHED, *([whom.id] if isinstance(whom, Run) else []))
        self._process = system.start_apart(command, cwd=os.getcwd(), env=env)
        self.pid, self._say = self._process.pid, say
        self._answer: dict[str, Any] = {}
        self._answered = threading.Event()
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as line:
            line.write(json.dumps([whom, request, advice, watchdog]).encode())
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def armed(self) -> None:
        """Wait until it is, or raise why it is not."""
        self._answered.wait(_ARMING_S)
        if not self._answer.get("armed"):
            message = self._answer.get("error", "not armed: the watcher's process did not answer")
            refusal = NotArmed(message, *self._answer.get("details", ()))
            refusal.facts = self._answer.get("facts", {})
            refusal.exit_code = self._answer.get("exit_code", refusal.exit_code)
            raise refusal

    def wait(self, within: float) -> None:
        self._listener.join(within)

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(OSError), self._process:
            for line in self._process.stdout:
                with suppress(ValueError, TypeError):  # A sitecustomize may print anything.
                    self._hear(dict(json.loads(line)))
        self._answered.set()

    def _hear(self, message: dict[str, Any]) -> None:
        if "say" in message:
            self._say(*message["say"])
        else:
            self._answer = message
            self._answered.set()


class WatcherPerAttempt:
    """Gives each try of a run its watcher, without holding up the run."""

    def __init__(self, chosen: Chosen, say: Say, *, watchdog: bool) -> None:
        self._request, self._say, self._watchdog = Request({}, chosen=chosen), say, watchdog
        self._current: WatcherProcess | None = None

    def join(self, run: Run) -> None:
        try:
            watcher = WatcherProcess(
                run, self._request, Advice(0), self._say, watchdog=self._watchdog
            )
        except OSError as error:
            self._say(f"this run is not being watched: {error}")
            return
        self._current = watcher
        threading.Thread(target=self._confirm, args=(watcher,), daemon=True).start()

    def finish(self) -> None:
        if self._current:
            self._current.wait(_FAREWELL_S)

    def _confirm(self, watcher: WatcherProcess) -> None:
        try:
            watcher.armed()
        except NotArmed as refusal:
            self._say(f"this run's watcher is {refusal}")


def leave_on_request() -> None:
    """Make TERM an orderly end, which the next observer will not report as a crash."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def main() -> None:
    (workspace, run_id), request, advice, wants_watchdog = json.load(sys.stdin)
    request = Request(*request)._replace(chosen=request[-1] and Chosen(*request[-1]))
    subject = RunSubject(Run(Workspace(*workspace), run_id))
    serve(partial(Observer, subject, request, Advice(*advice)), wants_watchdog=wants_watchdog)


def serve(make_observer: Callable[[Say], Observer], *, wants_watchdog: bool) -> None:
    leave_on_request()
    try:
        with make_observer(_pass_on) as observer:
            watchdog = systemd.Watchdog(observer.policy.every) if wants_watchdog else None
            _tell({"armed": True})
            for wake in observer.wakes():
                if watchdog:
                    watchdog.update(wake)
    except PulseError as error:
        _tell({"error": str(error), **vars(error)})
    os._exit(0)


def _pass_on(*words: str) -> None:
    _tell({"say": words})


def _tell(message: dict[str, Any]) -> None:
    # Not patiently: a `pulse run` that is suspended reads nothing, and the watch must go on.
    BackgroundCall(
        lambda: system.write_patiently(1, b"\n" + json.dumps(message).encode() + b"\n")
    ).value(1)
