"""One run, from its start to its recorded ending."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from pulse.base.errors import noting_failure
from pulse.base.threads import BackgroundCall
from pulse.executor import gauges, outcome
from pulse.executor.early_diagnosis import EarlyDiagnosis
from pulse.executor.limits import Stopwatch, matched
from pulse.executor.log import Log
from pulse.executor.loop import DISK_S, EventLoop, signal_name
from pulse.executor.relay import Relay
from pulse.platform import HAS_FORK, processes, system
from pulse.platform.model import Inbox, Launch, Process, Send, Tree
from pulse.runs import excerpt
from pulse.runs.recorder import Recorder
from pulse.runs.shutdown import NAMED, Shutdown, describe
from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.diagnose import RunContext
    from pulse.executor.asking import Asking

#: A helper such as `> >(gzip >out)` ends a moment after its command. It is not a leftover.
_SETTLE_S = 0.25
#: What a reader gets to take the last output of a run that was ended.
_LAST_CALL_S = 0.3
#: How long a disk that has stopped answering is waited for at the end.
_LAST_DISK_S = 5.0
_LAST_SEARCH_S = 5.0
_LONG_SILENCE_S = 10.0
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
    log = Log(
        recorder.run, recorder.spec.max_log, recorder.files.outside, apart=recorder.files.apart
    )
    recorder.move_log_in = log.restore
    recorder.result.log = log.path
    oom_kills = processes.oom_kills()
    gauges.load(recorder.spec)
    recorder.begin()
    try:
        tree = system.start(launch, inbox)
    except OSError as error:
        recorder.bring_log_in()
        outcome.not_started(recorder.result, recorder.spec, error)
        recorder.end()
        send({"result": recorder.result})
        return
    listen()
    supervisor = Supervisor(recorder, tree, log, inbox, oom_kills)
    send({"started": True})
    lingers = supervisor.run_to_end(send)
    send({"result": recorder.result, "lingers": lingers})
    if lingers:
        # Where the supervisor is a fork, its copies would keep the locks after the caller left.
        for fd in held if HAS_FORK else ():
            os.close(fd)
        supervisor.linger()


class Supervisor:
    def __init__(
        self, recorder: Recorder, tree: Tree, log: Log, inbox: Inbox, oom_kills: int
    ) -> None:
        self._recorder, self._tree, self._log = recorder, tree, log
        self._spec, self._result = recorder.spec, recorder.result
        self._oom_kills = oom_kills
        self._clock = Stopwatch()
        self._fail_on = None
        if self._spec.fail_on:
            from pulse.executor.fail_on import FailOn

            self._fail_on = FailOn(self._spec.fail_on)
            log.tap = self._fail_on.feed
        self._relay = Relay(tree.sources, log, self._clock, passthrough=self._spec.passthrough)
        self._result.pid = tree.root
        roots = [root] if (root := processes.inspect(tree.root)) else []
        BackgroundCall(lambda: recorder.started(roots)).value(DISK_S)
        self._gauges = gauges.Gauges(
            recorder, tree, self._relay, inbox, self._clock, self._context, self._fail_on
        )
        self._early = EarlyDiagnosis(self._spec, self._gauges.pids, self._context)
        self._loop = EventLoop(self._spec, tree, inbox, self._clock, self._gauges, self._early)
        self._asking: Asking | None = None
        self._spared = False

    def run_to_end(self, send: Send) -> bool:
        """Supervise to the recorded ending. True if `linger` is then needed."""
        self._loop.run_until_over(send)
        self._gauges.stop()
        by_itself = not (self._loop.state.breach or self._loop.state.cancel)
        if by_itself:
            self._after_exit()
        else:
            self._end_tree()
        if self._relay.finish(_LAST_DISK_S):
            self._recorder.bring_log_in()
        else:
            self._result.notes.append("the log's disk stopped answering, so its end may be missing")
        if self._asking:
            with noting_failure(self._result.notes, "it was not diagnosed"):
                found = self._asking.diagnosis(self._log.recent(), self._recorder.run.dump)
                outcome.diagnosed(self._result, self._spec, found, self._asking.quiet)
                self._gauges.advise_on_buffers(self._result)
        self._search_last_words(by_itself)
        self._gauges.finish()
        self._measure()
        undelivered = self._deliver(by_itself)
        with noting_failure(self._result.notes, "the output was not summed up"):
            outcome.explain(self._result, self._spec, self._log)
        if self._result.diagnosis and self._result.diagnosis["test"]:
            with noting_failure(self._result.notes, "pytest's report lacks the test that hung"):
                from pulse.runs import pytest_report

                pytest_report.complete(self._result)
        self._save()
        return undelivered or (by_itself and (self._spared or bool(self._result.survivors)))

    def _after_exit(self) -> None:
        assert self._loop.state.code is not None
        outcome.exited(self._result, self._loop.state.code, processes.oom_kills() > self._oom_kills)
        self._result.duration_s = round(self._clock(), 3)

        def leftovers() -> list[Process]:
            return processes.without_detached(self._tree.members())

        if self._spec.keep_background:
            self._note_survivors([member for member in leftovers() if not member.zombie])
        elif leftovers():
            shutdown = self._loop.shutdown(leftovers)
            shutdown.settle(_SETTLE_S)
            shutdown.spare_daemons(self._spec.shared_daemons, only_in_use=False)
            time_left = self._spec.timeout - self._clock() if self._spec.timeout else float("inf")
            shutdown.let_filters_finish(min(self._spec.grace, time_left))
            self._note_ended(shutdown, shutdown.end(self._spec.signal or "TERM", self._spec.grace))

    def _end_tree(self) -> None:
        name, grace = self._spec.signal or "TERM", self._spec.grace
        quiet = None if self._relay.held_back else self._gauges.quiet
        if breach := self._loop.state.breach:
            outcome.breached(self._result, breach)
        elif cancel := self._loop.state.cancel:
            if cancel.kind == "interrupt":
                name = signal_name(cancel)
            if os.environ.get("GITHUB_ACTIONS") == "true":
                grace = min(grace, _CI_GRACE_S)
            outcome.cancelled(self._result, cancel.number or None)
        self._relay.hurry()
        shutdown = self._loop.shutdown(self._tree.members)
        shutdown.spare_daemons(self._spec.shared_daemons, only_in_use=True)
        deadline = self._clock() + grace
        # With --stall or --max-memory as with a timeout, the user wants pytest's report.
        our_choice = bool(breach and not self._spec.signal)
        # A host usually loses patience before a limit does. A service is meant to be silent.
        silent = (quiet or 0) >= _LONG_SILENCE_S and self._spec.service is None
        if breach.ending != "matched" if breach else silent:
            shutdown.note_members()
            with noting_failure(self._result.notes, "it was not diagnosed"):
                outcome.last_words(self._result, self._log)
                from pulse.executor.asking import Asking

                if breach:
                    self._gauges.explain_buffers(self._result, silent=not self._log.total)
                inquiry = self._early.inquiry if breach else self._early.afresh()
                self._asking = Asking(inquiry, self._relay, self._loop.wait_for, quiet)
                ending, spent = self._result.ending, self._early.delay if breach else 0
                may_end = name == "TERM" and not self._spec.signal
                left = self._asking.before_ending(ending, grace, may_end=may_end, spent=spent)
                deadline = self._clock() + left
        survivors = shutdown.end(
            name,
            max(deadline - self._clock(), 0),
            pytest_first=our_choice,
            before_kill=self._asking.before_killing if self._asking else lambda _: None,
        )
        self._note_ended(shutdown, survivors)
        self._result.duration_s = round(self._clock(), 3)

    def _note_survivors(self, survivors: list[Process]) -> None:
        self._recorder.survivors = survivors
        self._result.survivors = [describe(survivor) for survivor in survivors[:NAMED]]

    def _note_ended(self, shutdown: Shutdown, survivors: list[Process]) -> None:
        self._result.update(reaped=shutdown.named, reaped_count=shutdown.count)
        self._note_survivors(survivors)
        if shutdown.spared:
            self._spared = True
            names = ", ".join(f"{each.name} (pid {each.pid})" for each in shutdown.spared[:5])
            self._result.notes.append(f"left running, as other commands may use it: {names}")
        if shutdown.needed_kill and self._loop.state.patient and self._spec.grace:
            self._result.notes.append("KILL was needed when the grace period ran out")

    def _search_last_words(self, by_itself: bool) -> None:
        """A job that prints the line and exits at once fails like one that goes on."""
        if not (self._fail_on and by_itself):
            return
        searched = BackgroundCall(self._fail_on.search).value(_LAST_SEARCH_S) is not None
        if self._fail_on.line is not None:
            outcome.breached(self._result, matched(self._fail_on.line))
        elif self._fail_on.missed or not searched:
            self._result.notes.append("--fail-on was too slow to search all of the output")

    def _measure(self) -> None:
        cpu_s, largest = self._tree.usage()
        self._result.update(
            log=self._log.path,
            output_bytes=self._log.total,
            longest_silence_s=round(min(self._relay.longest_silence, self._result.duration_s), 3),
            cpu_s=round(cpu_s, 3),
            peak_memory_bytes=max(largest, self._gauges.peak_memory_bytes),
        )
        self._result.notes += self._gauges.notes
        with noting_failure(self._result.notes, "the log is incomplete"):
            self._result.notes += self._log.notes()
        if self._spec.step:  # Its stdout is given again whenever it is skipped.
            self._recorder.keep_stderr_spans(self._log.stderr_spans)

    def _save(self) -> None:
        saving = BackgroundCall(self._recorder.end)
        saving.value(_LAST_DISK_S)
        if saving.error or not saving.done:
            why = saving.error or "its disk stopped answering"
            self._result.notes.append(f"the run's record was not saved: {why}")

    def _deliver(self, by_itself: bool) -> bool:
        """Let our readers take the last output. True if we must stay behind to finish that.

        A command that ended by itself owes them every byte, and the deadline still holds. Both
        are met by returning at the deadline while this process keeps the rest on offer.
        """
        deadline = self._spec.timeout or float("inf")
        while by_itself and not self._loop.state.cancel and self._clock() < deadline:
            if self._relay.delivered(within=0.02):
                break
            self._loop.wait(0)
        undelivered = not self._relay.delivered(within=_LAST_CALL_S)
        stays = undelivered and by_itself and not self._loop.state.cancel
        outcome.delivery(self._result, self._relay.sinks.values(), stays=stays)
        return stays

    def linger(self) -> None:
        """Stay only as the far end of pipes: for a slow reader, or a process that was spared."""
        pumps = self._relay.resume_logging()
        while not self._relay.delivered(within=0.1):
            if self._loop.asked_to_leave():
                return
        system.leave_caller()
        for pump in pumps:
            while pump.is_alive() and not self._loop.asked_to_leave():
                pump.join(1)

    def _context(self) -> RunContext:
        from pulse.diagnose import RunContext

        return RunContext(
            command=self._spec.command,
            cwd=self._spec.cwd,
            tail=excerpt.last_lines(self._log.recent(), 40),
            quiet_s=self._gauges.quiet,
            time_left_s=self._spec.timeout - self._clock() if self._spec.timeout else None,
            attended=self._spec.stdin and os.isatty(0),
            stdin=self._spec.stdin,
            relay_inodes=frozenset(source.inode for source in self._tree.sources),
            services_of=os.getppid() if self._spec.verb[0] == "with" else None,
            again=self._spec.again,
        )
