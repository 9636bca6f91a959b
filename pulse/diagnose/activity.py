"""What a few samples, taken a moment apart, say about work being done."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample, State

#: The share of one processor above which a process is computing. Polling stays well below it.
_BUSY_SHARE = 0.25
#: Polling a file moves some bytes too.
_BUSY_BYTES_PER_S = 512 * 1024


class Sample(NamedTuple):
    at: float
    tree: SampleTree


class Activity(NamedTuple):
    #: Processor time used, as a share of the time that passed.
    share: float = 0
    bytes_per_s: float = 0
    #: It wanted a processor at every look, whether or not a crowded machine gave it one.
    runnable: bool = False
    #: It had other children at every look.
    churning: bool = False
    #: Data is passing on a connection that it waits on.
    receiving: bool = False

    @property
    def computing(self) -> bool:
        return self.runnable or self.share >= _BUSY_SHARE

    @property
    def busy(self) -> bool:
        return self.computing or self.churning or self.bytes_per_s >= _BUSY_BYTES_PER_S


def measure(samples: Sequence[Sample]) -> dict[int, Activity]:
    """The activity of each process in the last sample. One sample alone shows none."""
    elapsed = samples[-1].at - samples[0].at
    if elapsed <= 0:
        return {}
    found = {}
    polling = {p.pid for sample in samples for p in sample.tree if _is_pausing(p, sample.tree)}
    for process in samples[-1].tree:
        looks = _looks(samples, process)
        throughout = len(looks) == len(samples)
        # The probe in `until probe; do sleep 1; done` may be costly, but it is not the point.
        if process.pid in polling or (process.parent in polling and not throughout):
            continue
        broods = [{child.pid for child in sample.tree.children(process)} for sample in samples]
        # One that is missing from the first sample has done all its work since.
        before = looks[0] if process.pid in samples[0].tree.by_pid else ProcessSample(process.pid)
        found[process.pid] = Activity(
            share=max(process.cpu_s - before.cpu_s, 0) / elapsed,
            bytes_per_s=max(process.io_bytes - before.io_bytes, 0) / elapsed,
            runnable=throughout and all(map(_is_running, looks)),
            churning=len(samples) > 2 and all(new - old for old, new in pairwise(broods)),
        )
    return found


def at_rest(samples: Sequence[Sample]) -> SampleTree:
    """The tree as it mostly is. A loop that wakes for an instant must not hide its wait."""
    resting = (sample.tree for sample in reversed(samples) if _is_settled(sample.tree))
    if tree := next(resting, None):
        return tree
    return SampleTree(
        next(filter(_is_waiting, reversed(_looks(samples, process))), process)
        for process in samples[-1].tree
    )


def _is_settled(tree: SampleTree) -> bool:
    """False while anything runs, or a parent has yet to notice that its last child has ended."""
    bereft = (p for p in tree if _states(p) == {"child"} and not tree.children(p))
    return bool(tree) and all(map(_is_waiting, tree)) and not any(bereft)


def _looks(samples: Sequence[Sample], process: ProcessSample) -> list[ProcessSample]:
    seen = (sample.tree.by_pid.get(process.pid) for sample in samples)
    return [look for look in seen if look and look.started == process.started]


def _is_pausing(process: ProcessSample, tree: SampleTree) -> bool:
    """Whether it does nothing but wait for children that do nothing but sleep."""
    theirs = {state for child in tree.children(process) for state in _states(child)}
    return theirs == {"sleeping"} and _states(process) == {"child"}


def _is_running(process: ProcessSample) -> bool:
    return "running" in _states(process)


def _is_waiting(process: ProcessSample) -> bool:
    return not _states(process) & {"running", "disk"}


def _states(process: ProcessSample) -> set[State]:
    return {thread.state for thread in process.workers}
