"""Decide which reports are the log's failures, and which of their lines to show first."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from budget import failures, ranking, reports, verdicts
from budget.failures import Account, Failure
from budget.formats import Format, Role
from budget.reading import LogLine
from budget.reports import Report
from budget.signs import WEIGHTS, Kind

_MOST_READ = 1000  # Reports beyond these are not read, so that the time stays bounded.
#: More headings than this on one cause, or places with one message, are not each worth a line.
_FEW = 8
#: The share of the strongest line's score that a crash or a finding needs to be believed.
_BELIEVED = 0.7
_DETAILS = 6
_OTHERS = 4
_LAST_WORDS = 8
_EVIDENCE = (Kind.DIAGNOSTIC, Kind.EXCEPTION, Kind.MISMATCH, Kind.COMPLAINT, Kind.FRAME)
_UNNAMED = (Role.ERROR, Role.SUSPECT)
_ANY = Format("any other tool", "", "", Role.SUSPECT)

#: The reports of one cause. The first speaks for them all.
Group = list[Account]


class Outline(NamedTuple):
    lines: list[int]
    #: The line that says the most.
    best: int | None
    failures: list[Failure]


def _grouped(entries: Sequence[LogLine], found: list[Report], scores: list[float]) -> list[Group]:
    accounts = _once_each(
        entries, [failures.read(entries, each) for each in _believed(entries, found, scores)]
    )
    spread = Counter(message for _, message, *_ in {each.failure for each in accounts})
    groups: dict[object, Group] = {}
    for account in accounts:
        name, message, file, line, _ = account.failure
        values = [entries[index].body for index in account.details[:2]]
        if account.report.format.role in _UNNAMED:
            cause = message if spread[message] > _FEW else f"{message} {file} {line}"
        else:
            placed = line or (spread[message] > _FEW and account.message != account.name)
            cause = f"{message} {values} {file} {line}" if placed else name
        groups.setdefault(re.sub(r"0x[0-9a-f]{6,}", "", cause), []).append(account)
    return list(groups.values())


def _guess(entries: Sequence[LogLine], best: int) -> Failure | None:
    """The failure in a log of no known format, from its strongest line."""
    entry = entries[best]
    if WEIGHTS.get(entry.kind, 0) < WEIGHTS[Kind.LOGGED]:
        return None
    near = range(best, min(best + (12 if entry.kind is Kind.TEST else 4), len(entries)))
    if entry.kind is Kind.TEST:
        field, body = "name", [index for index in near[1:] if entries[index].kind in _EVIDENCE]
    else:
        field, body = "message", list(near)
    report = Report(_ANY, {field: entry.body}, {field: best}, near[:1], body)
    return failures.read(entries, report).failure


def _believed(entries: Sequence[LogLine], found: list[Report], scores: list[float]) -> list[Report]:
    """A runner's verdict decides. Past the last one, the rest counts if its lines rank high."""
    firm = [report for report in found if report.format.role is not Role.SUSPECT]
    start = firm[-1].lines[-1] + 1 if firm else 0
    top = max(scores, default=0)
    ranks = [
        (each, max(scores[at] for at in each.lines))
        for each in found
        if each.heading.start >= start
    ]
    strong = {report.format for report, score in ranks if score >= top * _BELIEVED}
    findings = [each for each, _ in ranks if each.format in strong and each.fields]
    crashes = [(each, score) for each, score in ranks if each.format in strong and not each.fields]
    if crashes:
        after = range(crashes[-1][0].lines[-1] + 1, len(entries))
        if len(after) <= _LAST_WORDS and not any(entries[at].kind in ranking.FIRM for at in after):
            del crashes[:-1]  # It died of this one, so it had survived the others.
        elif all(score < top for _, score in crashes):
            crashes.clear()
    return [*firm, *(report for report, _ in reversed(crashes)), *findings][:_MOST_READ]


def _once_each(entries: Sequence[LogLine], accounts: list[Account]) -> list[Account]:
    """Runners name a test again in their summary, and some repeat its whole report there."""
    listed = {
        _test(each): each for each in reversed(accounts) if each.report.format.role is Role.LISTING
    }
    reported = {_test(each) for each in accounts if each.report.body}
    kept: dict[object, Account] = {}
    for account in accounts:
        if account.report.format.role in _UNNAMED:
            kept[account.report.heading] = account
        elif account.report.body or _test(account) not in reported:
            whole = account
            if (listing := listed.get(_test(account))) and "::" in listing.failure.name:
                # The listing has the test's whole name, and often its message too.
                failure = account.failure._replace(name=listing.failure.name)
                whole = account._replace(failure=failure, name=listing.name)
            frames = (entries[at] for at in account.report.body if entries[at].kind is Kind.FRAME)
            kept.setdefault((whole.failure, *(frame.body for frame in frames)), whole)
    return list(kept.values())


