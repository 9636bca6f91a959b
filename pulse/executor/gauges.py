"""The measurements of a run that take time or can block, each kept fresh by its own thread.

The supervisor only reads the latest values. A measurement that fails is unknown, and unknown
never ends a run.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from pulse.base import units
from pulse.base.threads import BackgroundCall
from pulse.executor.limits import Reading
from pulse.platform import processes
from pulse.platform.model import Event, Inbox, Process, Tree
from pulse.runs.recorder import Recorder
from pulse.runs.records import INNER_OUTPUT, STOP_WANTED, WHY_WANTED
from pulse.runs.spec import Spec
from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.diagnose import RunContext
    from pulse.diagnose.notice import DeadNotice
    from pulse.executor.buffering import HeldOutput
    from pulse.executor.fail_on import FailOn
    from pulse.executor.relay import Relay
    from pulse.runs.in_reach import InReach
    from pulse.runs.result import Result

_QUICK_S = 0.25
#: For a last word with what can block, once the command has ended.
_LAST_LOOK_S = 0.5


def load(spec: Spec) -> None:
    """Load what these limits need now, since the command may delete pulse's own files."""
    needs = {
        "datetime": spec.idle or spec.stuck or spec.stall,
        "pulse.base.shapes": spec.stall,
        "pulse.diagnose.stuck": spec.stuck,
        "pulse.executor.fail_on": spec.fail_on,
        "pulse.executor.buffering": spec.idle or spec.stall or spec.fail_on,
        "pulse.executor.nesting": _is_nested(spec),
        "pulse.probes.liveness": spec.live_port or spec.live_url,
        "pulse.tracking.pause": spec.idle or spec.stuck or spec.stall,
        "pulse.tracking.stall": spec.stall,
    }
    for module in filter(needs.get, needs):
        __import__(module)
    if spec.max_memory:
        units.show_size(spec.max_memory)  # Its library loads in parts, as they are used.


def _is_nested(spec: Spec) -> bool:
    return "PULSE_RUN" in os.environ and spec.service is None


