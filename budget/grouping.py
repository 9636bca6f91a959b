"""Decide which reports to believe, and which of them are one failure."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from budget import failures
from budget.failures import Account
from budget.formats.model import Role
from budget.ranking import FIRM
from budget.reading import LogLine
from budget.reports import ToolReport
from budget.signs import Kind
from budget.verdicts import is_failed_total, is_total

#: More headings than this on one cause, or places with one message, are not each worth a line.
FEW = 8
#: The roles of reports that name no test.
UNNAMED = (Role.ERROR, Role.SUSPECT)
_ALWAYS_READ = 30  # Reports that are read however late it is.
_BELIEVED = 0.7  # The share of the best line's score that a crash or a finding needs.
_LAST_WORDS = 8  # A crash this many lines from the end is what the program died of.

#: The reports of one cause. The first speaks for them all.
Group = list[Account]


def grouped(
    entries: Sequence[LogLine], found: list[ToolReport], scores: list[float], deadline: float
) -> list[Group]:
    read = [
        failures.read(entries, report)
        for order, report in enumerate(_believed(entries, found, scores))
        if order < _ALWAYS_READ or time.monotonic() < deadline
    ]
    # A script that crashes because a command failed adds nothing to what the command said.
    telling = [
        each for each in read if each.report.fields or entries[each.message].kind is not Kind.ECHO
    ]
    accounts = _once_each(entries, telling or read)
    spread = Counter(failure.message for failure in {each.failure for each in accounts})
    groups: dict[str, Group] = defaultdict(list)
    for account in accounts:
        name, message, file, line, _ = account.failure
        widespread = spread[message] > FEW
        if _is_unnamed(account):
            cause = message if widespread else f"{message} {file} {line}"
        elif line or (widespread and account.message != account.name):
            values = [entries[index].body for index in account.details[:2]]
            cause = f"{message} {values} {file} {line}"
        else:
            cause = f"{name} {message}"
        groups[re.sub(r"0x[0-9a-f]{6,}", "", cause)].append(account)
    return list(groups.values())


def _believed(
    entries: Sequence[LogLine], found: list[ToolReport], scores: list[float]
) -> list[ToolReport]:
    """A runner's verdict decides. Past the last one, the rest counts if its lines rank high."""

    def score(report: ToolReport) -> float:
        return max(scores[index] for index in report.lines)

    firm = [report for report in found if report.format.role is not Role.SUSPECT]
    start, top = firm[-1].lines[-1] + 1 if firm else 0, max(scores, default=0)
    later = [report for report in found if report.heading.start >= start]
    strong = {report.format for report in later if score(report) >= top * _BELIEVED}
    findings = [report for report in later if report.format in strong and report.fields]
    crashes = [report for report in later if report.format in strong and not report.fields]
    if crashes:
        after = entries[crashes[-1].lines[-1] + 1 :]
        if len(after) <= _LAST_WORDS and not any(entry.kind in FIRM for entry in after):
            del crashes[:-1]  # It died of this one, so it had survived the others.
            totals = list(filter(is_total, entries[start : crashes[0].heading.start]))
            if len(totals) > 1 and not is_failed_total(totals[-1]):
                return [*crashes, *firm, *findings]  # And the tests too, which passed since.
        elif max(map(score, crashes)) < top:
            crashes.clear()
    return [*firm, *reversed(crashes), *findings]


def _once_each(entries: Sequence[LogLine], accounts: list[Account]) -> list[Account]:
    """Some runners repeat a test's whole report in their summary."""
    kept: dict[object, Account] = {}
    for account in _without_listings(accounts):
        if _is_unnamed(account):
            kept[account.report.heading] = account
        else:
            lines = (entries[index] for index in account.report.body)
            frames = (entry.body for entry in lines if entry.kind is Kind.FRAME)
            kept.setdefault((account.failure, *frames), account)
    return list(kept.values())


def _without_listings(accounts: list[Account]) -> Iterator[Account]:
    """A test that had a report is not counted again where it is only named."""
    reported = {_test(account) for account in accounts if account.report.body}
    listed: dict[str, list[Account]] = defaultdict(list)
    for account in accounts:
        if (
            account.report.format.role is Role.LISTING
            and "<message>" in account.report.format.heading
        ):
            listed[_test(account)].append(account)
    for account in accounts:
        if account.report.body and listed[_test(account)]:
            # Such a listing has the name and the message in one line, and pytest's the file too.
            listing = listed[_test(account)].pop(0)
            name = max(listing.failure.name, account.failure.name, key=len)
            yield account._replace(failure=account.failure._replace(name=name), name=listing.name)
        elif account.report.body or _test(account) not in reported or _is_unnamed(account):
            yield account


def _is_unnamed(account: Account) -> bool:
    return account.report.format.role in UNNAMED


def _test(account: Account) -> str:
    """Its class and its own name, without the file or the package."""
    name = re.sub(r"^(\w+)\(([\w.]+)\)$", r"\2.\1", account.failure.name)
    return re.sub(r"^\S+\.py::|^(?:[a-z]\w*\.)+(?=[A-Z])", "", name).replace("::", ".")
