"""Find the failures in a log of no known format. A tool reports each of them in the same way."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from budget import failures
from budget.failures import Failure
from budget.formats.model import Format, Role
from budget.places import locate
from budget.reading import LogLine
from budget.reports import ToolReport
from budget.signs import WEIGHTS, Kind
from budget.verdicts import is_total

_ANY = Format("any other tool", "", "", Role.SUSPECT)
_MOST = 100
_LINES_OF_A_TEST, _LINES_OF_AN_ERROR = 25, 5
_APART = 40  # Errors that are further apart than this are not of one list.
_VERDICT = r"(?:FAIL(?:ED|URE)?\b|[✗✘✕✖\u00d7❌])"
_AROUND_A_NAME = re.compile(
    rf"^\W*(?:{_VERDICT}|\d+\))[\]:\s\"-]*|^[=%*#\s-]+|[\s.:*\[]*{_VERDICT}\W*(?:\(.*\))?$|\"$"
)


def guess(entries: Sequence[LogLine], scores: Sequence[float], best: int) -> list[Failure]:
    """The failure on the strongest line, and on each other line of its form."""
    if WEIGHTS.get(entries[best].kind, 0) < WEIGHTS[Kind.LOGGED]:
        return []
    form = _form(entries[best])
    alike = [at for at, score in enumerate(scores) if score and _form(entries[at]) == form]
    if entries[best].kind is Kind.TEST:
        reports = _tests(entries, alike[:_MOST])
    else:
        reports = _errors(entries, _list_around(entries, alike, best)[:_MOST])
    found: dict[Failure, int] = {}
    for report in reports:
        failure = failures.read(entries, report).failure
        # An error with neither a name nor a place is most often more about the first.
        if not found or failure.name != "error":
            found[failure] = found.get(failure, 0) + 1
    return [failure._replace(count=count) for failure, count in found.items()]


def _form(entry: LogLine) -> tuple[Kind, int, str]:
    sign = entry.text[entry.at :].partition(" ")[0]
    return entry.kind, entry.indent, re.sub(r"\d+", "", sign)


def _tests(entries: Sequence[LogLine], verdicts: list[int]) -> Iterator[ToolReport]:
    def belongs(index: int) -> bool:
        entry = entries[index]
        return index not in verdicts and entry.kind is not Kind.ROUTINE and not is_total(entry)

    first = verdicts[0]
    around = [entry.indent for entry in entries[max(first - 1, 0) : first + 2]]
    # What a test printed is indented, whether its verdict comes before or after it.
    step = -1 if first and around[0] > entries[first].indent >= around[-1] else 1
    named: set[str] = set()
    for at in verdicts:
        name = _AROUND_A_NAME.sub("", entries[at].body) or entries[at].body
        # A summary names them all again, often by the first word alone.
        if name not in named:
            named |= {name, name.partition(" ")[0]}
            near = range(len(entries))[at::step][1:_LINES_OF_A_TEST]
            body = sorted(takewhile(belongs, near))
            yield ToolReport(_ANY, {"name": name}, {"name": at}, range(at, at + 1), body)


def _list_around(entries: Sequence[LogLine], alike: list[int], best: int) -> list[int]:
    """Where each error begins. Lines in a row are one message, unless each has its own place."""
    if entries[best].kind in (Kind.MENTION, Kind.ECHO, Kind.LOGGED):
        return [best]
    starts = [best]
    for before, at in pairwise(at for at in alike if at >= best):
        if at - before > _APART:
            break
        if at - before > 1 or entries[at].gap or locate(entries[at].body):
            starts.append(at)
    return starts


def _errors(entries: Sequence[LogLine], starts: list[int]) -> Iterator[ToolReport]:
    opening = entries[max(starts[0] - _LINES_OF_AN_ERROR, 0) : starts[0]]
    # Some tools give the place first, on a line of its own.
    placed = any(" " not in entry.body and locate(entry.body) for entry in opening)
    for before, at, after in zip([-1, *starts], starts, [*starts[1:], len(entries)], strict=False):
        lines = range(before + 1, at + 1) if placed else range(at, after)
        body = [index for index in lines if abs(index - at) < _LINES_OF_AN_ERROR]
        fields = {"message": entries[at].body}
        yield ToolReport(_ANY, fields, {"message": at}, range(at, at + 1), body)
