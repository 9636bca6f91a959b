"""Tell what kind each line is, by its signs and its setting: words mean less inside a pass."""

import math
import re
import time
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from budget.lines import Line
from budget.signs import CLOCK, CUES, LEVEL, SIGNS, STRICT, Kind

#: Only this much of a line is read at once, which bounds what any pattern can cost.
LONGEST = 400

# What runners put in front of another tool's lines: a clock, BuildKit's step, Compose's service,
# MSBuild's node, CTest's test, a monorepo's task, Maven's and npm's level.
# It is shown, but looked past.
_PREFIX = re.compile(
    r"(?:\d{1,4}:(?: |$))?"
    rf"\s*(?:{CLOCK}(?!{LEVEL})|#\d+ \d+\.\d+ |[A-Za-z][\w.-]*[-_]\d+ +\| |\d+>"
    r"|[@\w/-]+[: ](?:build|test|lint|typecheck): |\[(?:INFO|info)\](?: |$)"
    r"|(?P<level>npm (?:ERR!|error)(?: |$)|\[(?:ERROR|error)\](?: |$)|error (?=[A-Z][a-z])))?\s*"
)
_CUES = re.compile(CUES)
_STARTS = re.compile(
    "|".join(f"(?P<{sign.kind.name}>{'|'.join(sign.starts)})" for sign in SIGNS if sign.starts)
)
_HOLDS = [(sign.kind, re.compile("|".join(sign.holds)) if sign.holds else None) for sign in SIGNS]
_SOME_FAILED = re.compile(r"\b[1-9]\d* (?:fail|error)|FAIL")
_VARYING = re.compile(r"[0-9][0-9a-fx]*(?: [0-9]+)*")
_CLUE = re.compile(r"(?:rror|RROR|ail(?:ed|ure)|FAIL|atal|xception|panic|not found)\b.{0,60}")
_PIECES = 2000  # At most this many stretches of one long line are read.
_ALWAYS_READ = 200  # Lines that are read however late it is.
_CONSOLE = re.compile(r"(?:● )?[Cc]onsole(?:\.(?:log|error|warn|info|debug)\b.*)?$")
_STRICT = re.compile(STRICT)

# What a line becomes when its prefix says that it is an error.
_RAISED = {
    Kind.OTHER: Kind.MENTION,
    Kind.ROUTINE: Kind.MENTION,
    Kind.FINDING: Kind.DIAGNOSTIC,
    Kind.COMPLAINT: Kind.DIAGNOSTIC,
}


class LineSign(NamedTuple):
    kind: Kind
    #: Where in the line the sign is.
    at: int
    #: Where the line's own text begins, after indentation and any prefix.
    indent: int


def read(text: str) -> LineSign:
    prefix = _PREFIX.match(text, 0, LONGEST)
    indent = prefix.end() if prefix else 0
    kind, at = _first_sign(text[indent : indent + LONGEST])
    if prefix and prefix["level"]:
        kind = _RAISED.get(kind, kind)
    return LineSign(kind, indent + at, indent)


def _first_sign(text: str) -> tuple[Kind, int]:
    start = _STARTS.match(text)
    opening = Kind[start.lastgroup] if start and start.lastgroup else Kind.OTHER
    if _CUES.search(text.lower()):
        for kind, holds in _HOLDS:
            if kind is opening:
                break
            match = holds and holds.search(text)
            # "0 errors, 2 failures" is no good news.
            if match and not (kind is Kind.ROUTINE and _SOME_FAILED.search(text)):
                return kind, match.start()
    return opening, 0


class LogLine(NamedTuple):
    """A line that is not noise, with what is known about it."""

    number: int
    text: str
    kind: Kind
    #: Where in the text its sign is.
    at: int
    indent: int
    #: Equal for lines that differ only in numbers.
    shape: str
    #: How many lines of the log lie between it and the entry before.
    gap: int
    red: bool = False

    @property
    def body(self) -> str:
        return self.text[self.indent :]


def interpret(
    lines: Iterable[Line], deadline: float = math.inf, red: Container[int] = ()
) -> list[LogLine]:
    """Any lines that there is no time to read by `deadline` can still be another's context."""
    pieces = [Line(number, text) for number, whole in lines for text in _pieces(whole)]
    entries = list(_entries(pieces, _readings([piece.text for piece in pieces], deadline), red))
    for index, kind in [*_asides(entries), *_fatal_warnings(entries)]:
        entries[index] = entries[index]._replace(kind=kind)
    return entries


def _readings(texts: list[str], deadline: float) -> dict[str, LineSign]:
    readings: dict[str, LineSign] = {}
    # The likeliest come first, in case the time runs out.
    for text in sorted(dict.fromkeys(reversed(texts)), key=lambda text: not _CLUE.search(text)):
        if len(readings) < _ALWAYS_READ or time.monotonic() < deadline:
            readings[text] = read(text)
        else:
            readings[text] = LineSign(Kind.OTHER, 0, len(text) - len(text.lstrip()))
    return readings


def _entries(
    pieces: list[Line], readings: dict[str, LineSign], red: Container[int]
) -> Iterator[LogLine]:
    previous = 0
    for number, text in pieces:
        kind, at, indent = readings[text]
        if kind is not Kind.NOISE:
            shape = _VARYING.sub("0", text[indent:LONGEST])
            gap = abs(number - previous - 1)
            yield LogLine(number, text, kind, at, indent, shape, gap, number in red)
            previous = number


def _pieces(text: str) -> Iterator[str]:
    """A line itself. Of a very long one, also each stretch that may hold a failure."""
    if text:
        yield text[: LONGEST * 2]
    if len(text) > LONGEST:
        clues = list(_CLUE.finditer(text, LONGEST - 10))
        del clues[_PIECES // 2 : -_PIECES // 2]
        for clue in clues:
            start = text.find(" ", clue.start() - 80, clue.start() - 10) + 1 or clue.start() - 80
            stop = clue.start() + LONGEST // 2
            yield "..." + text[start:stop] + "..." * (stop < len(text))


def _asides(entries: list[LogLine]) -> Iterator[tuple[int, Kind]]:
    """What is indented under a warning or a test's `console.error` is only more of the same."""
    opener, kind = None, Kind.OTHER
    for index, entry in enumerate(entries):
        firm = entry.kind in (Kind.TEST, Kind.ROUTINE) or (
            kind is Kind.WARNING and entry.kind in (Kind.DIAGNOSTIC, Kind.EXCEPTION)
        )
        if opener and entry.indent > opener.indent and entry.gap <= 3 and not firm:
            yield index, kind
        elif entry.kind is Kind.WARNING:
            opener, kind = entry, Kind.WARNING
        elif _CONSOLE.match(entry.text, entry.indent):
            opener, kind = entry, Kind.LOGGED
            yield index, kind
        else:
            opener = None


def _fatal_warnings(entries: list[LogLine]) -> Iterator[tuple[int, Kind]]:
    """Where a tool says that it fails on warnings, the warnings just before are the errors."""
    for index, entry in enumerate(entries):
        if entry.kind is Kind.DIAGNOSTIC and _STRICT.search(entry.text):
            for near in range(index - 1, max(index - 30, -1), -1):
                if entries[near].kind is Kind.ROUTINE:
                    break
                if entries[near].kind is Kind.WARNING:
                    yield near, Kind.DIAGNOSTIC
