"""Read a report as a failure: a name, a message and a place."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from budget.formats.model import Role
from budget.places import is_library, locate
from budget.reading import LogLine
from budget.reports import ToolReport
from budget.signs import CAUSE, CHAINED, WEIGHTS, Kind
from pulse_io.text import one_line

_WIDTH = 300
_MOST_FINDINGS = 500
_WORTHLESS = 14
#: From here on a report only repeats what the test printed.
_CAPTURED = re.compile(r"-+ Captured |Standard (?:Output|Error) Messages:")
_EXCEPTION = re.compile(
    r"(?:[E#] +|=> |.*Uncaught |\| |Exception in thread \".*\" |" + CAUSE + r")?"
    r"(?P<message>(?:[\w.:$\\]*(?:Error|Exception|Failure)(?::| \[| at |$)|panic: ).*)"
)
_VALUE = r"(?i:expected|received|actual|got|want(?:ed)?|but was|left|right)\b[\w ]{0,12}:"
_VALUES = re.compile(
    rf"(?:[E#] +)?(?:[-+](?! *(?i:expected|received|actual)\b)|Which is|{_VALUE})|.* [!=]==? "
)
_CHECK = re.compile(r"(?i)\b(?:expect|should|must|want|got\b|assert|wrong|unexpected|differ)")
_SOURCE = re.compile(r"(?:> *)?\d+ ?[|│]|(?:Message|Stack|Stack Trace|stack backtrace):$")
_GO_LOG = re.compile(r"\S+\.go:\d+: ")
#: A message that means little without the lines after it.
_OPEN_ENDED = re.compile(
    r"(?::|^\|[-+]?|: Failure|` failed| but was|^Problem \d+)$"
    rf"|^# +'|^(?:# +|Error: )?(?:expect\(|Failure/|{_VALUE})"
)
#: What stands around a message and is no part of it.
_MARKS = re.compile(
    r"^(?:\S+\.go:\d+: |\S+:\d+:in .+?': |\S.*: Failure$|\|[-+]?$|Failure/Error: .*|[E#] +|==\d+==)"
    r"|^thread '.*panicked at \S+:$| \[recovered.*\]$"
)


class Failure(NamedTuple):
    """One cause, however many tests or targets it failed."""

    #: The test or the target. Failing that, the place, or `error`.
    name: str
    message: str
    #: As the log spells it, and in the project's own code if the log names any.
    file: str | None
    line: int | None
    count: int = 1  # type: ignore[assignment]  # A tuple's own `count` is of no use here.


class Account(NamedTuple):
    """A failure, and which of the log's lines tell of it."""

    failure: Failure
    report: ToolReport
    name: int
    message: int
    place: int | None
    #: The other lines that are worth showing, the best first.
    details: list[int]


def read(entries: Sequence[LogLine], report: ToolReport) -> Account:
    fields, start = report.fields, report.heading.start
    body = list(takewhile(lambda index: not _CAPTURED.match(entries[index].body), report.body))
    if not fields:
        body.insert(0, start)
    if "message" in fields:
        said, message = report.field_lines["message"], fields["message"]
    else:
        said, message = _message(entries, report, body)
    details = _details(entries, body, said)
    parts = [message]
    wrapped = report.format.role is Role.ERROR and "message" not in fields
    if wrapped or _OPEN_ENDED.search(message):
        more = (entries[index] for index in sorted(details[:3]) if 0 < index - said < 8)
        parts += [entry.body for entry in more if not _is_aside(entry)]
    message = " ".join(_MARKS.sub("", part) for part in parts).strip() or message
    at, file, line = _place(entries, report, body, said)
    name = fields.get("name") or (f"{file}:{line}" if line else file) or "error"
    failure = Failure(one_line(name, _WIDTH), one_line(message, _WIDTH), file, line)
    named = report.field_lines.get("name", said if at is None or not fields else at)
    if "\n" in name:  # Mocha puts each suite on a line of its own, and the test last.
        named = report.heading[-1]
    return Account(failure, report, named, said, at, details)


def _message(entries: Sequence[LogLine], report: ToolReport, body: list[int]) -> tuple[int, str]:
    """The line that says what went wrong. Of a chain of exceptions, that is the root."""
    causes = [index for index in body if re.match(CAUSE, entries[index].body)]
    if causes:
        return causes[-1], re.sub(CAUSE, "", entries[causes[-1]].body, count=1)
    for index in body if report.format.says else ():
        if mark := re.match(report.format.says, entries[index].body):
            rest = entries[index].body[mark.end() :]
            if not rest.startswith('File "'):  # A SyntaxError quotes the source first.
                return index, rest or mark[0]
            break
    for index in body:
        if entries[index].body.endswith("DATA RACE"):
            return index, "DATA RACE"
        if raised := _EXCEPTION.match(entries[index].body):
            return index, raised["message"]
        if _ends_traceback(entries, index):
            return index, entries[index].body
    best = _likeliest(entries, report, [index for index in body if not _is_aside(entries[index])])
    return best, entries[best].body


