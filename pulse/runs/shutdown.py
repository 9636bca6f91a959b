"""Ending a tree: ask, wait out the grace period, then kill until nothing is left."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pulse.platform import NATIVE_SHELL, processes, system
from pulse.platform.model import Process, ProcessId
from pulse_io import quoting
from pulse_io.hints import Any
from pulse_io.text import one_line

NAMED = 50
_POLL_S = 0.01
#: A process in an uninterruptible wait, or another user's, outlasts KILL. We must still return.
_KILLING_S = 2.0
#: The part of the grace period that pytest may use for its teardown.
_PYTEST_SHARE = 0.8
_LAST_MOMENT_S = 0.2


class Shutdown:
    def __init__(
        self,
        members: Callable[[], list[Process]],
        root: int | None = None,
        clock: Callable[[], float] = time.monotonic,
        wait: Callable[[float], None] = time.sleep,
        patient: Callable[[], bool] = lambda: True,
    ) -> None:
        """`wait` passes a short time. Once `patient` is false, the grace period is over."""
        self._members, self._clock, self._wait, self._patient = members, clock, wait, patient
        self._root = root
        self._ended: dict[ProcessId, dict[str, Any] | None] = {}
        self.needed_kill = False
        #: The shared daemons that are being left to run.
        self.spared: list[Process] = []

    @property
    def count(self) -> int:
        return len(self._ended)

    @property
    def named(self) -> list[dict[str, Any]]:
        return [description for description in self._ended.values() if description]

    def spare_daemons(self, more: Sequence[str], *, only_in_use: bool) -> None:
        """Leave out those that commands share, such as a tmux server, and those named in `more`."""
        with suppress(ImportError):  # The job may have deleted pulse's files.
            from pulse.platform.daemons import Daemons

            daemons, everyone = Daemons(self._root, more, only_in_use=only_in_use), self._members
            self._members, self.spared = lambda: daemons.endable(everyone()), daemons.spared

    def members(self) -> list[Process]:
        return self._members()

    def settle(self, seconds: float) -> None:
        """Give the tree a moment to end by itself."""
        self._wait_until(lambda: not self._members(), self._clock() + seconds)

    def let_filters_finish(self, seconds: float) -> None:
        """`> >(sort)` has all of its work still to do when the command ends."""
        with suppress(ImportError):  # The job may have deleted pulse's files.
            from pulse.platform.filters import draining

            self._wait_until(lambda: not draining(self._members()), self._clock() + seconds)

    def note_members(self) -> None:
        """Count as ended all that are there now, whatever they go on to die of."""
        self._noted(self._members())

    def end(
        self,
        name: str,
        grace: float,
        *,
        pytest_first: bool = False,
        before_kill: Callable[[float], None] = lambda _: None,
    ) -> list[Process]:
        """End the tree with the signal `name`, and return whatever could not be ended.

        `before_kill` is given the last moment of the grace period, and told how long that is.
        """
        deadline = self._clock() + grace
        if pytest_first and grace:
            with suppress(ImportError):  # The job may have deleted pulse's files.
                self._interrupt_pytest(self._clock() + grace * _PYTEST_SHARE)
        # Once only: a cleanup handler may start programs of its own, which must be left to work.
        asked = self._send(self._members(), name)
        for until in (deadline - min(_LAST_MOMENT_S, grace / 4), deadline):
            while self._wait_until(partial(self._answered, asked, name), until):
                # What is left was forked meanwhile, or ignores the signal as `sleep 9 &` does INT.
                if not (stragglers := self._members()):
                    return []
                asked, name = self._send(stragglers, "TERM"), "TERM"
                self._wait(_POLL_S)
            if until < deadline and self._patient():
                before_kill(max(deadline - self._clock(), 0))
        return self._kill()

    def _answered(self, asked: set[int], name: str) -> bool:
        """False while a process that got the signal may still be cleaning up because of it."""
        members = [member for member in self._members() if member.pid in asked]
        if name == "TERM" or any(member.pid == self._root for member in members):
            return not members
        bit = 1 << (signal.Signals[f"SIG{name}"] - 1)
        return all(member.ignoring & bit for member in members)

    def _interrupt_pytest(self, deadline: float) -> None:
        """pytest tears its fixtures down and writes its report on INT, and on TERM does neither."""
        from pulse.diagnose.runtimes import stop_signal

        members = self._members()
        runners = {m.pid for m in members if stop_signal(processes.command_line(m.pid)) == "INT"}
        if not runners:
            return
        theirs = processes.with_descendants((m for m in members if m.pid in runners), members)
        # The rest cannot have TERM yet, since `uv run` or `tox` would pass it on. Its parents are
        # held still, or a script would go on to its next line as soon as pytest has gone.
        parents = {member.parent for member in theirs} - {member.pid for member in theirs}
        system.send((member for member in members if member.pid in parents), "STOP")
        self._send(theirs, "INT")
        waiting = [member for member in theirs if member.pid in runners]
        self._wait_until(lambda: not any(map(processes.lives, waiting)), deadline)

    def _kill(self) -> list[Process]:
        deadline = time.monotonic() + _KILLING_S
        while members := self._members():
            self.needed_kill |= any(not member.zombie for member in members)
            system.kill(self._noted(members))
            if time.monotonic() > deadline:
                time.sleep(_POLL_S * 10)
                break
            time.sleep(_POLL_S / 5)
        survivors = [member for member in members if processes.lives(member)]
        for survivor in survivors:
            self._ended.pop(survivor.identity, None)
        return survivors

    def _send(self, members: list[Process], name: str) -> set[int]:
        system.send(self._noted(members), name)
        return {member.pid for member in members}

    def _noted(self, members: list[Process]) -> list[Process]:
        for member in members:
            if not member.zombie and member.identity not in self._ended:
                self._ended[member.identity] = describe(member) if self.count < NAMED else None
        return members

    def _wait_until(self, done: Callable[[], bool], deadline: float) -> bool:
        while self._patient() and (left := deadline - self._clock()) > 0:
            if done():
                return True
            self._wait(min(_POLL_S, left))
        return False


def describe(process: Process) -> dict[str, Any]:
    words = processes.command_line(process.pid) or [process.name]
    return {"pid": process.pid, "command": one_line(quoting.join(words[:20], NATIVE_SHELL), 120)}
