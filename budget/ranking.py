"""Choose the lines that explain a failure.

A line with a sign of failure is an anchor. Its strength is the sign's weight, lessened if it
lies outside the step that failed, is far from the end, or is one of many alike. An anchor lends
fading strength to the report around it. The end of the output gets a little on its own account,
since a program that fails in words we do not know usually does so last. The best lines win.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from budget import signs
from budget.lines import Line
from budget.signs import Kind
from budget.steps import failed_steps

_ELSEWHERE = 0.15  # What is left of a sign outside every failed step,
_LATER_STEP = 0.85  # and in a step that failed after another had.
_FAR = 0.55  # What is left of one far above the end of its step,
_NEAR_LINES = 80  # and how many lines above it half of that loss has come.
_CROWD = 0.2  # How much it counts against a line that there are many like it.
_REPEAT = 0.75  # What is left for each earlier line of the same shape.
_RANK = 0.04  # How much less each further anchor lends to its surroundings.
_ONWARD = 0.92  # What is left for each line after an anchor,
_BACK = 0.6  # before it,
_BACK_FROM_ECHO = 0.9  # and before a line that only says "failed".
_BREAK = 0.85  # What is left across a blank line, or on leaving the anchor's indentation.
_FRAME = 0.8  # What is left for each frame of a stack trace,
_FOREIGN = 0.6  # and of one that is in somebody else's code.
_HEADING = 0.75  # What an anchor lends to the line that it is indented under.
_END = 5.0  # The strength of a step's last line,
_END_FADE = 0.96  # and what is left for each line above it.
_FLOOR = 0.12  # Lines weaker than this share of the strongest are not worth their space.

_LIBRARY = re.compile(
    r"node_modules|node:|internal/|site-packages|/lib/python|<frozen|/gems/|/rustc/|/usr/|/go[\d.-]*/src/"
    r"|\b(?:java|jdk|sun|org\.junit|org\.gradle|org\.apache\.maven|System|core|std)(?:\.|::)"
)
_VARYING = re.compile(r"0x[0-9a-f]+|[0-9a-f]{8,}|\d+")


class Entry(NamedTuple):
    """A line that is not noise, with what is known about it."""

    line: Line
    kind: Kind
    #: Where in the text its sign is.
    at: int
    indent: int
    #: Equal for lines that differ only in numbers.
    shape: str
    #: How many lines of the log lie between it and the entry before.
    gap: int


def choose(lines: Iterable[Line], count: int) -> list[Entry]:
    """At most `count` of `lines`, in their own order."""
    entries = list(_entries(lines))
    steps = failed_steps([entry.line.text for entry in entries])
    scores = [0.0] * len(entries)
    anchors = sorted(_anchors(entries, steps), key=lambda anchor: -anchor[1])
    for rank, (index, strength) in enumerate(anchors[: count * 5]):
        scores[index] = max(scores[index], strength)
        for near, share in _report(entries, index, count):
            scores[near] = max(scores[near], strength * share / (1 + _RANK * rank))
    for order, step in enumerate(steps[:count]):
        for index, share in _ending(entries, step, count):
            scores[index] = max(scores[index], _END * share * _LATER_STEP**order)
    return [entries[index] for index in sorted(_best(entries, scores, count))]


def _entries(lines: Iterable[Line]) -> Iterator[Entry]:
    readings: dict[str, signs.Reading] = {}
    previous = 0
    for line in lines:
        for text in _pieces(line.text):
            reading = readings.get(text) or readings.setdefault(text, signs.read(text))
            if reading.kind is not Kind.NOISE:
                shape = _VARYING.sub("0", text[reading.indent : signs.LONGEST])
                gap, previous = abs(line.number - previous - 1), line.number
                yield Entry(Line(line.number, text), *reading, shape, gap)


def _pieces(text: str) -> Iterator[str]:
    """A line itself. Of a very long one, also each stretch that may hold a failure."""
    if text:
        yield text[: signs.LONGEST * 2]
    if len(text) > signs.LONGEST:
        clue = re.compile(r"(?:rror|RROR|ail(?:ed|ure)|FAIL|atal|xception|panic)\b.{0,120}")
        for match in clue.finditer(text, signs.LONGEST - 10):
            start = text.find(" ", match.start() - 80, match.start() - 10) + 1
            yield "..." + text[start or match.start() - 80 : match.start() + signs.LONGEST // 2]


def _anchors(entries: Sequence[Entry], steps: Sequence[range]) -> Iterator[tuple[int, float]]:
    standing = {}
    for order, step in enumerate(steps):
        for index in step:
            nearness = _NEAR_LINES / (_NEAR_LINES + step.stop - index)
            standing[index] = (_FAR + (1 - _FAR) * nearness) * _LATER_STEP ** min(order, 3)
    signed = [index for index, entry in enumerate(entries) if entry.kind in signs.WEIGHTS]
    alike: dict[tuple[str, bool], list[int]] = {}
    for index in signed:
        alike.setdefault((entries[index].shape, index in standing), []).append(index)
    for group in alike.values():
        # The first of a kind speaks for them all, so it takes the best standing among them.
        best = max(standing.get(index, _ELSEWHERE) for index in group)
        crowd = 1 + _CROWD * math.log(max(len(group) / 3, 1))
        for repeat, index in enumerate(group[:8]):
            yield index, signs.WEIGHTS[entries[index].kind] * best * _REPEAT**repeat / crowd


def _report(entries: Sequence[Entry], index: int, reach: int) -> Iterator[tuple[int, float]]:
    """The lines around an anchor, each with the share of its strength that they get."""
    anchor = entries[index]
    after = range(index + 1, min(index + reach * 2, len(entries)))
    before = range(index - 1, max(index - reach, -1), -1)
    if anchor.kind is Kind.ECHO:
        yield from _fading(entries, index, after, _BACK)
        yield from _fading(entries, index, before, _BACK_FROM_ECHO)
        return
    # Python prints the calls first and the exception last.
    traced = any(entries[near].line.text.lstrip().startswith('File "') for near in before[:3])
    yield from _fading(entries, index, after, _ONWARD)
    yield from _fading(entries, index, before, _ONWARD if traced else _BACK)
    for near in range(index - 1, max(index - 60, -1), -1):
        if entries[near].indent < anchor.indent:
            if entries[near].kind is not Kind.ROUTINE:
                yield near, _HEADING
            break


def _fading(
    entries: Sequence[Entry], start: int, nearby: range, fade: float
) -> Iterator[tuple[int, float]]:
    share, frames = 1.0, 1.0
    for near in nearby:
        entry = entries[near]
        gap = entries[max(near, near - nearby.step)].gap
        if entry.kind is Kind.ROUTINE or gap > 50:
            return
        if gap or entry.indent < entries[start].indent:
            share *= _BREAK
        if entry.kind is Kind.FRAME:
            foreign = _FOREIGN if _LIBRARY.search(entry.line.text) else 1.0
            yield near, share * fade * frames * foreign
            frames *= _FRAME ** foreign
            share *= 0.98
        else:
            share *= fade
            yield near, share * (_FOREIGN if entry.kind in (Kind.WARNING, Kind.LOGGED) else 1)


def _ending(entries: Sequence[Entry], step: range, reach: int) -> Iterator[tuple[int, float]]:
    share = 1.0
    for index in reversed(step[-reach * 3 :]):
        slight = entries[index].kind in (Kind.ROUTINE, Kind.FRAME, Kind.WARNING, Kind.LOGGED)
        yield index, share * (0.4 if slight else 1)
        share *= _END_FADE


def _best(entries: Sequence[Entry], scores: Sequence[float], count: int) -> list[int]:
    """The highest scores, with exact repeats left out and near repeats held back."""
    floor = max(scores, default=0) * _FLOOR
    ranked = sorted((i for i, score in enumerate(scores) if score > floor), key=lambda i: -scores[i])
    texts: set[str] = set()
    shapes: Counter[str] = Counter()
    folded = {}
    for index in ranked:
        entry = entries[index]
        if (text := entry.line.text[entry.indent :]) not in texts:
            texts.add(text)
            folded[index] = scores[index] * 0.85 ** max(shapes[entry.shape] - 1, 0)
            shapes[entry.shape] += 1
    return sorted((i for i in folded if folded[i] > floor), key=lambda i: -folded[i])[:count]
