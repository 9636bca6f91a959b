"""A rule, read from the JSON in which it is kept, and when its schedule is due. All pure.

Every refusal names the key and shows a cure.
"""

import json
import re
from datetime import datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

from pulse.watcher.channels import KINDS, Channel
from pulse_io.text import one_line

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
#: Days to look either way: a week, and some for a day that a country skipped.
_REACH = 9
#: A rule as it is stored, with whatever keys others have added.
Raw = dict[str, Any]

EVENTS = ("failed", "finished", "struck_out")
_REQUIRED = ("id", "scope", "trigger", "action", "enabled")
_MOST_MINUTES = 3650 * 1440
_LONGEST_PROMPT = 4000


class Schedule(NamedTuple):
    """One slot on each of its days.

    A time that the clocks skip comes as much later as they jumped, and a time that they repeat
    counts the first time round.
    """

    #: Monday is 0.
    days: frozenset[int]
    at: time
    #: None for the machine's own.
    zone: tzinfo | None = None

    def due(self, since: float, now: float) -> float | None:
        """The latest slot after `since` that has come. However many were missed, that is one."""
        return max((slot for slot in self._around(now) if since < slot <= now), default=None)

    def next_after(self, now: float) -> float:
        return min(slot for slot in self._around(now) if slot > now)

    def eve(self, now: float) -> float:
        """The last second of yesterday."""
        today = datetime.fromtimestamp(now, self.zone).date()
        return datetime.combine(today, time(), self.zone).timestamp() - 1

    def show(self, slot: float) -> str:
        local = datetime.fromtimestamp(slot, self.zone)
        return f"{DAYS[local.weekday()].title()} {local:%Y-%m-%d %H:%M}"

    def _around(self, now: float) -> list[float]:
        today = datetime.fromtimestamp(now, self.zone).date()
        dates = (today + timedelta(days) for days in range(-_REACH, _REACH + 1))
        chosen = (date for date in dates if date.weekday() in self.days)
        return [datetime.combine(date, self.at, self.zone).timestamp() for date in chosen]


class OnEvent(NamedTuple):
    kind: str


class Threshold(NamedTuple):
    seconds: float


Trigger = Schedule | OnEvent | Threshold


class AlertRule(NamedTuple):
    id: str
    #: `active`, `all`, or the names and paths of projects.
    scope: str | tuple[str, ...]
    trigger: Trigger
    prompt: str
    channels: tuple[Channel, ...]
    enabled: bool
    cooldown_s: float
    raw: Raw

    @property
    def fingerprint(self) -> str:
        """Changes when the trigger does, and not when it is only spelled another way."""
        if isinstance(trigger := self.trigger, Schedule):
            return f"{sorted(trigger.days)} {trigger.at} {trigger.zone}"
        return str(trigger[0])


def parse(raw: object) -> AlertRule:
    """Raises ValueError."""
    if not isinstance(raw, dict):
        raise _wrong("a rule", raw, "an object")
    if missing := [key for key in _REQUIRED if key not in raw]:
        raise ValueError(f"it has no {' and no '.join(missing)}")
    if not isinstance(raw["enabled"], bool):
        raise _wrong("enabled", raw["enabled"], "true or false")
    _text("description", raw.get("description"))
    action = _object("action", raw["action"], '{"prompt": "Summarize"}')
    cooldown = raw.get("cooldown_minutes")
    return AlertRule(
        id=name(raw["id"], "id"),
        scope=_scope(_object("scope", raw["scope"], '{"projects": "active"}').get("projects")),
        trigger=_trigger(_object("trigger", raw["trigger"], '{"type": "event", "kind": "failed"}')),
        prompt=_text("action.prompt", action.get("prompt")),
        channels=tuple(
            Channel(kind, target)
            for kind in KINDS
            for target in _texts(f"action.{kind}", action.get(kind))
        ),
        enabled=raw["enabled"],
        cooldown_s=0 if cooldown is None else _seconds("cooldown_minutes", cooldown),
        raw=raw,
    )


