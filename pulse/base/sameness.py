"""Whether two lines say the same thing: what is left of each without the parts that only vary.

A report is taken more literally than an error. A new file name or commit id is news from a job
that works, and says nothing new about a failure. Ordinary output is a report with more noise in it.
"""

import os
import re
import time
from functools import lru_cache

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?(?:z\b| ?[+-]\d\d:?\d\d\b)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|{_MONTH} +\d\d?(?:,? \d{{4}})?"
    rf"|\d\d?[ /]{_MONTH}[ /]\d{{4}})"
)
_ZONE = r"(?: (?:utc|gmt|(?-i:[A-Z]{1,3}[SDE]T)|[+-]\d\d)\b)?"
# A date counts as a time only beside a clock: "loaded 2024-01-05" is how a backfill advances.
_STAMP = rf"(?:{_DATE}[t_:, ] ?{_CLOCK}{_ZONE}(?: 20\d\d\b(?!/))?|\d{{8}}t\d{{6}}z?|{_CLOCK})"
_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = r"(?:(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|(?-i:[mnuµ]?s|m|h))"
_RATE = rf"{_NUMBER} ?[a-z]{{0,8}}/(?:s|sec|it)\b"

_VARYING = {
    "dates and long numbers": (
        r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[-:_]\d\d[-:_]\d\d(?:[._,]\d+)?Z?)?",
        r"\d?\d:\d\d:\d\d(?:[.,]\d+)?|(?<![\w:])\d?\d:\d\d[.,]\d+|\b\d+,\d+ ?m?s\b",
        r"\b(?:duration|elapsed|time|took)\w*\W{1,3}\d+(?:\.\d+)?|\b\d{10,}(?:\.\d+)?",
    ),
    "times": (
        rf"(?<![\w:.])(?:{_STAMP}|(?:{_NUMBER} ?{_UNIT})+\b|{_RATE})",
        r"^\[ *\d+\.\d+\]",
        rf"\b(?:elapsed|uptime|eta|time|timestamp|ts)\W{{1,3}}{_NUMBER}(?![\w:/.-])",
    ),
    "retries": (
        r"\b(?:attempts?|retry|retries|try|tries|poll|heartbeat)(?: (?:no|number|count|left))?"
        r"\W{0,3}\d+(?:(?: ?/ ?| of )\d+)?|\b(?:re)?tried \d+ time",
        r"\b\d+(?:st|nd|rd|th| more)? (?:attempts?|retry|retries|try|tries)\b",
    ),
    "temporary paths": (
        r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm|\\Temp)[/\\][^\s'\":,)]*",
        r"\b(?:tmp|temp)[._-]?\w{6,}",
    ),
    "processes and ports": (
        r"\b(?:p?pid|tid|process|thread|worker|goroutine|port|seed)\W{0,3}\d+",
        r"\[\d{2,7}\]|==\d+==|\(node:\d+\)|' \(\d+\) panicked|\d+ (?=Killed|Segmentation|Aborted)",
        r"(?:localhost|\d+\.\d+\.\d+\.\d+|\]|::1?)(?::|', )\d{2,5}|(?<!\S):\d{4,5}",
    ),
    "random ids": (
        r"\b0x[0-9a-f]{6,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}",
    ),
}
RATE = (
    r"(?<![\w.,])\d[\d.,]{0,20} ?(?:[a-z]{0,3} ?[a-z]{0,12}(?:/| per )(?:s|sec|second|min|minute)"
    r"|[kmg]?bps|[ftrq]ps)\b|\b(?:[ftrq]ps|(?<![a-z] )rate|speed|throughput)[=:] *[\d.]+"
)
_AMOUNT = r"\d[\d.,]{0,20}(?:e[+-]\d+)? ?(?:%|[kmgt]?i?b\b|[kmgtx]\b)"
_GAUGE = r"(?:max|peak|avg|used|free)?_?(?:mem|memory|rss|vms|v?ram|heap|swap|[cg]pu|util)(?:_\w+)?"
_NOISE = {
    "output": (
        RATE,
        (
            rf"\b(?<!ing )(?<!to ){_GAUGE}(?: us[a-z]+)?"
            rf"(?:\W{{1,3}}{_AMOUNT}(?: ?/ ?{_AMOUNT})?|[=:] ?[\d.]+\b(?!:))"
        ),
        rf"\b(?:free|avail\w*)\W{{1,3}}{_AMOUNT}",
        r"(?:[-\d]{1,3}:[-\d:]{5} +){3}[\d.]+[kmg]? *$",
        rf"\b{_AMOUNT} (?:cpu|mem|memory|rss|ram)\b|\b[du]l:{_AMOUNT}|\d+ ?°[cf]",
        r"\bload(?:[ _]?av\w+\W{1,3}|[=:] ?)\d+\.\d+(?:,? \d+\.\d+)*",
        r"\b(?:latency|rtt|delay|backoff|sleep|wait|waited|took|duration|elapsed|uptime|idle|age)"
        r"(?:_[a-z]{1,7})?\"?[=:] ?[\d.]+[a-z]{0,2}\b",
        r"\b\w{0,12}(?:delay|backoff|retry_?(?:in|after))\w{0,8}\"?[=:] ?[\d.]+[a-z]{0,2}\b",
        r"[-?.]{1,6} ?[a-z]{0,12}/s\b|\b[\d.]+\(s\)|\b\d+(?:st|nd|rd|th) time\b",
        r"\beta\b[\s:=]*(?:\d[\w:.]*)?|\b\d{3,}:\d\d:\d\d|\d+ days?, (?=\d+:)|(?<=^#\d) \d+\.\d+ ",
        r"\b(?:req(?:uest)?|trace|span|corr(?:elation)?|conn(?:ection)?)[-_ ]?id\W{1,4}[\w-]+",
        r"\b(?:req|rid|trace)[ =_-](?=[a-z-]*\d)[\w-]{6,}",
        r"\bpid\W{0,3}\d+|\bat 0x\w{6,}>",
    ),
    "failures": (
        *_VARYING["random ids"],
        r"\b(?=[a-z]*\d+[a-z]+\d)[a-z0-9]{8,}\b|\b(?=\d*[a-f])(?=[a-f]*\d)[a-f0-9]{8,}\b",
        r"(?<=\w)\[\d{2,7}\]:|(?:(?<=\.\d)|(?<=\.\d\d)|(?<=\.\d\d\d)|(?<=\])):\d{5}\b",
        r"(?:\b(?:restart|reconnect|failure|error|timeout)s?(?:[ _]count\w*)?|seq|\(total)"
        r"\W{1,3}\d+(?:/\d+)?(?![\d.])",
        r"\b\d+(?:st|nd|rd|th)? (?:consecutive )?(?:times?|failures?|errors?|restarts?|checks)\b",
        # A number that no word names is a count of tries, or a port.
        r"^#\d+ |(?<=[a-z] - )\d+ *$|(?<=[a-z] \()\d+(?=\))|(?<=', )\d{5}(?=\))",
    ),
    "waits": (
        r"[(\[]\d+(?:/\d+)?[)\]]|\b(?:check|probe) #?\d+(?:/\d+)?",
        r"\b\d+ (?:checks|polls)\b|(?<=ing )\d+\.\d+$",
    ),
}
_FAILURE = (
    r"(?<![\w/.-])(?<!\b0 )(?<!\bno )(?:\w*error|\w*exception|traceback|fail(?:ed|ure|ing)?|fatal"
    r"|refused|denied|un(?:available|reachable|able)|timed? ?out|re(?:try|connect|start)(?:ing)?"
    r"|backing off|throttled|too many|not ready|cannot|could not|crashed|bad gateway|locked"
    r"|giving up|aborted|killed|broken pipe|reset by peer|segmentation fault"
    r"|(?:http\S{0,4}|status|code|returned|got|/\S{1,80})\W{1,3}(?:429|50[0234]))\b"
    r"(?![\"=: ]+(?:0|none|null|false)\b|[./]\w|(?<=timeout)\"?[=:] ?\d)"
)
#: Times that are the job's work: a simulation's, a video's, and the dates of its data.
_OWN_TIME = (
    r"(?ai)(?:^ *time ?= ?|^ *(?:time|clock)[ :]+(?=[\d.]+(?![\d:]))"
    r"|\b(?:t|sim\w*(?:[ _]time)?|(?:model|physical|current|out)[ _]time) ?[=:] ?"
    r"|\b(?:simulated|(?:sim\w*|model|at) time|up to|through|pos(?:ition)?|reached|processed"
    r"|(?:en|de)coded|rendered|recorded|transcribed)[ =:]{1,3})\d(?:[\d.e:+]|(?<=e)-)*(?![\d/-])"
    r"|\btime[ =:]{1,3}\d[\d.e+-]*(?![\w:.-]| ?[mnuµ]?s)|\btime=[\d:.]+(?= bitrate)"
    r"|\b[\d.]{1,20}(?:m [a-z]+s\b| ?(?:[smh]|(?:second|minute|hour)s?) of [a-z])"
    r"|(?<![\w:.])\d[\d:.]{3,20}(?<=\d\d)(?=(?: ?/ ?| of )\d+:\d\d)"
    r"|\b(\d{4})[-/](\d\d)[-/](\d\d)[t ]\d\d:[\d:]+"
)


