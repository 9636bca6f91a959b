"""What a line of ordinary output shows: `12/90`, `45%`, `1.2M/57M`, a time left. Pure."""

import re
from functools import lru_cache
from typing import NamedTuple

from pulse.base import sameness

_N = r"\d{1,3}(?:,\d{3}){1,6}|\d{1,18}(?:\.\d{1,9})?"
_SIZE = rf"({_N})( ?[kmgt]i?b\b| ?b\b|[kmgt]i?\b)?"
_PAIR = re.compile(rf"(?<![\w./:-]){_SIZE}(?: */ *| of | out of ){_SIZE}(?![\w/]|\.\d)")
_FIGURE = re.compile(rf"(?<![\w.]){_SIZE}")
_PERCENT = re.compile(r"(?<![\w./+-])(\d{1,3}(?:\.\d{1,9})?) ?%")
#: Percentages that are results, rsync's count of files, which falls, and xz's ratio.
_NO_METER = re.compile(
    r"(?:acc\w*|cov\w*|precision|recall|score|ratio|rate|loss|usage|used)\W{1,3}[\d./]+ ?%?"
    r"|[\d.]+ ?% (?:acc|cov|of statements|(?:packet )?loss|cpu|mem|used|faster|slower)"
    r"|-che?c?k=\d+/\d+|/ [\d.,]+ \w+ = "
)
_BAR = re.compile(r"[\u2500-\u259f]+|[=#>.o*-]{3,}|\[[=#<> .-]+\]")
_BARE_BAR = re.compile(r"(?<![^ \[|])([=#\u2588]+)>?(?: *(?=[\]|])|[-.\u2591]*)")
_TIME = r"\d{1,4}(?::\d\d){1,2}|(?:\d{1,9}(?:\.\d+)? ?(?:h|m|s)(?:ours?|in\w*|ec\w*)? ?){1,3}\b"
_ETA = re.compile(rf"(?:\d<|\beta\W{{0,3}})({_TIME})")
_COUNTDOWN = re.compile(
    rf"(?<![\d.:])({_TIME}) ?(?:left|remaining|to go)"
    rf"|(?:\bleft|remaining|countdown|\beta|(?:start|resum|launch)\w* in)\W{{1,3}}({_TIME})"
)
# curl labels its columns only once: % total, % received, % sent, two speeds, three times, a speed.
_CURL = re.compile(
    r" *\d{1,3} +([\d.]+[kmgt]?) +\d{1,3} +([\d.]+[kmgt]?) +\d{1,3} +([\d.]+[kmgt]?)"
    r"(?: +[\d.]+[kmgt]?){2} +(?=.*:)[-\d:dh ]*?(\d+:\d\d:\d\d)? +[\d.]+[kmgt]? *",
    re.IGNORECASE,
)
_ONES = str.maketrans("023456789", "1" * 9)


class Meter(NamedTuple):
    #: Equal for every drawing of one meter, and for the next one that looks the same.
    name: str
    #: It rises as the job gets on.
    value: float
    total: float | None = None
    #: Whether a bar or an estimate shows that it is meant as progress.
    certain: bool = False
    #: The tool's own estimate.
    left_s: float | None = None


class OutputLine(NamedTuple):
    #: Equal for two lines that say the same thing.
    key: str
    meter: Meter | None = None
    failure: bool = False


class _Found(NamedTuple):
    start: int
    done: float
    total: float


def read(line: str, now: float) -> OutputLine:
    # Most of a flood differs only in its numbers, so this is worked out once for it.
    if _is_plain(line.translate(_ONES)):
        return OutputLine(sameness.same_report(line, now))
    if row := _CURL.fullmatch(line):
        total, received, sent, left = row.groups()
        done, also = (sent, "") if received == "0" else (received, sent)
        line = f"curl {done}/{total}, {also} at 0/s, eta {left or ''}"
    lower = line.lower()
    text = sameness.without_noise(line, now)
    failure = sameness.is_failure(lower)
    meter = _fraction(text, lower) or _without_total(text, lower, failure)
    # Beside its figures a bar adds nothing, and its width changes with theirs.
    key = sameness.tidy(_BAR.sub(" ", text) if meter and _FIGURE.search(text) else text)
    own = "" if sameness.is_waiting(lower) else sameness.own_times(line, now)
    return OutputLine(f"{key} {own}".rstrip(), meter, failure)