def _likeliest(entries: Sequence[LogLine], report: ToolReport, lines: list[int]) -> int:
    """Runners put the message first, unless it is mixed in with what the test printed."""
    start = report.heading.start
    if logged := [index for index in lines if _GO_LOG.match(entries[index].body)]:
        return max(reversed(logged), key=lambda index: _weight(entries[index]))
    if report.format.role is Role.WRAPPER or (lines and lines[0] < start):
        lines = sorted(lines, key=lambda index: -_weight(entries[index]))
        return lines[0] if lines and _weight(entries[lines[0]]) else start
    if report.format.role is Role.SUSPECT:
        lines = sorted(lines, key=lambda index: _weight(entries[index]) < WEIGHTS[Kind.COMPLAINT])
    return lines[0] if lines else start


def _ends_traceback(entries: Sequence[LogLine], index: int) -> bool:
    """Python's exceptions can have any name: one is known by coming after the frames."""
    calls = (each for each in entries[max(index - 3, 0) : index] if each.body.startswith('File "'))
    return entries[index].kind is not Kind.FRAME and any(
        call.indent > entries[index].indent for call in calls
    )


def _is_aside(entry: LogLine) -> bool:
    bare_place = " " not in entry.body and locate(entry.body)
    aside = entry.kind in (Kind.FRAME, Kind.ROUTINE) or _SOURCE.match(entry.body) or bare_place
    return bool(
        aside or entry.body == "E" or entry.body.startswith(("#   at ", "# (in ", "# Looks like "))
    )


def _weight(entry: LogLine) -> float:
    """Every line that a Go test logs has a finding's form, so that says nothing here."""
    weight = 0 if entry.kind is Kind.FINDING else WEIGHTS.get(entry.kind, 0)
    return max(weight, WEIGHTS[Kind.MISMATCH] * bool(_CHECK.search(entry.body)))


def _details(entries: Sequence[LogLine], body: list[int], said: int) -> list[int]:
    """The values that differed, then what follows the message, then the rest of the report."""

    def cost(index: int) -> float:
        """In lines: about how far below the message a plain line would be as useful."""
        entry, distance = entries[index], index - said
        if _is_aside(entry):
            return _WORTHLESS - 2 * entry.body.startswith(">")  # The line of source at fault.
        if _EXCEPTION.match(entry.body) or _ends_traceback(entries, index):
            return 6  # Another link of the chain.
        if distance < 0:
            return _WORTHLESS - distance / 10 - _weight(entry)
        if _VALUES.match(entry.body):
            return distance / 4
        return distance * (1 if _weight(entry) >= 6 else 2) - 1

    costs = {index: cost(index) for index in body if index != said}
    return sorted((index for index in costs if costs[index] < _WORTHLESS), key=costs.__getitem__)


def _place(
    entries: Sequence[LogLine], report: ToolReport, body: list[int], said: int
) -> tuple[int | None, str | None, int | None]:
    """The line of the log that names the place, the file, and the line in that."""
    fields, start = report.fields, report.heading.start
    file, line = fields.get("file"), int(fields.get("line", 0)) or None
    if line and not file:
        # A linter names the file once, above its findings.
        above, indent = range(start, max(start - _MOST_FINDINGS, -1), -1), entries[start].indent
        at = next((at for at in above if entries[at].indent < indent), None)
        return at, None if at is None else entries[at].body, line
    if not file or is_library(file):
        for at, place in _own_frames(entries, body, said):
            return at, *place
    return report.field_lines.get("file"), file, line


def _own_frames(
    entries: Sequence[LogLine], body: list[int], said: int
) -> Iterator[tuple[int, tuple[str, int]]]:
    """The places in the project's own code, the nearest to the root cause first."""
    if any(re.search(r'\.py(?:", line |:)\d', entries[index].text) for index in body):
        # Python prints the root of a chain first, and in each link the innermost call last.
        link, order = 0, {}
        for index in body:
            link += bool(re.match(CHAINED, entries[index].body))
            order[index] = (link, -index)
        body = sorted(body, key=order.__getitem__)
    else:
        # Java leaves out the frames that a cause shares with the trace above, innermost first.
        shared = [at for at in body if at < said and re.match(r"at \S+\(", entries[at].body)]
        near = sorted({*body} - {*shared}, key=lambda index: (index < said, abs(index - said)))
        body = [*near, *shared]
    for index in body:
        text = entries[index].body
        if _SOURCE.match(text) or text.startswith("In file included"):
            continue
        if place := locate(text):
            # A compiler's note goes on to name functions, which may well be a library's.
            frame = text.partition(": ")[0] if text.startswith(place[0]) else text
            frame = re.sub(r"^\S+ at (?=\S+$)", "", frame)  # Gradle names the exception first.
            if not is_library(frame, entries[index - 1].body):
                yield index, place
