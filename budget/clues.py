"""Find signs of failure in megabytes of log, reading only a few of its lines closely."""

import re
from collections.abc import Iterator
from itertools import islice

from budget.lines import clean
from budget.reading import read
from budget.signs import WEIGHTS, Kind

# A pattern with a fixed beginning is found ten times as quickly, so each gets a pass of its
# own. The rarer and more telling come first: only so many lines of a block are read.
_CLUES = (
    rb": error(?<=[0-9)]: error)",
    rb"panic",
    rb"fa(?:tal|ult\b(?<!default))",
    rb"de(?:nied|fined(?<=undefined))",
    rb"ex(?:ception|ited with)",
    rb"timed out",
    rb"\xe2(?:\x9c[\x95-\x98]|\x97\x8f|\x9d\x8c)",  # The crosses and bullets of test runners.
    rb"err(?:or(?:\x1b\[[0-9;]*m)*(?:[:\[\]]| [a-z]{1,4}[0-9]+:| at )|!)",
    rb"fail(?:ed|ure)?\b",
    rb"error\b",
    rb"no(?:t | such)",
)
# For each block: how often one clue is looked at, and how many lines are read.
_LOOKED_AT, _READ = 200, 30
_REMEMBERED = 50_000
_REACH = 300  # How far back from a clue the start of its line is sought.
_DIGITS = b"0123456789"


class Finder:
    """Remembers what it has met, so that a message repeated a million times is read once."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        #: Clues come so thickly that repeats must be folded, or they would hide the rest.
        self._crowded = False

    def signs_in(self, data: bytes) -> Iterator[tuple[int, float]]:
        """The offset and weight of each new sign in `data`."""
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        if not self._crowded:
            yield from self._weighed(data, data)
        if self._crowded:
            folded = _folded(data)
            self._crowded = len(folded) * 2 < len(data)
            yield from self._weighed(folded, data)

    def _weighed(self, text: bytes, data: bytes) -> Iterator[tuple[int, float]]:
        for start, stop in self._unseen(text.lower()):
            line = text[start:stop]
            weight = WEIGHTS.get(read(clean(line)[0]).kind, 0)
            if weight >= WEIGHTS[Kind.MENTION]:
                yield start if text is data else data.find(line), weight

    def _unseen(self, lower: bytes) -> Iterator[tuple[int, int]]:
        allowed = _READ
        for clue in _CLUES:
            share = max(allowed // 2, 3)
            matches = list(islice(re.finditer(clue + rb"[^\n]{0,100}", lower), _LOOKED_AT))
            self._crowded |= len(matches) == _LOOKED_AT
            for match in matches:
                at, stop = match.span()
                earliest = max(at - _REACH, 0)
                start = lower.rfind(b"\n", earliest, at) + 1 or earliest
                shape = hash(lower[max(start, at - 24) : stop].translate(None, _DIGITS))
                if shape not in self._seen:
                    self._seen.add(shape)
                    yield start, stop
                    allowed, share = allowed - 1, share - 1
                    if not share:
                        break


def _folded(data: bytes) -> bytes:
    """Only the first of the lines that differ in nothing but their numbers."""
    lines, shapes = data.split(b"\n"), data.translate(None, _DIGITS).split(b"\n")
    firsts = dict(zip(reversed(shapes), reversed(lines), strict=True))
    return b"\n".join(reversed(firsts.values()))