def _any_of(*kinds: str) -> str:
    return "(?i)" + "|".join(pattern for kind in kinds for pattern in _VARYING[kind])


# They stay uncompiled until used: a failed run needs only the first, and a watcher rarely does.
_IN_ERRORS = _any_of(*_VARYING)
_IN_REPORTS = _any_of("times", "retries")
_EPOCH = r"\b(\d{10})(?:\d{3}){0,3}(?:\.\d+)?\b"
_TRYING_AGAIN = r"\b(?:retrying|reconnecting|trying again)\b.*"
#: To wait for many things is to count them as they come: `waiting for workers (3/8)`.
_WAITING = (
    r"\b(?:wait|retry|reconnect|connect|poll|sleep)ing\b"
    r"(?! for (?:\w+ ){0,2}\w+[^\Wisu]s\b(?<!postgres).*\d/\d)"
)
_TICKS = r"(?:\.{2,}|[(\[#]) ?\d+(?:/\d+)?[)\]]?$|\.+$"
#: Strokes, Braille, circles, blocks, stars, an ellipsis, globes and moons, and clocks.
_SPINNERS = (
    r"[|/\\\-\u2800-\u28ff\u25d0-\u25ff\u2596-\u259f\u2722-\u273d\u2026"
    r"\U0001f30d-\U0001f318\U0001f550-\U0001f567]"
)
_DAY_S, _WIDTH = 86400, 500


