"""Score each line by how well it explains a failure.

A line with a sign of failure is an anchor. Its strength is the sign's weight, lessened if it
lies outside the step that failed, is far from the end, or is one of many alike. An anchor lends
fading strength to the report around it. The end of the output has some on its own account,
since a program that fails in words we do not know usually does so last.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from budget.places import is_library
from budget.reading import LogLine
from budget.signs import WEIGHTS, Kind

# Each of these is the share of strength that is left...
_ELSEWHERE = 0.15  # outside every failed step;
_PASSED = 0.4  # in a test or a stage that passed;
_LATER_STEP = 0.85  # in a step that failed after another had;
_FAR = 0.65  # far above the end of the step,
_FAR_IF_WEAK = 0.4  # or only this for a mere word or phrase, of which long logs are full;
_LATER_SIGN = 0.97  # for each sign before it in one burst, since the first is the likely cause;
_REPEAT = 0.8  # for each earlier line that says the same;
_ONWARD = 0.95  # for each line after an anchor;
_BACK = 0.8  # for each line before it;
_BACK_FROM_ECHO = 0.9  # for each line before one that only says "failed";
_BREAK = 0.9  # across a blank line, or on leaving the anchor's indentation;
_FRAME = 0.8  # for each frame of a stack trace;
_ASIDE = 0.6  # for a warning, a log record, chatter or a frame in somebody else's code;
_HEADING = 0.75  # for the line that an anchor is indented under, and the place that it names;
_END_FADE = 0.95  # for each line above the last,
_ROUTINE_FADE = 0.995  # unless that line has nothing to tell.

_END = 5.0  # The strength of a step's last line,
_END_IF_EXPLAINED = 3.5  # and if the step has a firm sign of its own.
_NEAR_LINES = 80  # Half of what distance can cost is lost this far above the end.
_REACH = 20  # How far above an anchor its report may begin. It may end twice as far below.
_BURST_LINES = 15  # Signs this close together belong to one burst.
_LOOK_BACK = 15  # How many digests' worth of a step's last lines are its ending.
_OFTEN = 30  # This many lines that begin alike are chatter.

FIRM = (Kind.TEST, Kind.DIAGNOSTIC, Kind.EXCEPTION)
_CLOSERS = (Kind.ROUTINE, Kind.ECHO)
SLIGHT = (Kind.WARNING, Kind.LOGGED)
_WEAK = (Kind.COMPLAINT, Kind.FINDING, Kind.MENTION, *SLIGHT)
UNTELLING = (*_CLOSERS, Kind.FRAME)
#: What it adds to the weight of a line that the tool printed it in red.
_RED = {Kind.OTHER: 5.5, Kind.MENTION: 3.0, Kind.FINDING: 2.0, Kind.COMPLAINT: 2.0}
_NUMBERED = re.compile(r"(?::|line )\d")

Shares = Iterator[tuple[int, float]]


def score(
    entries: Sequence[LogLine], steps: Sequence[range], count: int, passed: set[int]
) -> list[float]:
    """How well each line explains the failure, where `count` lines are to be shown."""
    # The line after a step is CI's own word on which command failed.
    inside = {index for step in steps for index in (*step, step.stop)}
    scores = [0.0] * len(entries)
    anchors = sorted(_anchors(entries, steps), key=lambda anchor: -anchor[1])
    for index, strength in anchors[: count * 5]:
        scores[index] = max(scores[index], strength)
        for near, share in _report(entries, index):
            if near in inside or index not in inside:
                scores[near] = max(scores[near], strength * share)
    for order, step in enumerate(steps[:count]):
        for index, strength in _ending(entries, step, count):
            scores[index] = max(scores[index], strength * _LATER_STEP**order)
    for index in set(_chatter(entries, steps[0])):
        scores[index] *= _ASIDE
    for index in passed:
        scores[index] *= _PASSED
    return scores


def _weight(entry: LogLine) -> float:
    weight = WEIGHTS.get(entry.kind, 0)
    return weight + _RED.get(entry.kind, 0) if entry.red else weight


def _chatter(entries: Sequence[LogLine], step: range) -> Iterator[int]:
    """The lines of ordinary work, among which a failure may happen to fall."""
    plain = {
        index: entry.shape[:6]
        for index, entry in enumerate(entries)
        if entry.kind is Kind.OTHER and entry.text[:1].isalpha() and not entry.red
    }
    openings = Counter(plain.values())
    yield from (index for index, opening in plain.items() if openings[opening] >= _OFTEN)
    earlier = {entry.shape for entry in entries[: step.start]}
    for index in range(max(step.start, 1), len(entries) - 1):
        before, entry, after = entries[index - 1 : index + 2]
        # It stands alone among lines of good news, or is the heading of some.
        amid = after.kind is Kind.ROUTINE and (
            before.kind is Kind.ROUTINE or after.indent > entry.indent
        )
        if entry.kind not in FIRM and (amid or entry.shape in earlier):
            yield index


def _anchors(entries: Sequence[LogLine], steps: Sequence[range]) -> Shares:
    standing = {
        index: share * _LATER_STEP ** min(order, 3)
        for order, step in enumerate(steps)
        for index, share in _standing(entries, step)
    }
    alike: dict[tuple[str, bool], list[int]] = {}
    for index, entry in enumerate(entries):
        # Of a stretch in red, only the first line is a sign: the rest is its report.
        goes_on = entry.kind is Kind.OTHER and index and entries[index - 1].red and not entry.gap
        if _weight(entry) and not goes_on:
            # Lines that end alike are one message about different things.
            alike.setdefault((entry.shape[-28:], index in standing), []).append(index)
    for group in alike.values():
        # The first of a kind speaks for them all, so it takes the best standing among them.
        best = max(standing.get(index, _ELSEWHERE) for index in group)
        for repeat, index in enumerate(group[:8]):
            yield index, _weight(entries[index]) * best * _REPEAT**repeat


def _standing(entries: Sequence[LogLine], step: range) -> Shares:
    """What its place in a step leaves of each sign."""

    def nearness(index: int) -> float:
        far = _FAR_IF_WEAK if entries[index].kind in _WEAK and not entries[index].red else _FAR
        return far + (1 - far) * _NEAR_LINES / (_NEAR_LINES + step.stop - index)

    bursts: list[list[int]] = []
    for index in step:
        if entries[index].kind in FIRM:
            if not bursts or index - bursts[-1][-1] > _BURST_LINES:
                bursts.append([])
            bursts[-1].append(index)
        elif _weight(entries[index]):
            yield index, nearness(index)
    for burst in bursts:
        for order, index in enumerate(burst):
            yield index, nearness(burst[-1]) * _LATER_SIGN ** min(order, 8)


def _report(entries: Sequence[LogLine], index: int) -> Shares:
    """The lines around an anchor, each with the share of its strength that they get."""
    anchor = entries[index]
    after = range(index + 1, min(index + _REACH * 2, len(entries)))
    before = range(index - 1, max(index - _REACH, -1), -1)
    if anchor.kind is Kind.ECHO:
        yield from _fading(entries, anchor, after, _BACK)
        yield from _fading(entries, anchor, before, _BACK_FROM_ECHO)
        return
    # Python prints the calls first and the exception last.
    traced = any(entries[near].body.startswith('File "') for near in before[:3])
    yield from _fading(entries, anchor, after, _ONWARD)
    # A verdict with nothing under it has its reasons above.
    closing = anchor.kind is Kind.TEST and (not after or entries[after[0]].kind in _CLOSERS)
    yield from _fading(entries, anchor, before, _ONWARD if traced or closing else _BACK)
    if anchor.kind in FIRM:
        yield from _heading(entries, index)
        yield from _own_frame(entries, before if traced else after)


def _fading(entries: Sequence[LogLine], anchor: LogLine, nearby: range, fade: float) -> Shares:
    share, depth = 1.0, 1.0
    for near in nearby:
        entry = entries[near]
        gap = entries[max(near, near - nearby.step)].gap
        if entry.kind is Kind.ROUTINE or gap > 50:
            return
        if gap or entry.indent < anchor.indent:
            share *= _BREAK
        if entry.kind is Kind.FRAME:
            # A long trace wears itself out, but not the "Caused by" that follows it.
            yield near, share * fade * depth * (_ASIDE if is_library(entry.body) else 1)
            share, depth = share * 0.98, depth * _FRAME
        else:
            share *= fade * (_ASIDE if entry.kind in SLIGHT else 1)
            yield near, share


def _heading(entries: Sequence[LogLine], index: int) -> Shares:
    """The line that this one is indented under: a linter's file name, a test's suite."""
    if not entries[index].indent:
        return
    for near in range(index - 1, max(index - 60, -1), -1):
        if entries[near].indent < entries[index].indent:
            if entries[near].kind is not Kind.ROUTINE:
                yield near, _HEADING
            return


def _own_frame(entries: Sequence[LogLine], nearby: range) -> Shares:
    """The innermost call that is in the project's own code."""
    for near in nearby:
        entry = entries[near]
        if entry.kind in (Kind.ROUTINE, Kind.TEST):
            return
        if entry.kind is Kind.FRAME and _NUMBERED.search(entry.text) and not is_library(entry.body):
            yield near, _HEADING
            return


def _ending(entries: Sequence[LogLine], step: range, reach: int) -> Shares:
    explained = any(entries[index].kind in FIRM for index in step)
    strength = _END_IF_EXPLAINED if explained else _END
    # With nothing worse in sight, a warning may well be what the command failed on.
    slight = (Kind.ROUTINE, Kind.FRAME, *(SLIGHT if explained else ()))
    for index in reversed(step[-reach * _LOOK_BACK :]):
        kind = entries[index].kind
        yield index, strength * (0.3 if kind in slight else _ASIDE if kind is Kind.ECHO else 1)
        # Work that runs side by side goes on for a while after one part of it has failed.
        strength *= _ROUTINE_FADE if kind in UNTELLING else _END_FADE
