"""What a line of ordinary output shows: `12/90`, `45%`, `1.2M/57M`, a time left. Pure."""

import re
from functools import lru_cache
from typing import NamedTuple

from pulse.base import sameness

_N = r"\d{1,3}(?:,\d{3}){1,6}|\d{1,18}(?:\.\d{1,9})?"
_SIZE = rf"({_N})( ?[kmgt]i?b\b| ?b\b|[kmgt]i?\b)?"
_OF = r" */ *| \(?(?:out )?of |,? \"?total\"?[=:] ?"
_PAIR = re.compile(rf"(?<![\w./-])(?<!\d:){_SIZE}(?:{_OF}){_SIZE}(?![\w/]|[.:]\d)")
_FIGURE = re.compile(rf"(?<![\w.]){_SIZE}")
_PERCENT = re.compile(r"(?<![\w.,/+-])(\d{1,3}(?:[.,]\d{1,9})?) ?%( done| complete)?")
#: Percentages that are results, rsync's count of files, which falls, and xz's ratio.
_NO_METER = re.compile(
    r"(?:acc\w*|cov\w*|precision|recall|score|ratio|rate|loss|usage|used"
    r"|\b(?:top.?[15]|f1|auc|m?iou|[wc]er|hits?))\W{1,3}[\d./]+ ?%?"
    r"|[\d.]+ ?% (?:acc|cov|of statements|(?:packet )?loss|cpu|mem|used|full|faster|slower)"
    r"|-che?c?k=\d+/\d+|/ [\d.,]+ \w+ = "
)
_BAR = re.compile(r"[\u2500-\u259f]+|[=#>.o*-]{3,}|\[[=#<> .-]+\]")
_BARE_BAR = re.compile(
    r"(?<![^ \[|])(([=#*\u2500-\u25ff])\2*)>?(?: *(?=[\]|])|[-._\u2500-\u25ff]*)"
)
_BRACKETED_BAR = re.compile(r"\[([=#]*)>?[-. ]*\]")
_TIME = (
    r"\d{1,4}(?::\d\d){1,2}|(?:\d{1,9}(?:\.\d+)? ?(?:h|m|s)(?:ours?|in[utes]*|ec[onds]*)? ?){1,3}\b"
)
_ETA = re.compile(rf"(?:\d<|\beta\W{{0,3}})({_TIME})")
_COUNTDOWN = re.compile(
    rf"(?<![\d.:])({_TIME}) ?(?:left|remaining|to go)"
    rf"|(?:\bleft|remaining|countdown|\beta|(?:start|resum|launch)\w* in)\W{{1,3}}({_TIME})"
)
#: A time in whole seconds that is not the time of day. If it falls, it is a countdown too.
_WHOLE_TIME = re.compile(
    r"(?<![\w.:,/-])((?:0?0:)?\d\d?:\d\d|(?:\d{1,9} ?[hms](?:ours?|in[utes]*|ec[onds]*)? ?){1,3})"
    r"(?![\w:/]|[.,]\d)"
)
_TOOK = re.compile(
    r"(?:\b(?:in|took|time)\W{1,6}|\s(?=[\d.]{1,30} .?s/op))"
    r"(\d{1,12}\.\d{1,20}|\d{1,12}(?= ?[mn]s)) ?([mn])?s"
)
_DONE = (
    r"\b(?:end|done|op|wrote|written|sent|(?:finish|complet|process|sav|stor|commit+|insert|updat"
    r"|delet|copi|(?:up|down)load|(?:im|ex)port|index|convert|migrat|flush)ed)\b"
)
# curl labels its columns only once: % total, % received, % sent, two speeds, three times, a speed.
_CURL = re.compile(
    r" *\d{1,3} +([\d.]+[kmgt]?) +\d{1,3} +([\d.]+[kmgt]?) +\d{1,3} +([\d.]+[kmgt]?)"
    r"(?: +[\d.]+[kmgt]?){2} +(?=.*:)[-\d:dh ]*?(\d+:\d\d:\d\d)? +[\d.]+[kmgt]? *",
    re.IGNORECASE,
)
_MOST_PAIRS = 3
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
    #: The likeliest first. Of `Epoch 1/3, step 8/90`, only moving will tell.
    meters: tuple[Meter, ...] = ()
    failure: bool = False
    #: How long a piece of work took that the line says is done, or a unit of it.
    took_s: float | None = None

    @property
    def is_drawing(self) -> bool:
        """Whether it is a meter at all: `took 3s` only may be a countdown."""
        return any(meter.value >= 0 for meter in self.meters)


class _Found(NamedTuple):
    start: int
    done: float
    total: float


