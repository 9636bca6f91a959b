"""L1: the matches of a pattern with the lines around them, or a range of lines."""

import errno
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from budget.limits import DEFAULTS, Limits
from budget.lines import Line, clip, numbered
from budget.source import Source, forwards, opened, size_of

CONTEXT = 5
MOST_LINES = 120
_WIDTH = 500


class SliceLine(NamedTuple):
    number: int
    text: str
    match: bool
    clipped: bool


class Slice(NamedTuple):
    lines: list[SliceLine]
    #: How many lines match, shown or not. None without a pattern.
    matches: int | None
    #: There were too many matches to show any.
    too_many: bool
    #: The first line that was asked for and did not fit, if there is one.
    resume_at: int | None

    def to_text(self) -> list[str]:
        """As grep writes it: a colon after the number of a match, a dash for the lines around."""
        width = len(str(self.lines[-1].number)) if self.lines else 0
        return [
            f"{row.number:>{width}}{':' if row.match or self.matches is None else '-'} {row.text}"
            for row in self.lines
        ]

    def to_json(self) -> dict[str, object]:
        return {
            "lines": [{"number": row.number, "text": row.text} for row in self.lines],
            "matches": self.matches,
            "matched": [row.number for row in self.lines if row.match],
            "clipped": [row.number for row in self.lines if row.clipped],
            "too_many": self.too_many,
            "resume_at": self.resume_at,
        }


def excerpt(
    source: Source,
    match: str | None = None,
    first: int = 1,
    last: int | None = None,
    *,
    limits: Limits = DEFAULTS,
    as_json: bool = False,
) -> Slice:
    """The lines from `first` to `last`, or only those of them near a match of `match`.

    Both ends are included, and a negative one counts from the end of the text. The result is
    as much as fits in one answer, which is less `as_json` than as text.
    """
    with opened(source) as file:
        if first < 0 or (last or 0) < 0:
            after_end = _count_lines(file) + 1
            first += after_end if first < 0 else 0
            last = last + after_end if last is not None and last < 0 else last
        lines = _between(file, first, last)
        if match is None:
            rows, matches = _leading(lines), None
        else:
            rows, matches = _around(lines, re.compile(match))
    if matches is not None and matches > limits.max_matches:
        return Slice([], matches, True, None)

    def showing(count: int) -> Slice:
        return Slice(rows[:count], matches, False, _resume_at(rows, count))

    def rendered(count: int) -> str:
        part = showing(count)
        return json.dumps(part.to_json()) if as_json else "\n".join(part.to_text())

    while True:
        part = showing(limits.most_that_fit(min(len(rows), MOST_LINES), rendered))
        if not matches or not rows or rows[0].match or any(row.match for row in part.lines):
            return part
        del rows[0]  # Long lines before the first match must not crowd it out.


def _resume_at(rows: list[SliceLine], shown: int) -> int | None:
    return rows[shown].number if shown < len(rows) else None


def _count_lines(file: BinaryIO) -> int:
    if size_of(file) is None:
        raise OSError(errno.ESPIPE, "a pipe cannot be counted from its end; save it first")
    total = max((block.line - 1 + block.lines() for block in forwards(file)), default=0)
    file.seek(0)
    return total


def _between(file: BinaryIO, first: int, last: int | None) -> Iterator[Line]:
    """The lines in a range. An enormous one comes in several parts with one number."""
    for block in forwards(file):
        if block.line + block.lines() > first:
            for line in numbered(block):
                if last is not None and line.number > last:
                    return
                if line.number >= first:
                    yield line


def _leading(lines: Iterable[Line]) -> list[SliceLine]:
    rows: list[SliceLine] = []
    for line in lines:
        if not rows or rows[-1].number != line.number:
            rows.append(_row(line))
        if len(rows) > MOST_LINES:
            break
    return rows


def _around(lines: Iterable[Line], pattern: re.Pattern[str]) -> tuple[list[SliceLine], int]:
    """The first matches with their neighbours, and how many lines match in all."""
    rows: dict[int, SliceLine] = {}
    before: deque[Line] = deque(maxlen=CONTEXT)
    matches, latest = 0, -CONTEXT
    for line in lines:
        found = pattern.search(line.text) if line.number != latest else None
        if found:
            matches, latest = matches + 1, line.number
        if len(rows) > MOST_LINES:
            continue
        if found:
            for earlier in before:
                rows.setdefault(earlier.number, _row(earlier))
            rows[line.number] = _row(line, found)
        elif line.number <= latest + CONTEXT:
            rows.setdefault(line.number, _row(line))
        elif not before or before[-1].number != line.number:
            before.append(line)
    return list(rows.values()), matches


def _row(line: Line, found: re.Match[str] | None = None) -> SliceLine:
    text = clip(line.text, _WIDTH, found.start() if found else 0)
    return SliceLine(line.number, text, found is not None, text != line.text)
