"""L0: the few lines of a log that say what failed and where."""

import json
import math
import time
from typing import NamedTuple

from budget import selection
from budget.failures import Failure
from budget.limits import DEFAULTS, Limits
from budget.lines import Line, clip, fair_width, in_red, numbered, unwrapped
from budget.reading import LogLine, interpret
from budget.skim import Deadlines, skim
from budget.source import Source, opened

_BYTES_PER_LINE = 190
_WIDEST = 500
_MOST_FAILURES = 20
# The shares of a time allowance by which searching, counting, reading and grouping must be over.
_SCHEDULE = (0.45, 0.58, 0.7, 0.9)


class Digest(NamedTuple):
    lines: list[Line]
    #: How many lines the log has. None if the time ran out before all were counted.
    total_lines: int | None
    #: False if the time ran out before all of the log was searched.
    complete: bool
    #: The one of `lines` that says most.
    best: Line | None = None
    #: Each distinct failure, the likeliest cause first. There are at most 20.
    failures: tuple[Failure, ...] = ()
    limits: Limits = DEFAULTS

    def to_text(self) -> list[str]:
        width = max((len(str(line.number)) for line in self.lines), default=0)
        return [f"{number:>{width}}: {text}" for number, text in self.lines]

    def to_json(self) -> dict[str, object]:
        """With as many of the failures as fit in the room that the lines leave."""

        def showing(count: int) -> dict[str, object]:
            return {
                "lines": [line._asdict() for line in self.lines],
                "failures": [failure._asdict() for failure in self.failures[:count]],
                "total_lines": self.total_lines,
                "complete": self.complete,
            }

        fit = self.limits.most_that_fit(len(self.failures), lambda n: json.dumps(showing(n)))
        return showing(fit)


def digest(
    source: Source, lines: int = 20, within: float | None = None, *, limits: Limits = DEFAULTS
) -> Digest:
    """Pick at most `lines` lines that explain the failure in a log, in their own order.

    `within` is a time allowance in seconds. Both ends of the log are read first, then as much
    of the rest as there is time for. Raises OSError if the log cannot be read.
    """
    allowance = math.inf if within is None else within
    searching, counting, reading, grouping = (
        time.monotonic() + share * allowance for share in _SCHEDULE
    )
    with opened(source) as file:
        blocks, total, complete = skim(file, Deadlines(searching, counting))
    red = {number for block in blocks for number in in_red(block)}
    printed = [line for block in blocks for line in numbered(block)]
    entries = interpret(map(unwrapped, printed), reading, red)
    found = selection.choose(entries, min(lines, limits.echo_lines - 1), grouping)
    wrapped = {line.number: line.text for line in printed if unwrapped(line) is not line}
    chosen = [_verbatim(entries[index], wrapped) for index in found.lines]
    width = min(fair_width([each.text for each in chosen], lines * _BYTES_PER_LINE), _WIDEST)
    best = [Line(each.number, clip(each.text, width, each.at)) for each in chosen]

    cause = found.lines.index(found.best) if found.best in found.lines else 0

    def showing(count: int) -> Digest:
        # Lines counted from the end come after those counted from the start.
        ordered = sorted(best[:count], key=lambda line: (line.number < 0, line.number))
        most = best[cause if cause < count else 0] if ordered else None
        return Digest(ordered, total, complete, most, (), limits)

    fit = limits.most_that_fit(len(best), lambda n: json.dumps(showing(n).to_json()))
    return showing(fit)._replace(failures=tuple(found.failures[:_MOST_FAILURES]))


def _verbatim(entry: LogLine, wrapped: dict[int, str]) -> LogLine:
    text = wrapped.get(entry.number)
    return entry._replace(text=text, at=text.find('"Output"')) if text else entry
