"""A tree with each member's state, for programs and for people."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from pulse.base.units import show_count
from pulse.diagnose import wording
from pulse.diagnose.activity import Activity
from pulse.diagnose.context import Cause
from pulse.diagnose.tree import SampleTree, brief, command
from pulse.diagnose.verdict import Verdict
from pulse.platform.evidence.model import ProcessSample
from pulse_io.text import one_line

_DEEPEST_INDENT = 12


class Member(TypedDict):
    pid: int
    parent: int
    command: str
    #: What the diagnosis would be if this were the culprit.
    cause: Cause
    summary: str


def members(verdict: Verdict) -> list[Member]:
    """Parents before their children."""
    findings = {finding.process.pid: finding for finding in verdict.findings}
    return [
        Member(
            pid=process.pid,
            parent=process.parent,
            command=command(process),
            cause=findings[process.pid].reason.cause,
            summary=wording.doing(
                findings[process.pid], verdict.tree, verdict.activity.get(process.pid, Activity())
            ),
        )
        for _, process in _walk(verdict.tree)
    ]


def draw(verdict: Verdict, budget: float) -> list[str]:
    """In `budget` bytes. The culprit and its ancestors are kept first, then the rest by rank."""
    if not verdict.findings:
        return []
    tree, culprit = verdict.tree, verdict.findings[0].process
    lines = {}
    for (depth, process), member in zip(_walk(tree), members(verdict), strict=True):
        margin = ("* " if process.pid == culprit.pid else "  ") + "  " * min(depth, _DEEPEST_INDENT)
        state = one_line(member["summary"].removeprefix("is "), 160)
        lines[process.pid] = f"{margin}{process.pid} {brief(process)}: {state}"
    wanted = [culprit, *tree.ancestors(culprit), *(one.process for one in verdict.findings)]
    kept = set(_within(budget, list(dict.fromkeys(p.pid for p in wanted if p.pid in lines)), lines))
    drawn = [line for pid, line in lines.items() if pid in kept]
    if left_out := len(lines) - len(kept):
        drawn.append(f"  and {show_count(left_out, 'more process')}; --json lists them all")
    return drawn


def _within(budget: float, pids: Sequence[int], lines: dict[int, str]) -> Iterator[int]:
    for pid in pids:
        # Short lines are charged more, which bounds their number as well.
        budget -= max(len(lines[pid].encode(errors="replace")) + 1, 40)
        if budget < 0:
            return
        yield pid


def _walk(tree: SampleTree) -> Iterator[tuple[int, ProcessSample]]:
    waiting = [(0, root) for root in reversed(tree.roots)]
    while waiting:
        depth, process = waiting.pop()
        yield depth, process
        waiting += [(depth + 1, child) for child in reversed(tree.children(process))]
