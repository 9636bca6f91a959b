"""Durations, sizes, counts and times: as users type them, and as pulse writes them.

Each parser raises ValueError with a message that names the value and shows a good one.
"""

import re
import time
from collections.abc import Callable

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
#: A unit that is spelled out, and its first letter.
_IN_WORDS = r"(?<![a-z])(?=(.))(?:second|sec|minute|min|hour|hr|day|week)s?"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_LONGEST = 3650 * 86400  # Timers overflow somewhere above this, and nobody means it.


def duration(text: str) -> float:
    """Seconds, from `90`, `1.5`, `500ms`, `90s`, `5m`, `1h30m` or `7 days`."""
    spelled = text.strip().lower()
    if spelled.isascii() and spelled.replace(".", "", 1).isdigit():
        seconds = float(spelled)
    else:
        part = rf"({_NUMBER}) ?(ms|[smhdw]) ?"
        spelled = re.sub(_IN_WORDS, r"\1", spelled) if len(spelled) > 3 else spelled
        if len(spelled) > 40 or not re.fullmatch(f"(?:{part})+", spelled):
            raise ValueError(f"{text!r} is not a duration such as 90, 1.5, 500ms, 5m or 1h30m")
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(part, spelled))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is more than ten years")
    return seconds


def size(text: str) -> int:
    """Bytes, from `4096`, `512M` or `2GiB`. Every unit is a power of 1024."""
    match = re.fullmatch(rf"({_NUMBER}) ?(?:([kmgt])i?)?b?", text.strip().lower()[:40])
    if not match or len(text) > 30:
        raise ValueError(f"{text!r} is not a size such as 4096, 512M or 2GiB")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def whole(lowest: int, highest: int = 10**9) -> Callable[[str], int]:
    """A parser for whole numbers in a range."""

    def parse(text: str) -> int:
        digits = text.strip()
        readable = digits.isascii() and digits.isdigit() and len(digits) < 20
        if not (readable and lowest <= int(digits) <= highest):
            bounds = f"from {lowest} " + (f"to {highest}" if highest < 10**9 else "up")
            raise ValueError(f"{text!r} is not a whole number {bounds}")
        return int(digits)

    return parse


port = whole(1, 65535)


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if (choice := text.strip().lower()) not in choices:
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
        return choice

    return parse


def pattern(text: str) -> str:
    """A regular expression, checked and kept as text."""
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    return text


def show_duration(seconds: float) -> str:
    """The spelling that `duration` reads back, so that it can go into a suggested command."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms" if seconds >= 0.0005 else "0s"
    if seconds <= 120:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m"), (0 if hours else rest, "s"))
    return "".join(f"{count}{unit}" for count, unit in parts if count)


def show_size(count: int) -> str:
    import humanize  # Too slow to load for a run that never mentions a size.

    return humanize.naturalsize(count, binary=True)


def show_count(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def utc(epoch: float | None = None) -> str:
    """A stored time: `2030-01-31T09:00:00Z`. Without an argument, now."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch))


def epoch(stamp: str) -> float:
    """The reverse of `utc`."""
    from datetime import datetime

    return datetime.fromisoformat(stamp).timestamp()
