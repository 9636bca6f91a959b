"""Search lines with a user's regular expression, without staking a deadline on it.

A search holds the interpreter until it ends, and a pattern such as `(\\w+ ?)+:` can take years.
No thread could keep time meanwhile, so a search that might be slow gets a process of its own.
"""

import json
import re
import signal
import sys

from pulse.base.installation import own_command

_LONGEST_SEARCH_S = 5
_QUICK_STEPS = 10**8


class TooSlow(Exception):
    pass


def first_match(pattern: str, lines: list[str], within: float) -> str | None:
    if not lines or surely_quick(pattern, max(map(len, lines))):
        return _search(pattern, lines)
    import subprocess

    try:
        answer = subprocess.run(
            own_command("base.matching"),
            input=json.dumps([pattern, lines]).encode(),
            capture_output=True,
            timeout=min(within, _LONGEST_SEARCH_S),
            check=True,
        )
    except subprocess.SubprocessError:
        raise TooSlow from None
    found: str | None = json.loads(answer.stdout.splitlines()[-1])
    return found


def surely_quick(pattern: str, length: int) -> bool:
    """Each repeat can multiply the steps by the line's length. A repeated group has no bound."""
    if re.search(r"\)\s*[*+{]", pattern):
        return False
    repeats = sum(map(pattern.count, "*+{"))
    return bool(length ** (repeats + 1) * 2 ** pattern.count("?") <= _QUICK_STEPS)


def main() -> None:
    if sys.platform != "win32":  # Whoever asked may be gone before it is time to end us.
        signal.alarm(_LONGEST_SEARCH_S + 1)
    print(json.dumps(_search(*json.load(sys.stdin))))


def _search(pattern: str, lines: list[str]) -> str | None:
    search = re.compile(pattern).search
    for line in lines:
        # A pattern is written from the screen, where neither of these can be seen.
        as_seen = line.rstrip().replace("\N{NO-BREAK SPACE}", " ")
        if search(line) or (as_seen != line and search(as_seen)):
            return line
    return None
