"""Watch a live tree, and say for how long it has stood still and how sure that is.

`prospects` judges one look. A wait counts only while no thread runs, and no process comes or
goes, between one look and the next.
"""

from collections.abc import Callable
from typing import NamedTuple

from pulse.diagnose import printed
from pulse.diagnose.activity import Sample
from pulse.diagnose.causes import SERVE_FOREVER_POLL_S, Reason, is_serve_forever
from pulse.diagnose.context import RunContext
from pulse.diagnose.prospects import Prospect, prospect
from pulse.diagnose.tools import without_instruments
from pulse.diagnose.tree import SampleTree
from pulse.diagnose.verdict import Verdict, decide
from pulse.diagnose.watchdogs import without_watchdogs
from pulse.platform.evidence import reader
from pulse.platform.evidence.model import ProcessSample, Thread

#: What a wait gets before it counts as dead, if only someone outside could end it.
BENEFIT_OF_DOUBT_S = 60.0
#: What a runtime's own threads may use between two looks, as a share of a processor.
_IDLE_SHARE = 0.05
_CPU_RESOLUTION_S = 0.02
_LONGEST_FRAME_S = 0.3
_SERVES = (Reason.LISTENING, Reason.SERVING, Reason.WATCHING)


class Standstill(NamedTuple):
    """For how many seconds, without a break, each has been so. 0.0 if it is not."""

    #: Nothing has run, and nothing is due that pulse can see. Enough to speak, not to end.
    dead_s: float = 0.0
    #: In a wait that time cannot cure.
    stuck_s: float = 0.0
    #: An idle server or file watcher.
    serving_s: float = 0.0
    #: Waiting for input, whether or not anyone is there to give it.
    asking_s: float = 0.0
    #: Who is waiting, and for what.
    summary: str = ""


class StuckDetector:
    def __init__(self) -> None:
        self._last: Sample | None = None
        #: When each state that still holds began.
        self._since: dict[object, float] = {}

    def look(self, members: Callable[[], list[int]], context: RunContext, now: float) -> Standstill:
        try:
            pids = without_instruments(members)
            # A glance is enough to find hope. Only a tree that showed none is read in full.
            if "dead" in self._since:
                found = reader.sample(pids, thorough="serving" not in self._since)
            else:
                found = reader.sample(reader.representatives(pids))
            return self.advance(SampleTree(found), context, now)
        except Exception:  # No evidence is no reason to end a run.
            self._last, self._since = None, {}
            return Standstill()

    def advance(self, tree: SampleTree, context: RunContext, now: float) -> Standstill:
        sample = Sample(now, without_watchdogs(tree, context))
        last, self._last = self._last, sample
        verdict = _decide(last, sample, context)
        outlook, found = prospect(sample.tree, context), verdict.diagnosis
        culprit = verdict.findings[0] if verdict.findings else None
        if not (last and stood_still(last.tree, sample.tree, now - last.at)):
            for state in ("dead", "doubted", "proven"):
                self._since.pop(state, None)
        serves = culprit is not None and culprit.reason in _SERVES
        hidden = (found["pid"], printed.without_spinner(context.last_line))
        states = {
            "dead": outlook < Prospect.HOPEFUL,
            "doubted": outlook <= Prospect.DOUBTFUL,
            "proven": outlook is Prospect.DEAD,
            "serving": serves and not (found["finished"] or found["working"]),
            "asking": found["cause"] == "input",
            hidden: bool(culprit and _is_left_asking(culprit.process, sample.tree, context)),
        }
        self._since = {state: self._since.get(state, now) for state, so in states.items() if so}
        dead_s, doubted_s, proven_s, serving_s, asking_s, hidden_s = (
            now - self._since.get(state, now) for state in states
        )
        quiet_s = float("inf") if context.quiet_s is None else context.quiet_s
        if not (culprit and culprit.reason is Reason.PROMPT):  # Above a prompt, a spinner may turn.
            dead_s, doubted_s, proven_s = (min(s, quiet_s) for s in (dead_s, doubted_s, proven_s))
        # Only the time through which a spinner has turned, saying nothing new, counts here.
        hidden_s = max(hidden_s - quiet_s, 0)
        # Its own second thread may be doing the work, beside a "Press Enter to stop".
        if culprit and any(map(_is_between_frames, culprit.process.workers)):
            hidden_s = hidden_s if hidden_s >= BENEFIT_OF_DOUBT_S else 0
        stuck_s = max(proven_s, hidden_s, doubted_s if doubted_s >= BENEFIT_OF_DOUBT_S else 0)
        # One timeout of half a second is a timeout. Only when it repeats is it a server's loop.
        loops = any(is_serve_forever(thread) for process in tree for thread in process.workers)
        if loops and stuck_s <= SERVE_FOREVER_POLL_S * 1.5:
            stuck_s = 0.0
        return Standstill(max(dead_s, hidden_s), stuck_s, serving_s, asking_s, found["summary"])


def _decide(last: Sample | None, sample: Sample, context: RunContext) -> Verdict:
    if last and context.quiet_s is not None:  # A verdict takes its context to be the first look's.
        context = context._replace(quiet_s=max(context.quiet_s - (sample.at - last.at), 0))
    return decide([last, sample] if last else [sample], context)


def _is_left_asking(asker: ProcessSample, tree: SampleTree, context: RunContext) -> bool:
    """It does nothing but wait for a line that nobody will type, and no alarm will end that."""
    # Its main thread may ask while another only turns the spinner.
    askers = [t for t in asker.workers if t.id == asker.pid or not _is_between_frames(t)]
    modes = {target.mode for thread in askers for target in thread.targets}
    blocked = all(t.state == "blocked" and t.timed is False for t in askers)
    hope = context.attended or any(process.alarmed for process in tree)
    return blocked and bool(modes) and modes <= {"line", "secret"} and not hope


def _is_between_frames(thread: Thread) -> bool:
    pause = thread.timeout_s if thread.due_s is None else thread.due_s
    return not thread.targets and pause is not None and pause <= _LONGEST_FRAME_S


def stood_still(before: SampleTree, after: SampleTree, elapsed: float) -> bool:
    if before.by_pid.keys() != after.by_pid.keys():
        return False
    return all(_unmoved(before.by_pid[process.pid], process, elapsed) for process in after)


def _unmoved(before: ProcessSample, after: ProcessSample, elapsed: float) -> bool:
    if before.started != after.started:
        return False
    if after.cpu_s - before.cpu_s > _CPU_RESOLUTION_S + elapsed * _IDLE_SHARE:
        return False
    if after.spins:
        return True
    switches = {thread.id: thread.switches for thread in before.workers}
    if switches.keys() != {thread.id for thread in after.workers}:
        return False
    # A thread that ticks is allowed its ticks. Any more, or any I/O, and it has served someone.
    ticks = int(elapsed / SERVE_FOREVER_POLL_S) + 1 if before.io_bytes == after.io_bytes else 0
    return all(
        thread.switches - switches[thread.id] <= (ticks if thread.ticking or thread.timed else 0)
        for thread in after.workers
    )