def _test(account: Account) -> str:
    return re.sub(r"^\S+\.py::", "", account.failure.name).replace("::", ".")


def choose(entries: list[LogLine], count: int) -> Outline:
    """At most `count` lines, the most needed first, and the failures that they tell of."""
    passed = set(verdicts.excused(entries))
    _relabel(entries, passed, Kind.ROUTINE)
    steps = verdicts.failed_steps([entry.text for entry in entries])
    inside = {index for step in steps for index in step}
    advisory = verdicts.last_pass(entries, passed)
    found = [
        report
        for report in reports.find(entries, passed)
        if report.heading.start in inside
        and (report.heading.start >= advisory or report.format.role not in _UNNAMED)
    ]
    if any(report.format.role is Role.TEST for report in found):
        # Only here is it known how this runner marks a failure, and so that these are none.
        _relabel(entries, list(verdicts.survived(entries)), Kind.LOGGED)
    scores = ranking.score(entries, steps, count)
    groups = _grouped(entries, found, scores)
    for account in (account for group in groups for account in group[1:]):
        for index in {*account.report.lines, account.name}:
            scores[index] = 0
    ranked = ranking.best(entries, scores, count)
    if not groups:
        guessed = _guess(entries, ranked[0]) if ranked else None
        return Outline(ranked, ranked[0] if ranked else None, [guessed] if guessed else [])
    told = {index for group in groups for account in group for index in account.report.lines}
    # A tool of no known format may have failed too, or instead.
    others = [
        index
        for index in ranked[:_OTHERS]
        if index not in told and entries[index].kind in ranking.FIRM
    ]
    chosen: dict[tuple[str, int], int] = {}
    for line, owner in _in_order(entries, groups, others, count):
        if line is not None:
            chosen.setdefault((entries[line].body, owner), line)
    shown = {text for text, _ in chosen}
    rest = (index for index in ranked if entries[index].body not in shown)
    summed = [group[0].failure._replace(count=len(group)) for group in groups]
    return Outline(
        [*dict.fromkeys([*chosen.values(), *rest])][:count], groups[0][0].message, summed
    )


def _relabel(entries: list[LogLine], lines: Iterable[int], kind: Kind) -> None:
    for index in lines:
        entries[index] = entries[index]._replace(kind=kind)


def _in_order(
    entries: Sequence[LogLine], groups: list[Group], others: list[int], count: int
) -> Iterator[tuple[int | None, int]]:
    """Each line with its failure's, so that a text is repeated only for another failure."""
    first = groups[0][0]
    named = [each for group in groups for each in group[: 1 if len(group) > _FEW else _FEW]]
    if len(named) >= count - 3:
        named = [group[0] for group in groups]
    if len(named) >= count:  # Not all can be named, so the first had better be explained.
        named = _one_for_each_file_first(named)[: max(count * 3 // 5, 1)]
    yield from ((each.name, 0) for each in named)
    yield from ((each.message, each.name) for each in named if each.message == each.name)
    totals = range(len(entries) - 1, first.report.heading.start, -1)
    yield next((index for index in totals if verdicts.is_failed_total(entries[index])), None), 0
    yield from ((index, first.name) for index in _telling(first)[:4])
    yield from ((index, 0) for index in others)
    leaders = [_telling(group[0]) for group in groups[: len(named)]]
    for depth in range(_DETAILS + 2):
        for group, lines in zip(groups, leaders, strict=False):
            yield from ((index, group[0].name) for index in lines[depth : depth + 1])


def _one_for_each_file_first(accounts: list[Account]) -> list[Account]:
    firsts = {each.failure.file: each.name for each in reversed(accounts)}
    return sorted(accounts, key=lambda each: firsts[each.failure.file] != each.name)


def _telling(account: Account) -> list[int]:
    lines = (account.message, *account.details[:2], account.place, *account.details[2:])
    return [index for index in lines if index is not None and index != account.name]
