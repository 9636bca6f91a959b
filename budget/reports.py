"""Find the reports of failures in a log, by their formats."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from budget.formats import FORMATS
from budget.formats.builds import FATAL_WARNING
from budget.formats.model import Extent, Format, Role
from budget.reading import LONGEST, LogLine
from budget.signs import CAUSE, CHAINED, Kind
from budget.verdicts import is_total, test_outputs

_LONGEST_REPORT, _LONGEST_BRIEF = 600, 60
_MOST_OF_A_FORMAT = 1000
_RAISED = re.compile(r"[\w.$\\]*(?:Error|Exception)\b.{0,30}?: ")
_EXCERPT = (Kind.OTHER, Kind.QUOTED, Kind.MISMATCH, Kind.FRAME)
#: The reports that end one of each role. The others are only something that it printed.
_ENDED_BY = {Role.TEST: (Role.TEST, Role.LISTING, Role.WRAPPER), Role.WRAPPER: (Role.WRAPPER,)}


class ToolReport(NamedTuple):
    format: Format
    #: What the heading's groups matched, and where in the log's lines each begins.
    fields: dict[str, str]
    field_lines: dict[str, int]
    heading: range
    body: list[int]
    #: The lines of the target or program whose report holds this one.
    wrapper: Sequence[int] = ()

    @property
    def lines(self) -> list[int]:
        return sorted({*self.heading, *self.body})


def find(entries: Sequence[LogLine], counting: set[int]) -> list[ToolReport]:
    """The reports that begin on a line in `counting`, in order.

    Left out are those inside a test's, and those that only wrap others.
    """
    headings = _headings(entries, counting)
    printed = {index: lines for index, failed, lines in test_outputs(entries) if failed}
    reports: list[ToolReport] = []
    taken: set[int] = set()
    for start, report in sorted(headings.items()):
        if start in taken:
            continue
        above = printed.get(start) or _above(entries, report, headings)
        below = takewhile(counting.__contains__, _below(entries, report, headings))
        report.body.extend([*above, *below])
        if report.format.role is not Role.WRAPPER:
            taken.update(report.lines)
        reports.append(report)
    return _innermost(reports)


def _headings(entries: Sequence[LogLine], counting: set[int]) -> dict[int, ToolReport]:
    # One search of the whole text for each format is far quicker than one for each line.
    bodies = ["\n" + entry.body[:LONGEST] for entry in entries]
    text, starts = "".join(bodies), [0, *accumulate(map(len, bodies))]

    def line_at(offset: int) -> int:
        return bisect_right(starts, offset) - 1

    headings: dict[int, ToolReport] = {}
    for form in FORMATS:
        room = _MOST_OF_A_FORMAT
        for match in _matches(form, text):
            lines = range(line_at(match.start()), line_at(match.end() - 1) + 1)
            kind = entries[lines.start].kind
            harmless = kind is Kind.LOGGED or (form is FATAL_WARNING and kind is Kind.WARNING)
            if lines.start in counting and lines.start not in headings and not harmless:
                fields = {name: value for name, value in match.groupdict().items() if value}
                where = {name: line_at(match.start(name)) for name in fields}
                headings[lines.start] = ToolReport(form, fields, where, lines, [])
                if not (room := room - 1):
                    break
    return headings


def _matches(form: Format, text: str) -> Iterator[re.Match[str]]:
    """The format's headings, in the sections of the log where they count."""

    def pattern(start_of_line: str) -> re.Pattern[str]:
        return re.compile(f"\n(?:{start_of_line})", re.MULTILINE)

    stop = 0
    while opening := pattern(form.after).search(text, stop):
        closing = form.before and pattern(form.before).search(text, opening.end())
        stop = closing.start() if closing else len(text)
        yield from pattern(form.heading).finditer(text, opening.start(), stop)


