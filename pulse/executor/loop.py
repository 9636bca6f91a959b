"""The one place where a supervisor waits: its inbox. It does what `limits.decide` says.

Nothing here can block: output, measurements, diagnosis and the record have threads.
"""

import signal
import time
from collections.abc import Callable

from pulse.base.threads import BackgroundCall
from pulse.executor.early_diagnosis import EarlyDiagnosis
from pulse.executor.gauges import Gauges
from pulse.executor.limits import Action, Stopwatch, SupervisorState, decide, time_left
from pulse.platform import processes, system
from pulse.platform.model import Empty, Event, Inbox, Process, Send, Tree
from pulse.runs.shutdown import Shutdown
from pulse.runs.spec import Spec

#: How long a disk that has stopped answering is waited for while a run lasts.
DISK_S = 0.5


class EventLoop:
    def __init__(
        self,
        spec: Spec,
        tree: Tree,
        inbox: Inbox,
        clock: Stopwatch,
        gauges: Gauges,
        early: EarlyDiagnosis,
    ) -> None:
        self.state = SupervisorState()
        self._spec, self._tree, self._inbox = spec, tree, inbox
        self._clock, self._gauges, self._early = clock, gauges, early
        self._suspended: list[Process] = []

    def run_until_over(self, send: Send) -> None:
        """Until the command has exited, broken a limit or been cancelled."""
        try:
            while not self.state.over:
                self.wait(self._time_to_wait())
                if why := self._gauges.looks_dead:
                    self._gauges.looks_dead = None
                    send({"looks_dead": why})
        except BaseException:
            # A fault of ours must not leave the tree running with nobody to end it.
            Shutdown(self._tree.members).end("KILL", 0)
            raise

    def wait(self, seconds: float) -> None:
        """Answer the next event, or the passing of this time."""
        try:
            # Capped, since a run with no limit has an infinite time left.
            event = self._inbox.get(timeout=min(max(seconds, 0), 3600))
        except Empty:
            event = Event("wake")
        self.state, actions = decide(self._spec, self.state, event, self._gauges.reading())
        for action in actions:
            self._act(action, event)

    def wait_for(self, call: Callable[[], None], within: float) -> None:
        """Make a call that may block, and go on answering events meanwhile."""
        running, deadline = BackgroundCall(call), time.monotonic() + within
        while not running.done and self.state.patient and time.monotonic() < deadline:
            running.value(0.01)
            self.wait(0)
        running.value(0.1)  # It may be holding output, which must not come after the end.

    def shutdown(self, members: Callable[[], list[Process]]) -> Shutdown:
        """One that answers events while it waits, so that a second Ctrl-C cuts it short."""
        root = self._tree.root
        return Shutdown(members, root, self._clock, self.wait, lambda: self.state.patient)

    def asked_to_leave(self) -> bool:
        return not self._inbox.empty() and self._inbox.get().kind == "interrupt"

    def _time_to_wait(self) -> float:
        if self.state.suspended or self.state.diagnosing:
            return float("inf")
        now = self._gauges.reading()
        return self._early.anticipate(now.elapsed, time_left(self._spec, now))

    def _act(self, action: Action, event: Event) -> None:
        match action:
            case "diagnose":
                self._early.complete(self._clock())
                BackgroundCall(self._gauges.look_for_pause).value(DISK_S)
                self._inbox.put(Event("diagnosed"))  # Behind whatever has happened meanwhile.
            case "forward":
                root = [member for member in self._tree.members() if member.pid == self._tree.root]
                system.send(root, signal_name(event))
            case "suspend":
                self._suspend()
            case "resume":
                system.send(self._suspended, "CONT")
                self._suspended = []
                self._clock.resume()
            case "resize":
                self._tree.resize()

    def _suspend(self) -> None:
        self._clock.stop()
        stoppable = self.shutdown(lambda: processes.without_detached(self._tree.members()))
        stoppable.spare_daemons(self._spec.shared_daemons, only_in_use=True)
        for _ in range(2):  # The second pass catches what was forked during the first.
            self._suspended = stoppable.members()
            system.send(self._suspended, "STOP")
            time.sleep(0.01)


def signal_name(event: Event) -> str:
    return signal.Signals(event.number).name.removeprefix("SIG")
