"""Two rules that would tell of the same thing at the same moment, and the one they could be."""

from pulse.fleet.rules import model
from pulse.fleet.rules.model import Event, Raw, Rule, Trigger
from pulse.fleet.rules.schedule import Schedule
from pulse.watcher.channels import KINDS


def overlap(one: Rule, other: Rule) -> bool:
    related = _covers(one.trigger, other.trigger) or _covers(other.trigger, one.trigger)
    either_is_open = isinstance(one.scope, str) or isinstance(other.scope, str)
    shared = either_is_open or bool(set(one.scope) & set(other.scope))
    return one.id != other.id and one.enabled and other.enabled and related and shared


def merged(kept: Rule, other: Rule) -> Raw:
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
        return (wide.at, str(wide.zone)) == (
            narrow.at,
            str(narrow.zone),
        ) and wide.days >= narrow.days
    return wide == narrow or (wide, narrow) == (Event("finished"), Event("failed"))


def _union(one: Rule, other: Rule) -> str | list[str]:
    if isinstance(one.scope, str) or isinstance(other.scope, str):
        return "all" if "all" in (one.scope, other.scope) else "active"
    return list(dict.fromkeys((*one.scope, *other.scope)))
