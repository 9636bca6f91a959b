"""Tell what kind of line this is, by the signs that it shows."""

import re
from typing import NamedTuple

from budget.signs import CLOCK, CUES, LEVEL, SIGNS, Kind

#: Only this much of a line is read at once, which bounds what any pattern can cost.
LONGEST = 400

# What runners put in front of another tool's lines: a clock, BuildKit's step, Compose's service,
# MSBuild's node, a monorepo's task, Maven's and npm's level. It is shown, but looked past.
_PREFIX = re.compile(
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

# What a line becomes when its prefix says that it is an error.
_RAISED = {
    Kind.OTHER: Kind.MENTION,
    Kind.ROUTINE: Kind.MENTION,
    Kind.FINDING: Kind.DIAGNOSTIC,
    Kind.COMPLAINT: Kind.DIAGNOSTIC,
}


class Reading(NamedTuple):
    kind: Kind
    #: Where in the line the sign is.
    at: int
    #: Where the line's own text begins, after indentation and any prefix.
    indent: int


def read(text: str) -> Reading:
    prefix = _PREFIX.match(text, 0, LONGEST)
    indent = prefix.end() if prefix else 0
    kind, at = _first_sign(text[indent : indent + LONGEST])
    if prefix and prefix["level"]:
        kind = _RAISED.get(kind, kind)
    return Reading(kind, indent + at, indent)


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
