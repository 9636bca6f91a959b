"""Pick lines by their scores: the best, without repeats, and with room for the last words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from budget.ranking import SLIGHT, UNTELLING
from budget.reading import LogLine
from budget.signs import Kind

# Each of these is the share of its score that is left to a line...
_ALIKE = 0.85  # for each near repeat of it that is shown already;
_ECHOED = 0.6  # for each line shown already that, like it, only says "failed";
_HEADINGS = 0.85  # for each failed test that is named already, beyond the first few.

_OPENING = 30  # Lines that begin alike for so many characters are near repeats.
_NAMED = 8  # This many failed tests are named at full strength.
_FLOOR = 0.2  # Lines weaker than this share of the strongest are not worth their space,
_SPARE = 0.1  # or this share, if there is room to spare and they are part of what failed.
_FOR_THE_END = 0.2  # The share of a digest that is kept for the last words,
_LAST_LINES = 60  # which are looked for this far above the end.


def pruned(entries: Sequence[LogLine], scores: Sequence[float], spare: set[int]) -> list[float]:
    """With 0 for each line that is not worth its space. Those in `spare` need less to stay."""
    top = max(scores, default=0)
    lenient = {index for index in spare if entries[index].kind not in (Kind.ROUTINE, *SLIGHT)}
    floors = (top * (_SPARE if index in lenient else _FLOOR) for index in range(len(scores)))
    return [score if score > floor else 0 for score, floor in zip(scores, floors, strict=True)]


def last_words(entries: Sequence[LogLine], step: range, passed: set[int]) -> Iterator[int]:
    """The last lines of a step that tell anything, the last first."""
    ending = takewhile(lambda index: index not in passed, reversed(step[-_LAST_LINES:]))
    return (index for index in ending if entries[index].kind not in (*UNTELLING, *SLIGHT))


def best(
    entries: Sequence[LogLine], scores: Sequence[float], count: int, ending: Iterable[int]
) -> list[int]:
    """The highest scores. As every sign may be a false one, some room is kept for the `ending`."""
    folded = _folded(entries, scores)
    ranked = sorted(folded, key=lambda index: -folded[index])
    last = list(islice(filter(folded.__contains__, ending), int(count * _FOR_THE_END)))
    return list(dict.fromkeys([*ranked[: count - len(last)], *last, *ranked]))[:count]


def _folded(entries: Sequence[LogLine], scores: Sequence[float]) -> dict[int, float]:
    """The scores, with exact repeats left out and near repeats held back."""
    worthy = (index for index, score in enumerate(scores) if score)
    shown: set[str] = set()
    shapes: Counter[str] = Counter()
    folded, numbers, echoes, headings = {}, set(), 0, 0
    for index in sorted(worthy, key=lambda index: -scores[index]):
        entry = entries[index]
        # An enormous line comes in parts, of which only the best is shown.
        if entry.body not in shown and entry.number not in numbers:
            numbers.add(entry.number)
            folded[index] = scores[index] * _ALIKE ** max(shapes[entry.shape[:_OPENING]] - 1, 0)
            if entry.kind is Kind.TEST:
                # Many headings may have one cause, which must not be crowded out by them.
                folded[index] *= _HEADINGS ** max(headings - _NAMED, 0)
                headings += 1
            elif entry.kind is Kind.ECHO:
                folded[index] *= _ECHOED**echoes
                echoes += 1
            shown.add(entry.body)
            shapes[entry.shape[:_OPENING]] += 1
    # Spare room is no reason to say the same again.
    floor = max(scores, default=0) * _FLOOR
    return {index: score for index, score in folded.items() if score >= min(floor, scores[index])}
