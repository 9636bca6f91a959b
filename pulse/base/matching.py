"""Search lines with a user's regular expression, without staking a deadline on it.

A search holds the interpreter until it ends, and a pattern such as `(\\w+ ?)+:` can take years.
No thread could keep time meanwhile, so a search that might be slow gets a process of its own.
"""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from pulse.base.installation import DETACHED, own_command

_LONGEST_SEARCH_S = 5
_QUICK_STEPS = 10**8


class TooSlow(Exception):
    pass


class Match(NamedTuple):
    line: str
    groups: Sequence[str | None]


def first_match(pattern: str, lines: list[str], within: float = _LONGEST_SEARCH_S) -> str | None:
    return next((found.line for found in matches(pattern, lines, within)), None)


def matches(pattern: str, lines: list[str], within: float = _LONGEST_SEARCH_S) -> Iterator[Match]:
    """The lines that match, in order. Raises TooSlow."""
    if not lines or surely_quick(pattern, max(map(len, lines))):
        return _search(pattern, lines)
    import subprocess

    try:
        answer = subprocess.run(
            # Detached, so that a supervisor does not take it for one of its job's processes.
            own_command("base.matching", DETACHED),
            input=json.dumps([pattern, lines]).encode(),
            capture_output=True,
            timeout=min(within, _LONGEST_SEARCH_S),
        )
        return starmap(Match, json.loads(answer.stdout.splitlines()[-1]))
    except (subprocess.SubprocessError, IndexError, ValueError):
        raise TooSlow from None


def surely_quick(pattern: str, length: int) -> bool:
    """Each repeat can multiply the steps by the line's length. A repeated group has no bound."""
    if re.search(r"\)\s*[*+{]", pattern):
        return False
    repeats = sum(map(pattern.count, "*+{"))
    return bool(length ** (repeats + 1) * 2 ** pattern.count("?") <= _QUICK_STEPS)


def main() -> None:
    import faulthandler

    # Whoever asked may be gone before it is time to end us. This timer needs no interpreter.
    faulthandler.dump_traceback_later(_LONGEST_SEARCH_S + 1, exit=True)
    print(json.dumps(list(_search(*json.load(sys.stdin)))))


def _search(pattern: str, lines: list[str]) -> Iterator[Match]:
    search = re.compile(pattern).search
    for line in lines:
        # A pattern is written from the screen, where neither of these can be seen.
        as_seen = line.rstrip().replace("\N{NO-BREAK SPACE}", " ")
        if found := search(line) or (as_seen != line and search(as_seen)):
            yield Match(line, found.groups())