def read(line: str, now: float) -> OutputLine:
    lower = line.lower()
    failure = sameness.is_failure(lower)
    # Most of a flood differs only in its numbers, so this is worked out once for it.
    if not failure and _is_plain(line.translate(_ONES)) and not _WHOLE_TIME.search(lower):
        return OutputLine(sameness.same_report(line, now))
    if row := _CURL.fullmatch(line):
        total, received, sent, left = row.groups()
        done, also = (sent, "") if received == "0" else (received, sent)
        line = f"curl {done}/{total}, {also} at 0/s, eta {left or ''}"
        lower = line.lower()
    text = sameness.without_noise(line, now)
    meters = _fractions(text, lower) or _without_total(text, lower, failure)
    # A bar makes room for a rate or an estimate, so only how full it is can tell anything.
    if meters and _FIGURE.search(text) and (_ETA.search(lower) or re.search(sameness.RATE, lower)):
        bar = _BRACKETED_BAR.search(text)
        text = f"{_BAR.sub(' ', text)} {20 * len(bar[1]) // len(bar[0]) if bar else 0}"
    own = "" if sameness.is_waiting(lower) else sameness.own_times(line, now)
    failure = failure and not any(meter.certain for meter in meters)
    return OutputLine(f"{sameness.tidy(text)} {own}".rstrip(), meters, failure, _took(text, lower))


@lru_cache(maxsize=1024)
def _is_plain(shape: str) -> bool:
    lower = shape.lower()
    meters = (_PERCENT, _PAIR, _COUNTDOWN, _TOOK, _BARE_BAR)
    has_meter = _CURL.match(lower) or any(each.search(lower) for each in meters)
    return not (has_meter or sameness.may_hold_more(shape))


def _fractions(text: str, whole_line: str) -> tuple[Meter, ...]:
    text = _NO_METER.sub("", text)
    pairs = [_Found(found.start(), *_amounts(found)) for found in _PAIR.finditer(text)]
    pairs = [pair for pair in pairs if 0 < pair.total >= pair.done][:_MOST_PAIRS]
    percents = sorted(_PERCENT.finditer(text), key=lambda found: not found[2])
    shares = [_Found(found.start(), _amount(found[1].replace(",", ".")), 100) for found in percents]
    shares = [share for share in shares if share.done <= 100][:1]
    # In `30%|###   | 150/500` the pair says the same, more exactly.
    exact = [p for p in pairs for share in shares if abs(100 * p.done / p.total - share.done) < 1.5]
    has_bar, eta = bool(_BAR.search(text)), _ETA.search(whole_line)
    sizes = [pair for pair in pairs if pair.total > 10_000]
    if not (choices := exact[-1:] or sizes[:1] or (shares + pairs if has_bar else pairs + shares)):
        return ()
    start = min(each.start for each in (*choices, *shares))
    name, left = _name(text[:start], text[start:]), _seconds(eta[1]) if eta else None
    certain = bool(has_bar or eta or exact)
    by_total = {total: done for _, done, total in reversed(choices)}
    return tuple(
        Meter(f"{name} {total}", done, total, certain, left)
        for total, done in reversed(by_total.items())
    )


def _without_total(text: str, whole_line: str, failure: bool) -> tuple[Meter, ...]:
    if re.search(sameness.RATE, whole_line) and not failure and (found := _FIGURE.search(text)):
        return (Meter(_name("", text), _amount(*found.groups())),)
    if (found := _BARE_BAR.search(text)) and len(found[0]) >= 10 and not failure:
        return (Meter(f"{_name('', text)} {len(found[0])}", len(found[1])),)
    if (found := _COUNTDOWN.search(whole_line)) and not failure:
        return (Meter(_name("", text), -_seconds(found[1] or found[2]), certain=True),)
    times = _WHOLE_TIME.findall(whole_line)
    return tuple(Meter(sameness.tidy(text), -_seconds(time)) for time in times[-1:])


def _took(text: str, line: str) -> float | None:
    # A rate that is all there is to go by holds up only if work is being done.
    if not re.search(r"\d", text) and (rate := re.search(sameness.RATE, line)):
        per_s = _amount(*found.groups()) if (found := _FIGURE.search(rate[0])) else 0
        return 1 / per_s if per_s else None
    found = _TOOK.search(line)
    if not (found and re.search(_DONE, line)) or re.search(r"\b(?:0|no|nothing)\b(?!\.)", line):
        return None
    return float(found[1]) * {"n": 1e-9, "m": 1e-3, None: 1}[found[2]]


def _name(label: str, rest: str) -> str:
    """`worker 2` is part of a meter's name, and the `3 MiB` that it has moved is not."""
    label = _FIGURE.sub(lambda found: "" if found[2] else found[0], label)
    label = label if re.search("[a-z]", label) else ""
    return " ".join(re.findall(r"\w+", _BAR.sub(" ", label + _FIGURE.sub("", rest))))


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
