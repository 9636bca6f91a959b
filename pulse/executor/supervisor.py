"""One run, from its start to its recorded ending.

The supervisor waits in one place, its inbox, and enforces the limits declared when the run
began. It does nothing there that can block: output, measurements and diagnosis have threads.
"""

from __future__ import annotations

import os
import queue
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pulse.executor import outcome
from pulse.executor.early_diagnosis import EarlyDiagnosis
from pulse.executor.gauges import Gauges
from pulse.executor.limits import Breach, overdue, time_left
from pulse.executor.log import Log
from pulse.executor.relay import Relay
from pulse.executor.stopwatch import Stopwatch
from pulse.platform import processes, system
from pulse.platform.model import Event, Inbox, Launch, Process, Send, Tree
from pulse.runs import excerpt
from pulse.runs.recorder import Recorder
from pulse.runs.shutdown import NAMED, Shutdown, describe
from pulse_io.text import one_line

if TYPE_CHECKING:
    from pulse.diagnose import RunContext

#: A helper such as `> >(gzip >out)` ends a moment after its command. It is not a leftover.
_SETTLE_S = 0.25
#: What a reader gets to take the last output of a run that was ended.
_LAST_CALL_S = 0.3
_DRAIN_S = 5.0
#: GitHub Actions kills a cancelled step a little after 7 s, and our cleanup with it.
_CI_GRACE_S = 5.5


def supervise(
    recorder: Recorder,
    launch: Launch,
    held: Sequence[int],
    inbox: Inbox,
    send: Send,
    listen: Callable[[], None],
) -> None:
    log = Log(recorder.run, recorder.spec.max_log, deferred=recorder.deferred)
    recorder.result.log = log.path
    oom_kills = processes.oom_kills()
    recorder.begin()
    try:
        tree = system.start(launch, inbox)
    except OSError as error:
        log.restore()
        outcome.not_started(recorder.result, recorder.spec, error)
        recorder.end()
        send({"result": recorder.result})
        return
    listen()
    supervisor = Supervisor(recorder, tree, log, inbox, oom_kills)
    send({"started": True})
    lingers = supervisor.run_to_end()
    send({"result": recorder.result, "lingers": lingers})
    if lingers:
        # Where the supervisor is a fork, its copies would keep the locks after the caller left.
        for fd in held if hasattr(os, "fork") else ():
            os.close(fd)
        supervisor.linger()


