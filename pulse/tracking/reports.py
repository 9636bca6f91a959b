"""What one line of a progress file says."""

import json
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pulse.base import units
from pulse.base.matching import Match
from pulse.base.sameness import is_epoch, same_error, same_report, without_leading_stamp

_NUMBER = r"[0-9]{1,3}(?:,[0-9]{3}){1,6}|[0-9]{1,20}(?:\.[0-9]{1,20})?"
_COUNT = re.compile(rf"({_NUMBER})(?: ?/ ?({_NUMBER})|( ?%))?(?:[:,]?\s+(.*))?")
_HEARTBEAT = re.compile(r"heartbeat(?:\W+(?:at)?[\W\d]*)?")
_TIME_KEYS = re.compile(r"heartbeat|ts|time.*|date|elapsed.*|uptime|eta|updated.*|.*_at|run")
_LONGEST_LINE, _LONGEST_JSON = 600, 1 << 14
_LONGEST_WAIT_S = 365 * 86400


class ProgressReport(NamedTuple):
    kind: Literal["count", "milestone", "heartbeat", "error", "ambiguous"]
    #: As it would be shown.
    text: str = ""
    #: What makes it the same count, milestone or error as another.
    key: str = ""
    seq: float = 0
    total: float | None = None
    #: The run that it says it is from.
    run: str | None = None
    #: The job asks not to be tried again before this time.
    retry_at: float | None = None
    #: From the pytest plugin or a run inside this one, which speak for a job only until they end.
    pytest: Literal["running", "ended"] | None = None
    #: An error that came in the same line as a count or a milestone.
    error: str = ""


def parse(line: str, now: float) -> ProgressReport:
    line = without_leading_stamp(line.strip())
    first, _, rest = line.partition(" ")
    if is_epoch(first, now):
        line = rest.strip()
    if line.startswith("{"):
        return _from_json(line, now)
    if line[:6].lower() == "error:":
        return failure(line[6:])
    if found := _COUNT.fullmatch(line):
        total = 100 if found[3] else number(found[2] or "")
        text = found[4] or ""
        return ProgressReport("count", text, same_report(text, now), number(found[1]) or 0, total)
    return milestone(line, now)


def failure(text: str) -> ProgressReport:
    return ProgressReport("error", text.strip(), same_error(text))


def milestone(line: str, now: float) -> ProgressReport:
    return keyed_milestone(line, same_report(line, now))


def keyed_milestone(line: str, key: str) -> ProgressReport:
    if not key.strip("[](): ") or _HEARTBEAT.fullmatch(key):
        return ProgressReport("heartbeat")
    return ProgressReport("milestone", line.strip(), key)


def matched(found: Match, now: float) -> ProgressReport:
    """A line that `--progress-match` chose. Numbers in its first groups are a count and a total."""
    count, total, *_ = (*(number(group or "") for group in found.groups), None, None)
    if count is None:
        return parse(found.line, now)
    return ProgressReport("count", seq=count, total=total)


def number(text: str) -> float | None:
    if not re.fullmatch(_NUMBER, text):
        return None
    return float(text) if "." in text else int(text.replace(",", ""))


def are_data(lines: list[str], now: float) -> bool:
    """Whether a file grew by something other than counts, heartbeats and errors."""
    said = [parse(cut(line), now) for line in lines[-20:] if line.strip()]
    # With no total, `0.93` is a measurement.
    return not said or any(
        each.kind in ("milestone", "ambiguous") or (isinstance(each.seq, float) and not each.total)
        for each in said
    )


def cut(line: str) -> str:
    if len(line) <= (_LONGEST_JSON if line.startswith("{") else _LONGEST_LINE):
        return line
    return f"{line[: _LONGEST_LINE // 2]} {line[-_LONGEST_LINE // 2 :]}"


def _from_json(line: str, now: float) -> ProgressReport:
    try:
        fields = json.loads(line)
        report = _what_it_says(fields, now)
    except (ValueError, RecursionError):
        return ProgressReport("ambiguous", line)
    if "pytest" in fields or "inner_run" in fields:
        # Each session counts from 0, as one run may well hold several.
        session = fields.get("pytest", fields.get("inner_run"))
        state: Literal["running", "ended"] = "ended" if fields.get("ended") else "running"
        report = report._replace(key=f"pytest {session}", pytest=state)
    run = None if fields.get("run") is None else str(fields["run"])
    return report._replace(run=run, retry_at=_retry_at(fields.get("retry_after"), now))


def _what_it_says(fields: dict[str, Any], now: float) -> ProgressReport:
    text = str(fields.get("milestone") or "")
    if error := fields.get("error"):
        if fields.get("seq") is None and not text:
            return failure(str(error))
        # A status object often keeps its last error while the count goes on rising.
        return _what_it_says(fields | {"error": None}, now)._replace(error=str(error))
    if fields.get("seq") is not None:
        if (count := number(str(fields["seq"]))) is None:
            raise ValueError("seq is not a count")
        return ProgressReport(
            "count", text, same_report(text, now), count, number(str(fields.get("total")))
        )
    if text:
        return milestone(text, now)
    # A status file in the job's own terms: any value but a time may be its news.
    ours = ("seq", "total", "milestone", "error", "retry_after")
    news = [f"{k}={v}" for k, v in fields.items() if k not in ours and not _TIME_KEYS.fullmatch(k)]
    return milestone(" ".join(news), now)


def _retry_at(value: object, now: float) -> float | None:
    """As in HTTP, either a wait or a time."""
    if value is not None:
        with suppress(ValueError):
            return now + min(units.duration(str(value)), _LONGEST_WAIT_S)
        with suppress(ValueError, OverflowError, OSError):
            return max(min(units.epoch(str(value)), now + _LONGEST_WAIT_S), 0)
    return None
