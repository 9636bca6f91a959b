"""Reduce a log of any size to the few stretches worth reading closely.

Both ends are kept whole. Between them, only the surroundings of the strongest signs of
failure are, so memory does not grow with the log.
"""

import heapq
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from budget import signs
from budget.lines import clean
from budget.source import Block, backwards, forwards, is_plain, size_of

_HEAD_BYTES, _HEAD_LINES = 64 << 10, 500
_TAIL_BYTES, _TAIL_LINES = 1280 << 10, 12_000
_BEFORE, _AFTER = 1500, 2500  # Bytes kept around a sign.
_EXCERPTS = 60
_WEIGHED_PER_BLOCK = 60
_REMEMBERED = 50_000

# Searching for a fixed word is ten times as quick as for any of several, so each gets a pass
# of its own. The rarer and more telling come first: a block has only so many lines weighed.
_CLUES = (
    rb"panic",
    rb"fatal",
    rb"undefined",
    rb"exception",
    rb"not (?:ok|found)",
    rb"such file",
    rb"fault\b(?<!default)",
    rb"\xe2(?:\x9c[\x95-\x98]|\x97\x8f|\x9d\x8c)",  # Crosses and bullets of test runners.
    rb"xited with",
    rb"err(?:or(?:\x1b\[[;m]*)*(?:[:\[\]]| [a-z]{1,4}:| at )|!)",
    rb"fail(?:ed|ure)?\b",
    rb"error\b",
)
_LOWER = bytes(range(256)).lower()
_DIGITS = b"0123456789"


class Skimmed(NamedTuple):
    blocks: list[Block]
    #: None if the time ran out before every line had been seen.
    total_lines: int | None


def skim(file: BinaryIO, deadline: float | None) -> Skimmed:
    size = size_of(file)
    if deadline is not None and size is not None and size > _TAIL_BYTES:
        start = file.read(_HEAD_BYTES)
        file.seek(0)
        if is_plain(start):
            return _from_the_end(file, size, Block(0, 1, start), deadline)
    return _from_the_start(file, deadline)


def _from_the_start(file: BinaryIO, deadline: float | None) -> Skimmed:
    head: list[Block] = []
    tail: deque[Block] = deque()
    middle, complete = _Excerpts(), True
    for block in forwards(file):
        if _is_past(deadline) and tail:
            complete = False
            break
        head = head or [_head(block)]
        tail.append(block)
        while block.end - tail[0].end >= _TAIL_BYTES:
            middle.search(tail.popleft())
    if not tail:
        return Skimmed([], 0)
    last = _joined(tail)[0]
    end = _tail(last)
    middle.search(last.cut(0, end.offset))
    total = end.line + end.lines() - 1
    return Skimmed(_joined([*head, *middle.blocks(), end]), total if complete else None)


def _from_the_end(file: BinaryIO, size: int, start: Block, deadline: float) -> Skimmed:
    blocks, tail, middle = backwards(file, size), [], _Excerpts()
    for block in blocks:
        tail.append(block)
        if size - block.offset >= _TAIL_BYTES:
            break
    first = _joined(tail)[0]
    end = _tail(first)
    middle.search(first.cut(0, end.offset))
    for block in blocks:
        if _is_past(deadline):
            head = _head(start).cut(0, first.offset)
            later = [each.cut(head.end, size) for each in middle.blocks()]
            return Skimmed([head, *_joined([*later, end])], None)
        middle.search(first := block)
    total = -first.line
    found = [each._replace(line=each.line + total + 1) for each in (*middle.blocks(), end)]
    return Skimmed(_joined([_head(start), *found]), total)


def _is_past(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() >= deadline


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
        self._seen: set[int] = set()
        self._previous = Block(0, 0, b"")

    def search(self, block: Block) -> None:
        for excerpt in (*self._first, *self._last):
            if excerpt.start < block.end and block.offset < excerpt.stop:
                excerpt.parts.append(block.cut(excerpt.start, excerpt.stop))
        for at, text in self._unseen(block.data):
            if (weight := signs.weigh(text)) >= signs.WEIGHTS[signs.Kind.MENTION]:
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

    def _unseen(self, data: bytes) -> Iterator[tuple[int, str]]:
        """The lines with a clue that are unlike any met before, and where each clue is."""
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        lower, allowed = data.translate(_LOWER), _WEIGHED_PER_BLOCK
        for clue in _CLUES:
            share = max(allowed // 2, 5)
            for match in re.finditer(clue + rb"[^\n]{0,80}", lower):
                at = match.start()
                start = lower.rfind(b"\n", max(at - 300, 0), at) + 1 or max(at - 300, 0)
                shape = hash(lower[max(start, at - 24) : match.end()].translate(None, _DIGITS))
                if shape not in self._seen:
                    self._seen.add(shape)
                    yield at, clean(data[start : match.end()])[0]
                    allowed, share = allowed - 1, share - 1
                    if not share:
                        break


def _whole_lines(block: Block) -> Block:
    """Without the scraps of lines at its edges, unless they are pieces of very long ones."""
    start = block.data.find(b"\n", 0, _BEFORE) + 1
    stop = block.data.rfind(b"\n", -_AFTER) + 1 or len(block.data)
    return block.cut(block.offset + start, block.offset + stop)
