"""The options that `pulse rules` commands share, and the rule that they spell."""

import json
import sys
from typing import TYPE_CHECKING, Any

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.cli.options import Command, flag, option
from pulse.platform import NATIVE_SHELL
from pulse_io import quoting
from pulse_io.text import decode

if TYPE_CHECKING:
    from pulse.fleet.rules.places import Places

_TRIGGERS = ("daily", "weekdays", "weekly", "on", "no_progress")
_TRIGGER_KEYS = ("kind", "time", "day", "minutes")
_CHANNELS = ("on_alert", "webhook", "notify")
_LIMIT = 1 << 20


class PlaceOptions(Command):
    rules: str | None = option("FILE", str, "The rules file; the manifest is beside it.")

    @property
    def places(self) -> "Places":
        from pulse.fleet.rules.places import Places

        if self.rules == "":
            raise UsageError("--rules: give a file")
        return Places.find(self.rules)

    def suggest(self, *words: str) -> str:
        """A `pulse rules` command for the same file."""
        from pulse.base.settings import default_shell

        place = ["--rules", self.rules] if self.rules else []
        return quoting.join(["pulse", "rules", *words, *place], default_shell(NATIVE_SHELL))


class ChannelOptions(PlaceOptions):
    on_alert: list[str] = option("CMD", str, "Run this, with the message on stdin.", many=True)
    webhook: list[str] = option("URL", str, "POST each message here, as JSON.", many=True)
    notify: list[str] = option("URL", str, "Send each message to this Apprise URL.", many=True)

    @property
    def channels(self) -> dict[str, list[str]]:
        return {kind: getattr(self, kind) for kind in _CHANNELS if getattr(self, kind)}


class RuleOptions(ChannelOptions):
    daily: str | None = option("HH:MM", str, "Send a summary every day.")
    weekdays: str | None = option("HH:MM", str, "Send a summary from Monday to Friday.")
    weekly: str | None = option("'DAY HH:MM'", str, "Send a summary once a week.")
    timezone: str | None = option("ZONE", str, "Such as Europe/Paris; else the machine's own.")
    on: str | None = option("EVENT", str, "Alert when a run has failed, finished or struck-out.")
    no_progress: float | None = option(
        "D", units.duration, "Alert when a run is stalled this long."
    )
    project: list[str] = option("NAME", str, "A name or path, `active` or `all`.", many=True)
    prompt: str | None = option("TEXT", str, "Words to send with each message.")
    cooldown: float | None = option("D", units.duration, "Hold news for this long after firing.")
    description: str | None = option("TEXT", str, "A note for yourself.")
    enable: bool = flag("Let the rule fire.")
    disable: bool = flag("Keep the rule, and let it fire no more.")

    def patch(self) -> dict[str, Any]:
        """What the flags say, as a JSON merge patch."""
        if self.enable and self.disable:
            raise UsageError("--enable cannot go with --disable")
        prompt = {} if self.prompt is None else {"prompt": self.prompt}
        zone = {} if self.timezone is None else {"timezone": self.timezone}
        parts = {
            "scope": self._scope(),
            "trigger": (self._trigger() | zone) or None,
            "action": (prompt | self.channels) or None,
            "cooldown_minutes": None if self.cooldown is None else _minutes(self.cooldown),
            "description": self.description,
            "enabled": self.enable if self.enable or self.disable else None,
        }
        return {key: value for key, value in parts.items() if value is not None}

    def _scope(self) -> dict[str, Any] | None:
        from pulse.fleet.rules.projects import located, looks_like_path

        if self.project in (["active"], ["all"]):
            return {"projects": self.project[0]}
        targets = [located(each) if looks_like_path(each) else each for each in self.project]
        return {"projects": targets} if targets else None

    def _trigger(self) -> dict[str, Any]:
        chosen = [name for name in _TRIGGERS if getattr(self, name) is not None]
        if len(chosen) > 1:
            first, second = (f"--{name.replace('_', '-')}" for name in chosen[:2])
            raise UsageError(f"{first} cannot go with {second}: a rule has one trigger")
        if not chosen:
            return {}
        name, value = chosen[0], getattr(self, chosen[0])
        if name in ("on", "no_progress") and self.timezone is not None:
            raise UsageError("--timezone means nothing without a schedule")
        # The keys of whatever trigger it had before are removed.
        trigger: dict[str, Any] = {"type": "schedule"} | dict.fromkeys(_TRIGGER_KEYS)
        if name == "on":
            kind = value.replace("-", "_")
            return trigger | {"type": "event", "kind": kind, "timezone": None}
        if name == "no_progress":
            return trigger | {"type": "threshold", "minutes": _minutes(value), "timezone": None}
        if name != "weekly":
            return trigger | {"kind": name, "time": value}
        if len(words := value.split()) != 2:
            raise UsageError(f"--weekly: {value!r} is not a day and a time, such as 'mon 09:00'")
        return trigger | {"kind": name, "day": words[0], "time": words[1]}


def is_json(word: str) -> bool:
    return word == "-" or word.lstrip().startswith(("{", "["))


def json_object(word: str) -> dict[str, Any]:
    """The object that `word` spells or, for `-`, that stdin holds."""
    data = sys.stdin.buffer.read(_LIMIT + 1) if word == "-" else b""
    if len(data) > _LIMIT:
        raise UsageError(f"stdin is over the limit of {_LIMIT:,} bytes")
    try:
        value = json.loads(decode(data) if word == "-" else word)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the rule is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError('a rule is one JSON object, such as {"id": "morning", ...}')
    return value


def _minutes(seconds: float) -> float:
    return seconds / 60 if seconds % 60 else int(seconds // 60)
