"""Reduce a log of any size to the few stretches worth reading closely.

Both ends are kept whole. Between them, only the surroundings of the strongest signs of
failure are, so memory does not grow with the log.
"""

import heapq
import math
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

from budget.lines import clean
from budget.reading import read
from budget.signs import WEIGHTS, Kind
from budget.source import Block, backwards, forwards, is_plain, size_of

_HEAD_BYTES, _HEAD_LINES = 64 << 10, 500
_TAIL_BYTES, _TAIL_LINES = 1280 << 10, 12_000
_BEFORE, _AFTER = 1500, 2500  # Bytes kept around a sign.
_EXCERPTS = 60
# A pattern with a fixed beginning is found ten times as quickly, so each gets a pass of its
# own. The rarer and more telling come first: only so many lines of a block are read.
_CLUES = (
    rb": error(?<=[0-9)]: error)",
    rb"panic",
    rb"fa(?:tal|ult\b(?<!default))",
    rb"de(?:nied|fined(?<=undefined))",
    rb"ex(?:ception|ited with)",
    rb"timed out",
    rb"\xe2(?:\x9c[\x95-\x98]|\x97\x8f|\x9d\x8c)",  # The crosses and bullets of test runners.
    rb"err(?:or(?:\x1b\[[0-9;]*m)*(?:[:\[\]]| [a-z]{1,4}[0-9]+:| at )|!)",
    rb"fail(?:ed|ure)?\b",
    rb"error\b",
    rb"no(?:t | such)",
)
# For each block: how often one clue is looked at, and how many lines are read.
_LOOKED_AT, _READ = 200, 30
_REMEMBERED = 50_000
_REACH = 300  # How far back from a clue the start of its line is sought.
_DIGITS = b"0123456789"


class Deadlines(NamedTuple):
    """When to give up each part of the work, on the monotonic clock."""

    searching: float = math.inf
    #: Counting lines is far quicker than searching them, and gives the rest their true numbers.
    counting: float = math.inf


class Skimmed(NamedTuple):
    blocks: list[Block]
    #: None if the time ran out before every line had been counted.
    total_lines: int | None
    #: Whether every line was searched.
    complete: bool


def skim(file: BinaryIO, until: Deadlines) -> Skimmed:
    size = size_of(file)
    if until.searching < math.inf and size is not None and size > _TAIL_BYTES:
        start = file.read(_HEAD_BYTES)
        file.seek(0)
        if is_plain(start):
            return _from_the_end(backwards(file, size), _head(Block(0, 1, start)), until)
    return _from_the_start(forwards(file), until)


def _from_the_start(blocks: Iterator[Block], until: Deadlines) -> Skimmed:
    first = next(blocks, Block(0, 1, b""))
    tail, middle, complete = deque([first]), _Excerpts(), True
    for block in blocks:
        tail.append(block)
        while block.end - tail[0].end >= _TAIL_BYTES:
            passed = tail.popleft()
            if complete := time.monotonic() < until.searching:
                middle.search(passed)
        if time.monotonic() >= until.counting:
            break
    reached_end = next(blocks, None) is None
    end = _split_off_tail(tail, middle)
    total = end.line + end.lines() - 1 if reached_end else None
    return Skimmed(_joined([_head(first), *middle.blocks(), end]), total, complete and reached_end)


def _from_the_end(blocks: Iterator[Block], head: Block, until: Deadlines) -> Skimmed:
    tail, middle, complete = [], _Excerpts(), True
    for earliest in blocks:
        tail.append(earliest)
        if tail[0].end - earliest.offset >= _TAIL_BYTES:
            break
    end = _split_off_tail(tail, middle)
    for block in blocks:
        if time.monotonic() >= until.counting:
            later = (each.cut(head.end, each.end) for each in (*middle.blocks(), end))
            return Skimmed([head, *_joined(later)], None, False)
        if complete := time.monotonic() < until.searching:
            middle.search(block)
        earliest = block
    total = -earliest.line
    found = [each._replace(line=each.line + total + 1) for each in (*middle.blocks(), end)]
    return Skimmed(_joined([head, *found]), total, complete)


def _split_off_tail(blocks: Iterable[Block], middle: "_Excerpts") -> Block:
    """The end that is kept whole. What these last blocks hold before it is searched."""
    whole = next(iter(_joined(blocks)), Block(0, 1, b""))
    end = _tail(whole)
    middle.search(whole.cut(0, end.offset))
    return end


def _head(block: Block) -> Block:
    data = block.data[:_HEAD_BYTES]
    rest = data.split(b"\n", _HEAD_LINES)[-1]
    return block.cut(0, len(data) - len(rest) or len(data))