def same_error(line: str) -> str:
    """Two lines for which this is equal are the same error."""
    line = line[:_WIDTH]
    if len(temporary := os.environ.get("TMPDIR", "").rstrip("/")) > 1:
        line = line.replace(temporary, "/tmp")
    text = _without_retry_counts(re.sub(_IN_ERRORS, "#", line).lower())
    # A banner of `=====` is as long as the time inside it leaves room for.
    return " ".join(re.sub(r"([-=_#])\1+", r"\1", text).split())


@lru_cache(maxsize=64)  # A count has the same words beside it each time.
def same_report(line: str, now: float) -> str:
    """Two lines for which this is equal are one piece of news. It was written about `now`."""
    return tidy(_without_times(line, now))


def without_noise(line: str, now: float) -> str:
    """A line of ordinary output, less its times, rates, gauges and request ids."""
    text = line.lower()
    kinds = ["output", *["failures"] * is_failure(text), *["waits"] * is_waiting(text)]
    for kind in kinds:
        line = re.sub("(?ai)" + "|".join(_NOISE[kind]), "", line)
    return _without_times(line, now)


def own_times(line: str, now: float) -> str:
    """The times in a line that no wall clock and no stopwatch would show about `now`."""
    days = {time.gmtime(now + days * _DAY_S)[:3] for days in range(-2, 2)}
    return " ".join(
        found[0]
        for found in re.finditer(_OWN_TIME, line)
        if not (found[1] and tuple(map(int, found.groups())) in days)
        and not is_epoch(re.sub(r"^\D+", "", found[0]), now)
    )


def may_hold_more(line: str) -> bool:
    """Whether `without_noise` and `own_times` could find more than `same_report` does."""
    patterns = ("(?ai)" + "|".join(_NOISE["output"]), _OWN_TIME)
    return is_waiting(line.lower()) or any(re.search(pattern, line) for pattern in patterns)


def is_failure(lower_case: str) -> bool:
    return bool(re.search(_FAILURE, lower_case))


def is_waiting(lower_case: str) -> bool:
    return bool(re.search(_WAITING, lower_case))


def tidy(text: str) -> str:
    """Without what a spinner draws."""
    text = " ".join(re.sub(_SPINNERS, " ", text).split())
    if is_waiting(text):
        text = re.sub(_TICKS, "", text)
    # A longer row of dots is how many test runners count.
    return text if text.endswith("....") else text.rstrip(". ")


def without_leading_stamp(line: str) -> str:
    if not re.search(r"\d[:tT]\d", line):  # Then the pattern, which is slow to compile, is spared.
        return line
    return re.sub(rf"(?i)^[\[(]?{_STAMP}[\])]?[\s:|,-]*", "", line)


def is_epoch(number: str, now: float) -> bool:
    """Whether this is the output of `date +%s`, and not a count that happens to be large."""
    found = re.fullmatch(_EPOCH, number)
    return bool(found and abs(int(found[1]) - now) < _DAY_S)


def _without_times(line: str, now: float) -> str:
    if not re.search(r"\d", line):
        return line.lower()
    text = re.sub(_EPOCH, lambda found: "" if is_epoch(found[0], now) else found[0], line)
    return _without_retry_counts(re.sub(_IN_REPORTS, "", text).lower())


def _without_retry_counts(text: str) -> str:
    return re.sub(_TRYING_AGAIN, lambda found: re.sub(r"\d+", "", found[0]), text)
