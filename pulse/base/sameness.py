"""What is left of a line without the parts that change while nothing happens."""

import re

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?(?:z\b| ?[+-]\d\d:?\d\d\b)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# A date counts as a time only beside a clock: "loaded 2024-01-05" is how a backfill advances.
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|{_MONTH} +\d\d?(?:,? \d{{4}})?"
    rf"|\d\d?[ /]{_MONTH}[ /]\d{{4}})"
)
_ZONE = r"(?: (?:utc|gmt|(?-i:[A-Z]{1,3}[SDE]T)|[+-]\d\d)\b)?"
_STAMP = rf"(?:{_DATE}[t_:, ] ?{_CLOCK}{_ZONE}(?: 20\d\d\b(?!/))?|\d{{8}}t\d{{6}}z?|{_CLOCK})"
_NUMBER = r"\d+(?:\.\d+)?"
_SPAN = (
    rf"(?:{_NUMBER} ?(?:(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|(?-i:[mnuµ]?s|m|h)))+\b"
    rf"|{_NUMBER} ?[a-z]{{0,8}}/(?:s|sec|it)\b"
)
_TIMES = re.compile(
    rf"(?<![\w:.])(?:{_STAMP}|{_SPAN})|^\[ *\d+\.\d+\]"
    rf"|\b(?:elapsed|uptime|eta|time|timestamp|ts)\W{{1,3}}{_NUMBER}(?![\w:/.-])",
    re.IGNORECASE,
)
_LEADING_STAMP = re.compile(rf"[\[(]?{_STAMP}[\])]?[\s:|,-]*", re.IGNORECASE)
_EPOCH = re.compile(r"\b(\d{10})(?:\d{3}){0,3}(?:\.\d+)?\b")
_RETRIES = re.compile(
    r"\b(?:attempts?|retry|retries|try|tries|poll|heartbeat)(?: (?:no|number|count|left))?"
    r"\W{0,3}\d+(?:(?: ?/ ?| of )\d+)?"
    r"|\b\d+(?:st|nd|rd|th| more)? (?:attempts?|retry|retries|try|tries)\b"
)
_TRYING_AGAIN = re.compile(r"\b(?:retrying|reconnecting|trying again)\b.*")
_WAITING = re.compile(r"\b(?:wait|retry|reconnect|connect|poll|sleep)ing\b")
_TICKS = re.compile(r"(?:\.{2,}|[(\[#]) ?\d+(?:/\d+)?[)\]]?$|\.+$")
_SPINNERS = re.compile(r"[|/\\\-\u2800-\u28ff\u25d0-\u25ff\u2596-\u259f\u2722-\u273d\u2026]")
_DAY_S = 86400


def gist(line: str, now: float) -> str:
    """Two lines with one gist say the same thing. `now` is about when the line was written."""
    text = _EPOCH.sub(lambda found: "" if is_epoch(found[0], now) else found[0], line)
    text = _RETRIES.sub("", _TIMES.sub("", text).lower())
    text = _TRYING_AGAIN.sub(lambda found: re.sub(r"\d+", "", found[0]), text)
    text = " ".join(_SPINNERS.sub(" ", text).split())
    if _WAITING.search(text):
        text = _TICKS.sub("", text)
    # A longer row of dots is how many test runners count.
    return text if text.endswith("....") else text.rstrip(". ")


def without_leading_stamp(line: str) -> str:
    stamp = _LEADING_STAMP.match(line)
    return line[stamp.end() :] if stamp else line


def is_epoch(number: str, now: float) -> bool:
    """Whether this is the output of `date +%s`, and not a count that happens to be large."""
    found = _EPOCH.fullmatch(number)
    return bool(found and abs(int(found[1]) - now) < _DAY_S)
