"""An observer in a process of its own: for `watch --detach`, and beside `run --watch`.

It tells whether it is armed, and what it would have said on stderr. It watches on when nobody is
left to listen.
"""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pulse.base.errors import PulseError
from pulse.base.shapes import decoder
from pulse.base.threads import BackgroundCall
from pulse.executor.attempt import Listener
from pulse.platform import child
from pulse.platform.model import DETACHED
from pulse.runs.lookup import by_id
from pulse.runs.records import Run
from pulse.watcher import systemd
from pulse.watcher.arming import Advice, ChosenSettings, NotArmed, Request
from pulse.watcher.observer import Observer, Say
from pulse.watcher.subject import RunSubject

_ARMING_S = 30.0
#: How long a run that has ended waits to pass on its watcher's last words.
_FAREWELL_S = 2.0
_NO_ANSWER = "not watching: the watcher's process did not answer"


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
        words = [DETACHED, *([whom.id] if isinstance(whom, Run) else [])]
        asked = [whom, request, advice, watchdog]
        self._child = child.Child(role, asked, *words, cwd=os.getcwd(), env=env)
        self.pid, self._say = self._child.pid, say
        self._answered = False

    def armed(self) -> None:
        """Wait until it is, or raise why it is not."""
        self.listen(_ARMING_S, until_armed=True)
        if not self._answered:
            raise NotArmed(_NO_ANSWER)

    def listen(self, within: float, *, until_armed: bool = False) -> None:
        """Pass on what it says. Raises NotArmed, once, if it refuses or dies before it is armed."""
        for message in self._child.messages(within):
            if "say" in message:
                self._say(*message["say"])
            elif not self._answered:
                self._answered = True
                if "error" in message:
                    refusal = NotArmed(message["error"], *message.get("details", ()))
                    refusal.facts = message.get("facts", {})
                    refusal.exit_code = message.get("exit_code", refusal.exit_code)
                    raise refusal
                if until_armed:
                    return
        if self._child.ended and not self._answered:
            self._answered = True
            raise NotArmed(_NO_ANSWER)


class WatcherPerAttempt(Listener):
    """Gives each try of a run its watcher, without holding up the run."""

    def __init__(self, chosen: ChosenSettings, say: Say, *, watchdog: bool) -> None:
        self._request, self._say, self._watchdog = Request({}, chosen=chosen), say, watchdog
        self._watchers: list[WatcherProcess] = []

    def started(self, run: Run) -> None:
        try:
            self._watchers.append(
                WatcherProcess(run, self._request, Advice(0), self._say, watchdog=self._watchdog)
            )
        except OSError as error:
            self._say(f"this run is not being watched: {error}")

    def tick(self, run: Run) -> None:
        self._listen(0)

    def finish(self, longer: float = 0.0) -> None:
        self._listen(_FAREWELL_S + longer)

    def _listen(self, within: float) -> None:
        for watcher in self._watchers:
            try:
                watcher.listen(within)
            except NotArmed as refusal:
                self._say(str(refusal), *refusal.details)


def leave_on_request() -> None:
    """Make TERM an orderly end, which the next observer will not report as a crash."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def main() -> None:
    run, request, advice, wants_watchdog = decoder(tuple[Run, Request, Advice, bool])(
        child.request()
    )
    subject = RunSubject(by_id(run.workspace, run.id))
    serve(partial(Observer, subject, request, advice), wants_watchdog=wants_watchdog)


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
    # Never block here: a `pulse run` that is suspended reads nothing, and the watch must go on.
    BackgroundCall(partial(child.send, message)).value(1)