class Gauges:
    def __init__(
        self,
        recorder: Recorder,
        tree: Tree,
        relay: Relay,
        inbox: Inbox,
        clock: Callable[[], float],
        context: Callable[[], RunContext],
        fail_on: FailOn | None = None,
    ) -> None:
        self.peak_memory_bytes = 0
        self.notes: list[str] = []
        self._recorder, self._tree, self._inbox, self._clock = recorder, tree, inbox, clock
        self._context, self._relay = context, relay
        self._held: HeldOutput | None = None
        self._in_reach: InReach | None = None
        self._dead_notice: DeadNotice | None = None
        #: Why the tree looks dead, until the supervisor has passed that on.
        self.looks_dead: str | None = None
        self._spec = spec = recorder.spec
        self._values: dict[str, float] = {}
        self._paused_at = self._inner_printed_at = float("-inf")
        self._resident, self._fair_share = 0, 1.0
        self._recorded: set[int] = set()
        self._stopped = threading.Event()
        # A limit on memory is worth a larger share of a core than a mere record of it.
        every, share = (0.1, 0.05) if spec.max_memory else (1.0, 0.003)
        self._keep("memory_bytes", self._tree_meter, every, share)
        self._outer = None
        if _is_nested(spec):
            from pulse.executor.nesting import OuterRun

            self._outer = outer = OuterRun(recorder.run, spec, self._since_unseen_output)
            self._keep("progress for the outer run", lambda: outer.tell, _QUICK_S)
        if spec.idle or spec.stuck or spec.stall:
            self._keep("pause", lambda: self.look_for_pause, _QUICK_S)
        if spec.stuck:
            self._keep("stuck", self._stuck_meter, min(max(spec.stuck / 20, _QUICK_S), 2))
        if spec.stall:
            self._keep("stalled", self._stall_meter, min(max(spec.stall / 20, 0.1), 1))
        self._fail_on = fail_on
        if fail_on:
            self._keep("matched", lambda: fail_on.search, 0.1, share=1)
        if spec.live_port or spec.live_url:
            self._keep("failed_probes", self._liveness_meter, spec.live_every)

    @property
    def quiet(self) -> float:
        """Seconds since the job printed anything, even if only into a buffer of its own."""
        return min(self._relay.quiet, self._since_unseen_output())

    def _since_unseen_output(self) -> float:
        """Seconds since the job printed something that our own reader has not been given."""
        held_at = self._held.printed_at if self._held else float("-inf")
        since_held = self._clock() - max(held_at, self._inner_printed_at)
        return since_held if self._spec.passthrough else min(since_held, self._relay.quiet)

    def reading(self) -> Reading:
        now, value = self._clock(), self._values.get
        return Reading(
            elapsed=now,
            quiet=self.quiet,
            stuck=value("stuck", 0),
            stalled=value("stalled", 0),
            unpaused=now - self._paused_at,
            memory_bytes=int(value("memory_bytes", 0)),
            failed_probes=int(value("failed_probes", 0)),
            matched=self._fail_on.line if self._fail_on else None,
        )

    def look_for_pause(self) -> float:
        run = self._recorder.run
        declared = os.path.isfile(run.file("pause")) and os.path.getsize(run.file("pause"))
        if declared or os.path.isdir(run.file("waits")):
            from pulse.tracking import pause

            if pause.in_force(run, self._spec):
                self._paused_at = self._clock()
        return 0

    def pids(self) -> list[int]:
        return [member.pid for member in self._tree.members() if not member.zombie]

    def stop(self) -> None:
        self._stopped.set()

    def explain_buffers(self, result: Result, *, silent: bool) -> None:
        if held := self._held:
            explaining = BackgroundCall(lambda: held.explain(result, self._spec, silent=silent))
            explaining.value(_LAST_LOOK_S)

    def advise_on_buffers(self, result: Result) -> None:
        if self._held:
            self._held.advise(result)

    def finish(self) -> None:
        if self._in_reach:
            self._in_reach.finish()
        if self._outer:
            BackgroundCall(self._outer.finish).value(_LAST_LOOK_S * 4)

    def _keep(
        self, name: str, meter: Callable[[], Callable[[], float]], every: float, share: float = 0.1
    ) -> None:
        """Measure every so often, or more rarely if that would use over `share` of a core."""

        def keep() -> None:
            measure, wait = None, min(every, 0.1)
            while not self._stopped.wait(wait):
                try:
                    measure = measure or meter()
                    began = time.thread_time()
                    value = measure()
                    wait = max(min(wait * 2, every), (time.thread_time() - began) / share)
                except Exception as error:
                    value, wait = 0, max(every, 1)
                    if not self.notes:
                        self.notes.append(f"could not measure {name}: {error!r}")
                self._values[name] = value
                if value:
                    self._inbox.put(Event("wake"))

        threading.Thread(target=keep, daemon=True).start()

    def _tree_meter(self) -> Callable[[], float]:
        """Any run that lasts a moment gets here, and a shorter one is spared these threads."""
        spec = self._spec
        limit = min(filter(None, (spec.idle, spec.stall, spec.timeout)), default=0)
        with suppress(RuntimeError):  # The job may have used up every process id.
            self._keep("requests", lambda: self._answer_requests, _QUICK_S * 2)
            if spec.service is None:
                self._keep("signs of life", lambda: self._look_for_life, 1, 0.1)
            if (limit or spec.fail_on) and (not spec.pty or spec.terminal == "taken"):
                every = min(max(limit / 10, 0.1), 1) if limit else 1
                self._keep("buffered output", lambda: self._look_at_buffers, every, 0.03)
        with suppress(ImportError):  # Or deleted our files.
            from pulse.runs.in_reach import InReach

            self._in_reach = InReach(self._recorder, self._relay.log.recent)
        return self._sample_tree

    def _answer_requests(self) -> float:
        run = self._recorder.run
        with suppress(OSError):
            os.unlink(run.file(INNER_OUTPUT))
            self._inner_printed_at = self._clock()
        if os.path.exists(run.file(STOP_WANTED)):
            self._inbox.put(Event("interrupt", signal.SIGTERM))
        elif os.path.exists(run.file(WHY_WANTED)):
            from pulse.runs import requests

            requests.answer_why(run, self.pids, self._context())
        return 0

    def _look_for_life(self) -> float:
        if self.quiet < 1:
            return 0
        with suppress(Exception):  # Nobody asked for this, so its failure is no news.
            from pulse.diagnose.notice import DeadNotice

            self._dead_notice = self._dead_notice or DeadNotice(self.pids, self._context)
            if why := self._dead_notice.due(self._clock(), self.quiet):
                self.look_for_pause()
                self.looks_dead = why if self._clock() - self._paused_at > self.quiet else None
        return bool(self.looks_dead)

    def _look_at_buffers(self) -> float:
        if self._relay.quiet > _QUICK_S:
            with suppress(ImportError):  # For a limit that depends on it, it is loaded already.
                from pulse.executor.buffering import HeldOutput

                self._held = self._held or HeldOutput(self._tree, self._clock)
                if (changed := self._held.look()) and self._fail_on:
                    self._fail_on.search_buffers(changed)
        return 0

    def _sample_tree(self) -> float:
        members = [member for member in self._tree.members() if not member.zombie]
        if not (pids := {member.pid for member in members}) <= self._recorded:
            self._recorded = pids
            self._recorder.update(members)
        if self._in_reach:
            self._in_reach.keep(members)
        used = self._memory(members)
        self.peak_memory_bytes = max(self.peak_memory_bytes, used)
        return used if self._spec.max_memory else 0

    def _memory(self, members: list[Process]) -> int:
        resident = sum(member.memory_bytes for member in members)
        # Resident sizes count a shared page once for each sharer, which would condemn a healthy
        # pool of forked workers. The fair figure is slow, so it is taken only when it matters.
        over_limit = 0 < self._spec.max_memory < resident
        if len(members) > 1 and (over_limit or resident > self._resident * 1.05):
            self._fair_share = sum(map(processes.fair_memory, members)) / max(resident, 1)
            self._resident = resident
        return resident if len(members) == 1 else int(resident * min(self._fair_share, 1))

    def _stuck_meter(self) -> Callable[[], float]:
        from pulse.diagnose.stuck import StuckDetector

        detector = StuckDetector()
        return lambda: detector.look(self.pids, self._context(), self._clock()).stuck_s

    def _stall_meter(self) -> Callable[[], float]:
        from pulse.tracking.stall import StallMeter

        meter = StallMeter(self._recorder.run, self._spec)
        return lambda: meter.stalled_for(self._clock())

    def _liveness_meter(self) -> Callable[[], float]:
        from pulse.probes.liveness import Liveness

        return Liveness(self._spec, self._clock).failures_in_a_row