def name(value: object, key: str) -> str:
    if not (isinstance(value, str) and value.strip() and value.isprintable() and len(value) <= 100):
        raise _wrong(key, value, "a name of up to 100 printable characters")
    return value.strip()


def patched(raw: Raw, patch: Raw) -> Raw:
    """A JSON merge patch (RFC 7396): objects merge, null removes, and all else replaces."""
    merged = dict(raw)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            before = merged.get(key)
            merged[key] = patched(before if isinstance(before, dict) else {}, value)
        else:
            merged[key] = value
    return merged


def _scope(projects: object) -> str | tuple[str, ...]:
    if not (targets := _texts("scope.projects", projects)):
        raise _wrong("scope.projects", projects, '"active", "all" or a list of projects')
    word = _word(projects)
    return word if word in ("active", "all") else tuple(target.strip() for target in targets)


def _trigger(trigger: Raw) -> Trigger:
    kind = _choice("trigger.type", trigger.get("type"), ("schedule", "event", "threshold"))
    if kind == "event":
        return OnEvent(_choice("trigger.kind", trigger.get("kind"), EVENTS))
    if kind == "threshold":
        if not (seconds := _seconds("trigger.minutes", trigger.get("minutes"))):
            raise _wrong("trigger.minutes", trigger["minutes"], "more than 0")
        return Threshold(seconds)
    return Schedule(_days(trigger), _time(trigger.get("time")), _zone(trigger.get("timezone")))


def _days(trigger: Raw) -> frozenset[int]:
    kind = _choice("trigger.kind", trigger.get("kind"), ("daily", "weekdays", "weekly"))
    if kind != "weekly":
        return frozenset(range(7 if kind == "daily" else 5))
    word = _word(trigger.get("day"))
    days = frozenset(n for n, day in enumerate(DAYS) if len(word) >= 3 and day.startswith(word))
    if not days:
        raise _wrong("trigger.day", trigger.get("day"), 'a day such as "monday"')
    return days


def _time(value: object) -> time:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?", _word(value))):
        raise _wrong("trigger.time", value, 'a time from "00:00" to "23:59"')
    return time(int(found[1]), int(found[2]))


def _zone(value: object) -> tzinfo | None:
    import zoneinfo

    if value is None:
        return None
    try:
        return zoneinfo.ZoneInfo(str(value).strip())
    except (LookupError, ValueError, OSError, TypeError, ImportError, RecursionError):
        if not zoneinfo.available_timezones():
            raise ValueError("this system has no time-zone database: pip install tzdata") from None
        raise _wrong("trigger.timezone", value, 'a time zone such as "Europe/Paris"') from None


def _seconds(key: str, minutes: Any) -> float:
    if type(minutes) not in (int, float) or not 0 <= minutes <= _MOST_MINUTES:
        raise _wrong(key, minutes, "a number of minutes, up to ten years")
    return round(float(minutes) * 60, 3)


def _choice(key: str, value: object, choices: tuple[str, ...]) -> str:
    if (word := _word(value).replace("-", "_")) not in choices:
        raise _wrong(key, value, f"one of {', '.join(choices)}")
    return word


def _object(key: str, value: object, example: str) -> Raw:
    if not isinstance(value, dict):
        raise _wrong(key, value, f"an object such as {example}")
    return value


def _text(key: str, value: object) -> str:
    if value is not None and not (isinstance(value, str) and len(value) <= _LONGEST_PROMPT):
        raise _wrong(key, value, f"text of up to {_LONGEST_PROMPT:,} characters")
    return value or ""


def _texts(key: str, value: object) -> list[str]:
    texts: list[Any] = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text.strip() and "\0" not in text for text in texts):
        raise ValueError(f"{key} should be text, or a list of texts")  # It may hold a secret.
    return texts


def _word(value: object) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def _wrong(key: str, value: object, wanted: str) -> ValueError:
    found = "missing" if value is None else one_line(json.dumps(value, ensure_ascii=False), 60)
    return ValueError(f"{key} is {found}, and should be {wanted}")