def _above(
    entries: Sequence[LogLine], report: ToolReport, others: dict[int, ToolReport]
) -> list[int]:
    def belongs(index: int) -> bool:
        previous = index in others and others[index].format is form
        return not previous and bool(re.match(form.above, entries[index].text))

    start, form = report.heading.start, report.format
    earlier = range(start - 1, max(start - _LONGEST_REPORT, -1), -1) if form.above else ()
    return sorted(takewhile(belongs, earlier))


def _below(
    entries: Sequence[LogLine], report: ToolReport, others: dict[int, ToolReport]
) -> Iterator[int]:
    form, heading = report.format, entries[report.heading.start]
    most = {Extent.NONE: 0, Extent.BRIEF: _LONGEST_BRIEF}.get(form.extent, _LONGEST_REPORT)
    lines = range(report.heading.stop, min(report.heading.stop + most, len(entries)))
    ended_by = _ENDED_BY.get(form.role, tuple(Role))
    if form.extent is Extent.SHARED:
        own = (at for at in lines if at not in others or others[at].format is not form)
        lines = range(next(own, lines.stop), lines.stop)
    for index in _trace(entries, lines) if form.extent is Extent.TRACE else lines:
        entry, other = entries[index], others.get(index)
        if form.until:
            over = bool(re.match(form.until, entry.body))
        elif other and other.format.role in ended_by:
            over = not (form.extent is Extent.TRACE and other.format.role is Role.SUSPECT)
        else:
            over = _is_over(form.extent, heading, entry, follows=index == lines.start)
        if over or entry.gap > 50:
            return
        yield index


def _is_over(extent: Extent, heading: LogLine, entry: LogLine, *, follows: bool) -> bool:
    if entry.indent > heading.indent or extent is Extent.TRACE:
        return False
    if extent is Extent.INDENTED:
        return entry.kind is Kind.ROUTINE or is_total(entry) or not entry.body.startswith("#")
    if entry.kind in (Kind.ROUTINE, Kind.ECHO) or is_total(entry):
        # A message may well say "exit status 1" or "2 errors".
        return not (heading.text.endswith(":") and follows) and not _RAISED.match(entry.body)
    if extent is Extent.BRIEF:
        return entry.kind not in _EXCERPT and "note: " not in entry.text
    return False


def _trace(entries: Sequence[LogLine], lines: range) -> range:
    """Down to the last frame or cause that still belongs to the same exception."""
    stop, framed = lines.start, False
    for index in lines:
        entry, before = entries[index], entries[index - 1]
        python = any(each.body.startswith('File "') for each in entries[max(index - 3, 0) : index])
        if entry.kind is Kind.FRAME or re.match(f"{CAUSE}|{CHAINED}|[|] ", entry.body):
            stop, framed = index + 1, True
        elif re.match(CHAINED, before.body) or (python and index == stop and before.indent):
            stop = index + 1
        elif (
            entry.kind is Kind.ROUTINE
            or index - stop > (2 if framed else 8)
            or (framed and entry.kind in (Kind.EXCEPTION, Kind.DIAGNOSTIC, Kind.TEST))
        ):
            break
    return range(lines.start, stop if framed else min(lines.start + 2, lines.stop))


def _innermost(reports: list[ToolReport]) -> list[ToolReport]:
    tests = [report for report in reports if report.format.role is Role.TEST]
    printed = {index for report in tests for index in report.body}
    parents = {
        name[: slash.start()]
        for name in (report.fields.get("name", "") for report in tests)
        for slash in re.finditer("/", name)
    }
    firm = {each.heading.start for each in reports if each.format.role in (Role.TEST, Role.ERROR)}
    kept, wrapper = [], list[int]()
    for report in reports:
        if report.format.role is Role.WRAPPER and not firm.isdisjoint(report.body):
            wrapper = report.lines
        elif report.heading.start not in printed and report.fields.get("name") not in parents:
            kept.append(report._replace(wrapper=wrapper if report.heading.start in wrapper else ()))
    return kept