def _tail(block: Block) -> Block:
    start = max(len(block.data) - _TAIL_BYTES, 0)
    earlier, *lines = block.data[start:].rsplit(b"\n", _TAIL_LINES)
    if len(lines) == _TAIL_LINES or ((start or block.offset) and any(lines)):
        start += len(earlier) + 1
    return block.cut(block.offset + start, block.end)


def _joined(blocks: Iterable[Block]) -> list[Block]:
    """The same text in order and once only, with blocks that touch made one."""
    joined: list[Block] = []
    for block in sorted(block for block in blocks if block.data):
        if joined and block.offset <= (last := joined[-1]).end:
            joined[-1] = last._replace(data=last.data + block.data[last.end - block.offset :])
        else:
            joined.append(block)
    return joined


class _Excerpt(NamedTuple):
    weight: float
    #: Among equals, the earliest sign and those nearest the end matter most.
    edge: int
    start: int
    stop: int
    parts: list[Block]


class _Excerpts:
    """The surroundings of the strongest signs in neighbouring blocks, given in either order."""

    def __init__(self) -> None:
        self._first: list[_Excerpt] = []
        self._last: list[_Excerpt] = []
        self._finder = _Finder()
        self._previous = Block(0, 0, b"")

    def search(self, block: Block) -> None:
        for excerpt in (*self._first, *self._last):
            if excerpt.start < block.end and block.offset < excerpt.stop:
                excerpt.parts.append(block.cut(excerpt.start, excerpt.stop))
        for at, weight in self._finder.signs_in(block.data):
            self._keep(weight, block, block.offset + at)
        self._previous = block

    def blocks(self) -> list[Block]:
        parts = (part for excerpt in (*self._first, *self._last) for part in excerpt.parts)
        return [_whole_lines(block) for block in _joined(parts)]

    def _keep(self, weight: float, block: Block, at: int) -> None:
        start, stop = at - _BEFORE, at + _AFTER
        for kept, edge in ((self._first, -at), (self._last, at)):
            if len(kept) < _EXCERPTS // 2 or (weight, edge) > kept[0][:2]:
                near = [b for b in (self._previous, block) if start < b.end and b.offset < stop]
                excerpt = _Excerpt(weight, edge, start, stop, [b.cut(start, stop) for b in near])
                add = heapq.heappush if len(kept) < _EXCERPTS // 2 else heapq.heapreplace
                add(kept, excerpt)


def _whole_lines(block: Block) -> Block:
    """Without the scraps of lines at its edges, unless they are pieces of very long ones."""
    start = block.data.find(b"\n", 0, _BEFORE) + 1
    stop = block.data.rfind(b"\n", -_AFTER) + 1 or len(block.data)
    return block.cut(block.offset + start, block.offset + stop)


class _Finder:
    """Finds signs of failure by their clues. A message repeated a million times is read once."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        #: Clues come so thickly that repeats must be folded, or they would hide the rest.
        self._crowded = False

    def signs_in(self, data: bytes) -> Iterator[tuple[int, float]]:
        """The offset and weight of each new sign in `data`."""
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        if not self._crowded:
            yield from self._weighed(data, data)
        if self._crowded:
            folded = _folded(data)
            self._crowded = len(folded) * 2 < len(data)
            yield from self._weighed(folded, data)

    def _weighed(self, text: bytes, data: bytes) -> Iterator[tuple[int, float]]:
        for start, stop in self._unseen(text.lower()):
            line = text[start:stop]
            weight = WEIGHTS.get(read(clean(line)[0]).kind, 0)
            if weight >= WEIGHTS[Kind.MENTION]:
                yield start if text is data else data.find(line), weight

    def _unseen(self, lower: bytes) -> Iterator[tuple[int, int]]:
        allowed = _READ
        for clue in _CLUES:
            share = max(allowed // 2, 3)
            matches = list(islice(re.finditer(clue + rb"[^\n]{0,100}", lower), _LOOKED_AT))
            self._crowded |= len(matches) == _LOOKED_AT
            for match in matches:
                at, stop = match.span()
                earliest = max(at - _REACH, 0)
                start = lower.rfind(b"\n", earliest, at) + 1 or earliest
                shape = hash(lower[max(start, at - 24) : stop].translate(None, _DIGITS))
                if shape not in self._seen:
                    self._seen.add(shape)
                    yield start, stop
                    allowed, share = allowed - 1, share - 1
                    if not share:
                        break


def _folded(data: bytes) -> bytes:
    """Only the first of the lines that differ in nothing but their numbers."""
    lines, shapes = data.split(b"\n"), data.translate(None, _DIGITS).split(b"\n")
    firsts = dict(zip(reversed(shapes), reversed(lines), strict=True))
    return b"\n".join(reversed(firsts.values()))
