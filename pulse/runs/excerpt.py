"""The end of a run's output, as plain lines within a size."""

from pulse.platform import system
from pulse_io.lines import last_bytes
from pulse_io.lines import last_lines as _last_lines

TAIL_LINES, MOST_TAIL_LINES, TAIL_BYTES = 40, 170, 7000

_NARROWEST = 120
_CUT = " ... "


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
    end = width // 3
    start = width - end - len(_CUT)
    return line[:start].decode(errors="ignore") + _CUT + line[-end:].decode(errors="ignore")