@lru_cache(maxsize=1024)
def _is_plain(shape: str) -> bool:
    lower = shape.lower()
    meters = (_PERCENT, _PAIR, _COUNTDOWN, _BARE_BAR)
    has_meter = _CURL.match(lower) or any(each.search(lower) for each in meters)
    return not (has_meter or sameness.is_failure(lower) or sameness.may_hold_more(shape))


def _fraction(text: str, whole_line: str) -> Meter | None:
    text = _NO_METER.sub("", text)
    pairs = [_Found(found.start(), *_amounts(found)) for found in _PAIR.finditer(text)]
    pairs = [pair for pair in pairs if 0 < pair.total >= pair.done]
    shares = [_Found(found.start(), _amount(found[1]), 100) for found in _PERCENT.finditer(text)]
    shares = [share for share in shares if share.done <= 100][:1]
    # Of `Epoch 2/10: 30%|###   | 150/500`, the last is the bar's own, and the most exact.
    exact = [p for p in pairs for share in shares if abs(100 * p.done / p.total - share.done) < 1.5]
    has_bar, eta = bool(_BAR.search(text)), _ETA.search(whole_line)
    if not (choices := exact[::-1] or (shares + pairs if has_bar else pairs + shares)):
        return None
    _, done, total = choices[0]
    start = min(each.start for each in (choices[0], *shares))
    name = f"{_name(text[:start], text[start:])} {total}"
    return Meter(
        name, done, total, bool(has_bar or eta or exact), _seconds(eta[1]) if eta else None
    )


def _without_total(text: str, whole_line: str, failure: bool) -> Meter | None:
    if failure:
        return None
    # A rate that is all there is to go by can only rise if work is being done.
    rate = re.search(sameness.RATE, whole_line)
    if rate and (found := _FIGURE.search(text) or _FIGURE.search(rate[0])):
        return Meter(_name("", text), _amount(*found.groups()))
    if (found := _BARE_BAR.search(text)) and len(found[0]) >= 10:
        return Meter(f"{_name('', text)} {len(found[0])}", len(found[1]))
    if found := _COUNTDOWN.search(whole_line):
        return Meter(_name("", text), -_seconds(found[1] or found[2]))
    return None


def _name(label: str, rest: str) -> str:
    """`worker 2` is part of a meter's name, and the `3 MiB` that it has moved is not."""
    label = _FIGURE.sub(lambda found: "" if found[2] else found[0], label)
    label = label if re.search("[a-z]", label) else ""
    return sameness.tidy(_BAR.sub(" ", label + _FIGURE.sub("", rest)))


def _amounts(pair: re.Match[str]) -> tuple[float, float]:
    done, unit, total, total_unit = pair.groups()
    shared = total_unit if total_unit and total_unit[0] == " " else None  # As in `1.5/30.0 MB`.
    return _amount(done, unit or shared), _amount(total, total_unit)


def _amount(digits: str, unit: str | None = None) -> float:
    unit = (unit or "b").strip()
    scale: int = (1024 if "i" in unit else 1000) ** "bkmgt".index(unit[0])
    value = round(float(digits.replace(",", "")) * scale, 9)
    return int(value) if value.is_integer() else value


def _seconds(text: str) -> float:
    if ":" in text:
        return float(sum(int(part) * 60**n for n, part in enumerate(reversed(text.split(":")))))
    parts = re.findall(r"([\d.]+) ?([hms])", text)
    return sum(float(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in parts)
