"""Choose a digest's lines from the log's failures. The ranking fills whatever room is left."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from budget import picking, ranking, reports, verdicts
from budget.failures import Account, Failure
from budget.formats.model import Role
from budget.grouping import FEW, UNNAMED, Group, grouped
from budget.guessing import guess
from budget.reading import LogLine
from budget.reports import ToolReport
from budget.signs import Kind

_LINES_EACH = 7  # The most that one failure gets before the ranking has its turn.
_SAMPLES = 3
_HEAD_START = 4  # The lines that the first failure gets before any other is explained.
_STRANGERS = 4  # Among this many of the best lines, an error in no report is shown all the same.


class Selection(NamedTuple):
    #: The most needed first.
    lines: list[int]
    #: The line that says the most.
    best: int | None
    failures: list[Failure]


def choose(entries: list[LogLine], count: int, deadline: float = math.inf) -> Selection:
    """At most `count` lines, and the failures that they tell of."""
    steps = verdicts.failed_steps([entry.text for entry in entries])
    found, excused = _reports(entries, steps)
    scores = ranking.score(entries, steps, count, excused)
    groups = grouped(entries, found, scores, deadline)
    roles = {group[0].report.format.role for group in groups}
    # Where no tool has said for certain what failed, spare room goes to more of its surroundings.
    around = [*steps, verdicts.lead_up(entries, steps[0])] if roles <= {Role.SUSPECT} else []
    scores = picking.pruned(entries, scores, {at for lines in around for at in lines} - excused)
    for index in _needless(entries, groups, tested=Role.TEST in roles):
        scores[index] = 0
    ranked = picking.best(entries, scores, count, picking.last_words(entries, steps[0], excused))
    if not groups:
        best = next(iter(ranked), None)
        return Selection(ranked, best, [] if best is None else guess(entries, scores, best))
    # A text is shown a second time only for another failure.
    chosen: dict[tuple[str, int], int] = {}
    for index, owner in _in_order(entries, groups, ranked, count):
        chosen.setdefault((entries[index].body, owner), index)
    shown = {text for text, _ in chosen}
    rest = (index for index in ranked if entries[index].body not in shown)
    lines = list(dict.fromkeys([*chosen.values(), *rest]))[:count]
    summed = [group[0].failure._replace(count=len(group)) for group in groups]
    return Selection(lines, groups[0][0].message, summed)


def _needless(entries: Sequence[LogLine], groups: list[Group], *, tested: bool) -> Iterator[int]:
    """The further reports of each cause, and what was logged while tests ran."""
    for repeat in (account for group in groups for account in group[1:]):
        yield from (*repeat.report.lines, *repeat.report.wrapper, repeat.name)
    if tested:
        own = {index for group in groups for index in group[0].report.lines}
        logged = (index for index, entry in enumerate(entries) if entry.kind is Kind.LOGGED)
        yield from (index for index in logged if index not in own)


def _reports(entries: list[LogLine], steps: list[range]) -> tuple[list[ToolReport], set[int]]:
    """The reports that may have failed the run, and the lines that did not.

    What passed is marked so in `entries`.
    """
    passed = set(verdicts.excused(entries))
    _relabel(entries, passed, Kind.ROUTINE)
    advisory = verdicts.last_pass(entries, passed)
    found, advice = [], set[int]()
    for report in reports.find(entries, {index for step in steps for index in step} - passed):
        if report.heading.start < advisory and report.format.role in UNNAMED:
            advice.update(report.lines)
        else:
            found.append(report)
    if any(report.format.role is Role.TEST for report in found):
        # Only now is it known how this runner marks a failure, and so that these are none.
        told = {index for report in found for index in report.lines}
        survived = set(verdicts.survived(entries)) - told
        _relabel(entries, survived, Kind.ROUTINE)
        passed |= survived
    return found, passed | advice


def _relabel(entries: list[LogLine], lines: Iterable[int], kind: Kind) -> None:
    for index in lines:
        entries[index] = entries[index]._replace(kind=kind)


def _in_order(
    entries: Sequence[LogLine], groups: list[Group], ranked: list[int], count: int
) -> Iterator[tuple[int, int]]:
    """The names, the totals, then the details in turns. Each line comes with its failure's."""
    first, named = groups[0][0], _to_name(groups, count)
    yield from ((account.name, 0) for account in named)
    after = range(len(entries) - 1, first.report.heading.start, -1)
    totals = (index for index in after if verdicts.is_failed_total(entries[index]))
    yield from ((index, 0) for index in islice(totals, 1))
    yield from ((index, first.name) for index in _telling(first)[:_HEAD_START])
    told = {index for group in groups for account in group for index in account.report.lines}
    strangers = [at for at in ranked if at not in told and entries[at].kind is not Kind.ECHO]
    for index in ranked[:_STRANGERS]:
        if index in strangers and entries[index].kind in ranking.FIRM:
            yield index, 0
    turns = [(group[0].name, _telling(group[0])) for group in groups[: len(named)]]
    for turn in range(_LINES_EACH):
        if turn == _HEAD_START:
            # The reports may not be the whole story, which matters more than their small print.
            yield from ((index, 0) for index in strangers[:_STRANGERS])
        yield from ((lines[turn], owner) for owner, lines in turns if turn < len(lines))
    # A few more of the tests or places that one cause affects show how far it reaches.
    yield from ((account.name, 0) for group in groups for account in group[1:_SAMPLES])


def _to_name(groups: list[Group], count: int) -> list[Account]:
    everyone = [each for group in groups for each in (group if len(group) <= FEW else group[:1])]
    if len(everyone) + _HEAD_START <= count:
        return everyone
    causes = [group[0] for group in groups]
    if len(causes) < count:
        return causes
    # Not all can be named, so each file gets a turn, and room is left to explain the first.
    firsts = {each.failure.file: each.name for each in reversed(causes)}
    causes.sort(key=lambda each: firsts[each.failure.file] != each.name)
    return causes[: max(count * 3 // 5, 1)]


def _telling(account: Account) -> list[int]:
    lines = (account.message, *account.details[:2], account.place, *account.details[2:])
    return [index for index in lines if index is not None and index != account.name]
