"""The rules file: reading it, edits that keep what pulse does not know, and merging two rules."""

import difflib
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pulse.base import stored
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import shown
from pulse.fleet.rules import memory, model
from pulse.fleet.rules.model import AlertRule, OnEvent, Raw, Schedule, Trigger
from pulse.fleet.rules.places import ListFile, Places
from pulse.watcher import channels
from pulse.watcher.channels import KINDS

MOST_RULES = 1000


class RulesFile:
    def __init__(self, places: Places) -> None:
        self._file = ListFile(places.rules, "rules")
        self.exists = self._file.exists
        self.modified = os.path.getmtime(places.rules) if self.exists else 0.0
        self._where = shown(places.rules)
        if len(self._file.entries) > MOST_RULES:
            raise stored.Unreadable(f"{self._where} is over the limit of {MOST_RULES:,} rules")

    @classmethod
    @contextmanager
    def edit(cls, places: Places) -> Iterator["RulesFile"]:
        """Saved unless the block raises. A rule that is new to its work starts from now."""
        with places.editing():
            file = cls(places)
            before = {(rule.id, rule.fingerprint) for rule in file.read()[0] if rule.enabled}
            yield file
            enabled = (rule for rule in file.read()[0] if rule.enabled)
            fresh = [rule for rule in enabled if (rule.id, rule.fingerprint) not in before]
            memory.note_starts(places, fresh, file.ids, time.time())
            file._file.save()

    @property
    def ids(self) -> list[str]:
        """In the file's order, with an empty one for a rule that has none."""
        found = (raw.get("id") if isinstance(raw, dict) else None for raw in self._file.entries)
        return [each.strip() if isinstance(each, str) else "" for each in found]

    def read(self) -> tuple[list[AlertRule], list[str]]:
        """The rules that make sense, and what is wrong with each of the others."""
        rules, problems, counts = [], [], Counter(self.ids)
        for number, (id_, raw) in enumerate(zip(self.ids, self._file.entries, strict=True), 1):
            if id_ and counts[id_] > 1:
                problems.append(self._ambiguous(id_))
                continue
            try:
                rules.append(model.parse(raw))
            except ValueError as error:
                problems.append(f"{self._where}: rule {repr(id_) if id_ else number}: {error}")
        return rules, list(dict.fromkeys(problems))

    def get(self, id_: str) -> Raw:
        return dict(self._file.entries[self._index(id_)])

    def add(self, raw: Raw) -> AlertRule:
        rule = checked(raw)
        if rule.id in self.ids:
            raise PulseError(
                f"there is a rule {rule.id!r} already; `pulse rules update` changes it"
            )
        if len(self.ids) >= MOST_RULES:
            raise PulseError(f"{self._where} is at the limit of {MOST_RULES:,} rules")
        self._file.entries.append(raw)
        return rule

    def replace(self, id_: str, raw: Raw) -> AlertRule:
        rule, index = checked(raw), self._index(id_)
        if rule.id != id_ and rule.id in self.ids:
            raise PulseError(f"there is a rule {rule.id!r} already")
        self._file.entries[index] = raw
        return rule

    def remove(self, id_: str) -> None:
        del self._file.entries[self._index(id_)]

    def _index(self, id_: str) -> int:
        # Only the whole id will do: a script that removes `ci` twice must not take `ci-2` too.
        ids = self.ids
        if id_ and ids.count(id_) == 1:
            return ids.index(id_)
        if id_ and id_ in ids:
            raise PulseError(self._ambiguous(id_))
        near = [each for each in ids if id_ and id_.lower() in each.lower()]
        near = near or difflib.get_close_matches(id_, ids)
        hint = f"did you mean {' or '.join(near[:5])}?" if near else "`pulse rules list` lists them"
        raise PulseError(f"no rule is called {id_!r} in {self._where}; {hint}")

    def _ambiguous(self, id_: str) -> str:
        return f"{self._where}: {id_!r} is ambiguous: several rules have that id; rename one there"


def checked(raw: Raw) -> AlertRule:
    """A rule that the user has just given, whose channels could deliver. Raises UsageError."""
    try:
        rule = model.parse(raw)
    except ValueError as error:
        raise UsageError(f"the rule was not saved: {error}") from None
    for channel in rule.channels:
        channels.check(channel)
    return rule


def overlap(one: AlertRule, other: AlertRule) -> bool:
    """Whether they would tell of the same thing at the same moment."""
    related = _covers(one.trigger, other.trigger) or _covers(other.trigger, one.trigger)
    either_is_open = isinstance(one.scope, str) or isinstance(other.scope, str)
    shared = either_is_open or bool(set(one.scope) & set(other.scope))
    return one.id != other.id and one.enabled and other.enabled and related and shared


def merged(kept: AlertRule, other: AlertRule) -> Raw:
    """One rule, with `kept`'s id, that says all that either would. They must overlap."""
    wider = kept if _covers(kept.trigger, other.trigger) else other
    channels = dict.fromkeys((*kept.channels, *other.channels))
    action: Raw = {
        kind: [each.target for each in channels if each.kind == kind] or None for kind in KINDS
    }
    action["prompt"] = "\n".join(dict.fromkeys(filter(None, (kept.prompt, other.prompt)))) or None
    keener = min(kept, other, key=lambda rule: rule.cooldown_s)
    both = kept.raw | model.patched(other.raw, kept.raw) | {"trigger": wider.raw["trigger"]}
    changes = {
        "scope": {"projects": _union(kept, other)},
        "action": action,
        "cooldown_minutes": keener.raw.get("cooldown_minutes"),
    }
    return model.patched(both, changes)


def _covers(wide: Trigger, narrow: Trigger) -> bool:
    if isinstance(wide, Schedule) and isinstance(narrow, Schedule):
        same_time = wide.at == narrow.at and str(wide.zone) == str(narrow.zone)
        return same_time and wide.days >= narrow.days
    return wide == narrow or (wide, narrow) == (OnEvent("finished"), OnEvent("failed"))


def _union(one: AlertRule, other: AlertRule) -> str | list[str]:
    if isinstance(one.scope, str) or isinstance(other.scope, str):
        return "all" if "all" in (one.scope, other.scope) else "active"
    return list(dict.fromkeys((*one.scope, *other.scope)))