class Supervisor:
    def __init__(
        self, recorder: Recorder, tree: Tree, log: Log, inbox: Inbox, oom_kills: int
    ) -> None:
        self._recorder, self._tree, self._log, self._inbox = recorder, tree, log, inbox
        self._spec, self._result = recorder.spec, recorder.result
        self._oom_kills = oom_kills
        self._clock = Stopwatch()
        self._relay = Relay(tree.sources, log, self._clock, passthrough=self._spec.passthrough)
        self._result.pid = tree.root
        recorder.started([root] if (root := processes.inspect(tree.root)) else [])
        self._gauges = Gauges(recorder, tree, inbox, self._clock, self._context)
        self._code: int | None = None
        self._cancel: Event | None = None
        self._patient = True
        self._suspended: list[Process] = []

    def run_to_end(self) -> bool:
        """Supervise to the recorded ending. True if `linger` is then needed."""
        try:
            breach = self._watch()
        except BaseException:
            # A fault of ours must not leave the tree running with nobody to end it.
            Shutdown(self._tree.members).end("KILL", 0)
            raise
        self._gauges.stop()
        by_itself = self._code is not None and not (breach or self._cancel)
        if by_itself:
            self._after_exit()
        else:
            self._end_tree(breach)
        if not self._relay.finish(_DRAIN_S):
            self._result.notes.append("the log's disk stopped answering, so its end may be missing")
        self._measure()
        undelivered = self._deliver(by_itself)
        outcome.explain(self._result, self._spec, self._log)
        self._recorder.end()
        return undelivered or (by_itself and bool(self._result.survivors))

    def _watch(self) -> Breach | None:
        """Wait until the command exits, is cancelled or passes a limit."""
        early_diagnosis = EarlyDiagnosis(self._spec, self._gauges.pids, self._context)
        while self._code is None and not self._cancel:
            now = self._gauges.reading(self._relay.quiet)
            if self._suspended:
                self._wait(None)
            elif not overdue(self._spec, now):
                self._wait(early_diagnosis.anticipate(now.elapsed, time_left(self._spec, now)))
            elif breach := self._confirm(early_diagnosis):
                return breach
        return None

    def _confirm(self, early_diagnosis: EarlyDiagnosis) -> Breach | None:
        """Diagnose, then look again: the job may have finished, spoken or paused meanwhile."""
        diagnosis = early_diagnosis.finding(self._clock())
        while not self._inbox.empty():
            self._wait(0)
        with suppress(Exception):  # As in the gauges, a pause that cannot be read is none.
            self._gauges.look_for_pause()
        breach = overdue(self._spec, self._gauges.reading(self._relay.quiet))
        if not breach or self._code is not None:
            return None
        quiet = None if self._relay.held_back else self._relay.quiet
        outcome.breached(self._result, self._spec, breach, diagnosis, quiet)
        spoken = [line for line in excerpt.last_lines(self._log.recent(), 5) if line]
        self._result.last_line = one_line(spoken[-1]) if spoken else None
        return breach

    def _after_exit(self) -> None:
        assert self._code is not None
        outcome.exited(self._result, self._code, processes.oom_kills() > self._oom_kills)
        self._result.duration_s = round(self._clock(), 3)

        def leftovers() -> list[Process]:
            return processes.without_detached(self._tree.members())

        if self._spec.keep_background:
            self._result.survivors = [describe(m) for m in leftovers()[:NAMED] if not m.zombie]
        elif leftovers():
            shutdown = self._shutdown(leftovers)
            shutdown.settle(_SETTLE_S)
            self._note_ended(shutdown, shutdown.end(self._spec.signal or "TERM", self._spec.grace))

    def _end_tree(self, breach: Breach | None) -> None:
        name, grace = self._spec.signal or "TERM", self._spec.grace
        if self._cancel and not breach:
            if self._cancel.kind == "interrupt":
                name = signal.Signals(self._cancel.number).name.removeprefix("SIG")
            if os.environ.get("GITHUB_ACTIONS") == "true":
                grace = min(grace, _CI_GRACE_S)
            outcome.cancelled(self._result, self._cancel.number or None)
        self._relay.hurry()
        shutdown = self._shutdown(self._tree.members)
        # With --stall or --max-memory as with a timeout, the user wants pytest's report.
        survivors = shutdown.end(name, grace, pytest_first=bool(breach and not self._spec.signal))
        self._note_ended(shutdown, survivors)
        self._result.duration_s = round(self._clock(), 3)

    def _shutdown(self, members: Callable[[], list[Process]]) -> Shutdown:
        return Shutdown(members, self._tree.root, self._clock, self._wait, lambda: self._patient)

    def _note_ended(self, shutdown: Shutdown, survivors: list[Process]) -> None:
        self._result.update(reaped=shutdown.named, reaped_count=shutdown.count)
        self._result.survivors = [describe(survivor) for survivor in survivors[:NAMED]]
        if shutdown.needed_kill and self._patient and self._spec.grace:
            self._result.notes.append("KILL was needed when the grace period ran out")

    def _measure(self) -> None:
        self._log.restore()
        cpu_s, largest = self._tree.usage()
        self._result.update(
            log=self._log.path,
            output_bytes=self._log.total,
            longest_silence_s=round(min(self._relay.longest_silence, self._result.duration_s), 3),
            cpu_s=round(cpu_s, 3),
            peak_memory_bytes=max(largest, self._gauges.peak_memory_bytes),
        )
        self._result.notes += self._log.notes() + self._gauges.notes

    def _deliver(self, by_itself: bool) -> bool:
        """Let our readers take the last output. True if we must stay behind to finish that.

        A command that ended by itself owes them every byte, and the deadline still holds. Both
        are met by returning at the deadline while this process keeps the rest on offer.
        """
        deadline = self._spec.timeout or float("inf")
        while by_itself and not self._cancel and self._clock() < deadline:
            if self._relay.delivered(within=0.02):
                break
            self._wait(0)
        undelivered = not self._relay.delivered(within=_LAST_CALL_S)
        stays = undelivered and by_itself and not self._cancel
        outcome.delivery(self._result, self._relay.sinks.values(), stays=stays)
        return stays

    def linger(self) -> None:
        """Stay only as the far end of pipes: for a slow reader, or a process that was spared."""
        pumps = self._relay.resume_logging()
        self._cancel = None
        while not self._relay.delivered(within=0.1):
            if self._asked_to_leave():
                return
        system.leave_caller()
        for pump in pumps:
            while pump.is_alive() and not self._asked_to_leave():
                pump.join(1)

    def _asked_to_leave(self) -> bool:
        return not self._inbox.empty() and self._inbox.get().kind == "interrupt"

    def _wait(self, seconds: float | None) -> None:
        """Answer the next event, if one comes in time."""
        try:
            # Capped, since a run with no limit has an infinite time left.
            event = self._inbox.get(timeout=min(3600 if seconds is None else seconds, 3600))
        except queue.Empty:
            return
        match event.kind:
            case "exited":
                self._code = event.number
            case "interrupt" | "orphaned":
                self._cancel = self._cancel or event
                self._resume()
            case "kill":
                self._patient = False
            case "forward":
                root = [member for member in self._tree.members() if member.pid == self._tree.root]
                system.send(root, signal.Signals(event.number).name.removeprefix("SIG"))
            case "suspend":
                self._suspend()
            case "resume":
                self._resume()
            case "resize":
                self._tree.resize()

    def _suspend(self) -> None:
        self._clock.stop()
        for _ in range(2):  # The second pass catches what was forked during the first.
            self._suspended = processes.without_detached(self._tree.members())
            system.send(self._suspended, "STOP")
            time.sleep(0.01)

    def _resume(self) -> None:
        system.send(self._suspended, "CONT")
        self._suspended = []
        self._clock.resume()

    def _context(self) -> RunContext:
        from pulse.diagnose import RunContext

        return RunContext(
            command=self._spec.command,
            cwd=self._spec.cwd,
            tail=excerpt.last_lines(self._log.recent(), 40),
            quiet_s=self._relay.quiet,
            attended=self._spec.stdin and os.isatty(0),
            stdin=self._spec.stdin,
            relay_inodes=frozenset(source.inode for source in self._tree.sources),
            again=self._spec.again,
        )
