"""Tell a thread that merely ticks from one that another is waiting for, by reading its code."""

import re
from itertools import takewhile

from pulse.diagnose import sources
from pulse.diagnose.answers import Frame, Stack

_NAMES = r"(?i)timeout|watchdog|heartbeat|monitor|keep.?alive"
#: Where a function begins: by its keyword, as a closure, or at the margin as in C.
_FUNCTION = (
    r"\s*((async )?def|(go )?func|(pub )?(async )?fn)\b"
    r"|.*(-> ?\{|\|\| (loop )?\{|\brun\(\) ?\{)|\w.*\(.*\) ?\{"
)
_ENDLESS = (
    r"\bwhile ?\(?([Tt]rue|1)\b|\bwhile (not |\(!).*(stop|wait|[iI]nterrupted)"
    r"|\b(for|loop) \{|\bfor ?\(;;\)|\bfor .*\brange .*(Tick|\.C\b)"
)
#: How one thread lets another go on. To return counts too, since that ends a join.
_WAKES = (
    r"\.(set|set_result|put|put_nowait|task_done|notify\w*|release|countDown|complete|offer|send"
    r"|Done|Signal|Broadcast)\((?!\):)|_(signal|broadcast|post)\("
    r"|\bclose\(|\w <- |\bbreak\b|\breturn\b[^\n]"
)


def is_heartbeat(stack: Stack) -> bool:
    """It is named as one, or it loops for ever and nothing in its function wakes anyone."""
    own = [frame for frame in stack.frames if frame.own]
    if any(re.search(_NAMES, name) for name in (stack.name, *(each.function for each in own))):
        return True
    code = "\n".join(map(_function_around, own))
    return bool(re.search(_ENDLESS, code)) and not re.search(_WAKES, code)


def _function_around(place: Frame) -> str:
    lines = sources.lines_of(place.file)
    above = range(min(place.line, len(lines)) - 1, -1, -1)
    start = next((number for number in above if re.match(_FUNCTION, lines[number][:300])), None)
    if start is None:
        return ""
    rest = lines[start + 1 :]
    body = takewhile(lambda line: not line.strip() or _depth(line) > _depth(lines[start]), rest)
    return "\n".join(line[:300] for line in (lines[start], *body))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
