"""Reduce a log of any size to the few stretches worth reading closely.

Both ends are kept whole. Between them, only the surroundings of the strongest signs of
failure are, so memory does not grow with the log.
"""

import heapq
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from budget.clues import Finder
from budget.source import Block, backwards, forwards, is_plain, size_of

_HEAD_BYTES, _HEAD_LINES = 64 << 10, 500
_TAIL_BYTES, _TAIL_LINES = 1280 << 10, 12_000
_BEFORE, _AFTER = 1500, 2500  # Bytes kept around a sign.
_EXCERPTS = 60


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
        self._finder = Finder()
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
