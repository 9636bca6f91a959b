"""Keeps the record of one shell, and looks now and then whether its tree stands still."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from pulse.base import units
from pulse.base.errors import noting_failure
from pulse.base.threads import BackgroundCall
from pulse.base.workspace import Workspace
from pulse.diagnose.context import Diagnosis, RunContext
from pulse.executor import outcome
from pulse.executor.limits import Breach
from pulse.executor.log import Log
from pulse.executor.shell import policy
from pulse.platform import processes
from pulse.platform.model import Process
from pulse.platform.real_shell import RealShell
from pulse.runs import excerpt, shell_store
from pulse.runs.recorder import Recorder
from pulse.runs.result import Result
from pulse.runs.shutdown import Shutdown
from pulse.runs.spec import Spec

T = TypeVar("T")

_EVERY_S = 0.5
#: Of a core, for looking at a healthy tree.
_LOOKING_SHARE = 0.01
_READING_S, _ASKING_S = 2.0, 5.0
_LOG_BYTES = 16 << 20
_AT_A_TERMINAL = b"[pulse: the output went straight to a terminal, and was not kept]\n"


class ShellMonitor:
    def __init__(
        self, shell: RealShell, project: Workspace, spec: Spec, output: bytes, *, agent: bool
    ) -> None:
        """`output` is what has been taken from the shell already."""
        self._shell, self._spec, self._agent = shell, spec, agent
        #: The beginning of the latest silence in which it was read for being finished.
        self._examined = float("-inf")
        self.divert: Callable[[int, bytes], bool] | None = None
        self._store = Workspace(os.path.join(os.devnull, "work"))  # Where every write fails.
        with suppress(OSError):  # With no place for a record, a hang is still explained.
            self._store = shell_store.of(project)
        self._recorder = recorder = Recorder(self._store, spec)
        self._log = Log(recorder.run, _LOG_BYTES, recorder.files.outside)
        self.result = recorder.result
        began = time.time() - (time.monotonic() - shell.began)
        self.result.update(pid=shell.pid, log=self._log.path, started_at=units.utc(began))
        recorder.begin()
        recorder.started(self._members())
        self._log.write(_AT_A_TERMINAL if shell.at_terminal else output)
        self.lines, self._heard = output.count(b"\n"), shell.began

    def watch(self, say: Callable[[Result], None]) -> None:
        """Until the shell has ended. `say` gets at most one result that has no ending."""
        from pulse.diagnose.stuck import StuckDetector

        detector, pause, spoken = StuckDetector(), 0.0, False
        while not self._shell.has_ended(pause):
            self._take_output()
            began = time.process_time()
            look = partial(detector.look, self._pids, self._context(), time.monotonic())
            if (still := self._while_it_runs(look)) is None:
                continue
            cost = 0 if still.dead_s or still.stuck_s else time.process_time() - began
            pause = min(max(_EVERY_S, cost / _LOOKING_SHARE), 4)
            audience = policy.Audience(self._agent, self._can_be_answered(), spoken)
            action = policy.decide(still, self._spec.stuck, audience)
            if not (still.stuck_s or still.serving_s) and self._while_it_runs(self._only_lingers):
                action = "end"
            if not action or self._has_inner_run():
                continue
            if action == "end":
                self._end()
            elif (found := self._while_it_runs(self._diagnose)) and not self._take_output():
                spoken, self.result.diagnosis = True, found
                self._recorder.started(self._members())
                reason = f"nothing has happened for {round(still.dead_s)}s; it is left running"
                say(Result(reason=reason, diagnosis=found, next=found["advice"]))
                self._shell.new_output()  # Where it writes to a file, our words are there too.

    def carry(self, stream: int, chunk: bytes) -> None:
        """Only the log can be spared a runtime's answer: the shell may write straight to a file."""
        self._log.write(chunk)

    def conclude(self) -> None:
        """Complete the result, once the shell has ended."""
        self._shell.finish()
        self._take_output()
        result = self.result
        if not result.ending:
            outcome.exited(result, self._shell.code or 0, kernel_killed_some=False)
            if (self._shell.code or 0) >= 0:  # It went on by itself, whatever it looked like.
                result.diagnosis = None
        result.duration_s = round(time.monotonic() - self._shell.began, 3)
        self._log.restore()
        result.update(log=self._log.path, output_bytes=self._log.total)
        if not self._shell.at_terminal:
            with noting_failure(result.notes, "the output was not summed up"):
                outcome.explain(result, self._spec._replace(pty=True), self._log)
        self._recorder.end()
        with suppress(OSError):
            shell_store.prune(self._store, self._log.total)

    def _end(self) -> None:
        from pulse.diagnose.collect import Inquiry
        from pulse.executor.asking import Asking

        limit = units.show_duration(self._spec.stuck)
        outcome.breached(self.result, Breach("stuck", f"stuck for {limit}"))
        if not self._shell.at_terminal:
            outcome.last_words(self.result, self._log)
        # Only the shell and what is below it. An orphan is a daemon, and is left alone.
        known = [each for each in self._members() if each.pid == self._shell.pid]

        def members() -> list[Process]:
            everyone, identities = self._members(), {each.identity for each in known}
            roots = (each for each in everyone if each.identity in identities)
            known[:] = processes.with_descendants(roots, everyone)
            return [each for each in processes.without_detached(known) if not each.zombie]

        shutdown = Shutdown(members, self._shell.pid)
        shutdown.spare_daemons(self._spec.shared_daemons, only_in_use=False)
        shutdown.note_members()
        asking = Asking(Inquiry(self._pids, self._context()), self, self._listen_during, None)
        grace = self._spec.grace
        with noting_failure(self.result.notes, "it was not asked where it stands"):
            grace = asking.before_ending("stuck", grace, may_end=True)
        shutdown.end("TERM", grace, pytest_first=True, before_kill=asking.before_killing)
        self.result.update(reaped=shutdown.named, reaped_count=shutdown.count)
        self._shell.has_ended(-1)
        self._shell.finish()
        self._take_output()
        with noting_failure(self.result.notes, "it was not diagnosed"):
            found = asking.diagnosis(self._log.recent(), self._recorder.run.dump)
            outcome.diagnosed(self.result, self._spec, found, None)

    def _listen_during(self, call: Callable[[], None], within: float) -> None:
        running, deadline = BackgroundCall(call), time.monotonic() + within
        while not running.done and time.monotonic() < deadline:
            running.value(0.01)
            self._take_output()

    def _diagnose(self) -> Diagnosis:
        from pulse.diagnose.collect import diagnose

        return diagnose(self._pids, self._context(), _READING_S)

    def _only_lingers(self) -> bool:
        """From outside, a timer that repeats for ever looks like a teardown that takes its time.

        So `stuck` is leave to ask a job whose tests are over. Once, since it may print in answer.
        """
        silent_since, stuck = self._heard, self._spec.stuck
        if not stuck or time.monotonic() - silent_since < stuck or silent_since <= self._examined:
            return False
        from pulse.diagnose.collect import Inquiry

        self._examined, inquiry = silent_since, Inquiry(self._pids, self._context())
        inquiry.read(time.monotonic() + _READING_S)
        found = inquiry.verdict().diagnosis
        if found["working"] or not found.get("finished") or self._has_inner_run():
            return False
        self._examined = float("inf")
        inquiry.ask(time.monotonic() + _ASKING_S)
        answers = [subject.answer for subject, _ in inquiry.ours]
        return bool(inquiry.verdict().diagnosis.get("finished")) and policy.never_ends(answers)

    def _while_it_runs(self, call: Callable[[], T]) -> T | None:
        """Reading a process can block, and must not hold up the shell's exit."""
        running = BackgroundCall(call)
        while not running.done:
            if self._shell.has_ended(0.01):
                return None
        if running.error:
            raise running.error
        return running.value(0)

    def _take_output(self) -> bool:
        if output := self._shell.new_output():
            if not ((divert := self.divert) and divert(1, output)):
                self._log.write(output)
            self.lines, self._heard = self.lines + output.count(b"\n"), time.monotonic()
        return bool(output)

    def _members(self) -> list[Process]:
        return processes.descendants(os.getpid())

    def _pids(self) -> list[int]:
        return [each.pid for each in processes.without_detached(self._members()) if not each.zombie]

    def _has_inner_run(self) -> bool:
        """A `pulse run` has the limits that its user chose, and speaks for itself."""
        runs = {processes.environment(pid).get("PULSE_RUN") for pid in self._pids()}
        return bool(runs - {None, os.environ.get("PULSE_RUN")})

    def _can_be_answered(self) -> bool:
        # An agent's idle pipe is nobody, and neither is the terminal that it draws itself on.
        given = self._shell.input
        return given == "terminal" if self._agent else self._shell.has_person or given == "pipe"

    def _context(self) -> RunContext:
        seen = not self._shell.at_terminal
        return RunContext(
            self._spec.command,
            self._spec.cwd,
            tail=excerpt.last_lines(self._log.recent(), 40) if seen else (),
            quiet_s=time.monotonic() - self._heard if seen else None,
            attended=self._can_be_answered(),
            stdin=self._can_be_answered(),
            relay_inodes=frozenset(relay.source.inode for relay in self._shell.relays),
            again=self._spec.again,
        )
