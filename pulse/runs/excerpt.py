"""The end of a run's output, as plain lines within a size."""

from pulse.platform import system
from pulse_io.lines import last_bytes
from pulse_io.lines import last_lines as _last_lines
from pulse_io.text import end_of, start_of

TAIL_LINES, MOST_TAIL_LINES, TAIL_BYTES = 40, 170, 7000
#: For a pattern that tells whether some lines are worth showing.
TROUBLE_WORDS = "error|fail|fatal|panic|exception|traceback|refused|denied|cannot|unable"

_NARROWEST = 120
CUT = " ... "


def last_lines(data: bytes, count: int) -> list[str]:
    return _last_lines(data, count, system.code_page())


def last_lines_of(path: str, count: int) -> list[str]:
    return last_lines(last_bytes(path, min(count << 12, 1 << 18)), count)


def fit(lines: list[str], budget: int) -> list[str]:
    """Shorten the longest lines, and then drop the oldest, until all fit in `budget` bytes."""
    encoded = [line.encode() for line in lines]
    width = max(budget - 1, _NARROWEST)
    while width > _NARROWEST and sum(min(len(line), width) + 1 for line in encoded) > budget:
        width = max(width * 7 // 8, _NARROWEST)
    kept: list[str] = []
    for line in reversed(encoded):
        budget -= min(len(line), width) + 1
        if budget < 0:
            break
        kept.append(_shortened(line, width))
    return kept[::-1]


def fit_first(lines: list[str], budget: int) -> list[str]:
    """The same for lines of which the first matter most."""
    return fit(lines[::-1], budget)[::-1]


def _shortened(line: bytes, width: int) -> str:
    if len(line) <= width:
        return line.decode()
    text, end = line.decode(), width // 3
    first = len(line[: width - end - len(CUT)].decode(errors="ignore"))
    return start_of(text, first) + CUT + end_of(text, len(line[-end:].decode(errors="ignore")))
