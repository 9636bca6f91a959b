"""Rules in plain words, and the messages that they send."""

import json
from collections.abc import Iterator
from typing import Any

from pulse.base import units
from pulse.base.secrets import masked
from pulse.fleet import overview
from pulse.fleet.rules.model import DAYS, AlertRule, OnEvent, Raw, Schedule
from pulse.fleet.rules.news import Occurrence
from pulse.fleet.rules.projects import Project
from pulse.watcher.channels import KINDS, Channel, Message
from pulse_io.text import fitted, one_line, plain

_EVENTS = {"failed": "fails", "finished": "finishes", "struck_out": "strikes out"}
_MOST_EVENTS = 100


def describe(rule: AlertRule) -> str:
    """One sentence, which shows no channel's address."""
    trigger, where = rule.trigger, _where(rule)
    if isinstance(trigger, Schedule):
        words = f"{_when(trigger)}, send a summary of {where}"
    elif isinstance(trigger, OnEvent):
        words = f"when a run {_EVENTS[trigger.kind]} in {where}, send an alert"
    else:
        span = units.show_duration(trigger.seconds)
        words = f"when a run in {where} makes no progress for {span}, send an alert"
    if rule.prompt:
        words += f' with the prompt "{one_line(rule.prompt, 120)}"'
    if rule.channels:
        words += f" by {_listed([label(channel) for channel in rule.channels])}"
    if rule.cooldown_s:
        words += f", at most once in {units.show_duration(rule.cooldown_s)}"
    return f"{rule.id}{'' if rule.enabled else ' (disabled)'}: {words}"


def label(channel: Channel) -> str:
    try:
        return channel.label
    except ValueError:  # An address written by hand may not even have a host.
        return f"--{channel.kind}"


def public(raw: Raw) -> Raw:
    """The rule with each channel as its label, since an address can be a secret."""
    if not isinstance(action := raw.get("action"), dict):
        return raw
    hidden = {}
    for kind in action.keys() & KINDS:
        targets = action[kind] if isinstance(action[kind], list) else [action[kind]]
        hidden[kind] = [
            masked(target) if kind == "on_alert" else label(Channel(kind, str(target)))
            for target in targets
        ]
    return raw | {"action": action | hidden}


def changes(before: Raw, after: Raw) -> list[dict[str, Any]]:
    """Each with a dotted `key`, and its value `before` and `after`."""
    old, new, shown_old, shown_new = (
        dict(_flat(each)) for each in (before, after, public(before), public(after))
    )
    return [
        {"key": key, "before": shown_old.get(key), "after": shown_new.get(key)}
        for key in old | new
        if old.get(key) != new.get(key)
    ]


def show_change(change: dict[str, Any]) -> str:
    before, after = (
        "(none)" if value is None else one_line(json.dumps(value, ensure_ascii=False), 120)
        for value in (change["before"], change["after"])
    )
    return f"{one_line(change['key'], 60)}: {before} -> {after}"


def summary_message(
    rule: AlertRule, projects: list[dict[str, Any]], times: dict[str, str], now: float
) -> Message:
    lines = [line for facts in projects for line in _summary_lines(facts)]
    title = f"{units.show_count(len(projects), 'project')}, since {times['since_at']}"
    lines = lines or ["no project is in its scope; `pulse rules project list` shows why"]
    return _message(rule, title, lines, times | {"projects": projects}, "info", now)


def news_message(rule: AlertRule, found: list[tuple[Project, Occurrence]], now: float) -> Message:
    newest = found[::-1][:_MOST_EVENTS]
    headlines = [f"{project.name}: {each.headline}" for project, each in newest]
    lines = []
    for headline, (project, each) in zip(headlines, newest, strict=True):
        details = [*each.details, f"in: {project.path}"]
        lines += [headline, *(f"  {line}" for line in details)] if found[1:] else details
    title = headlines[0] + (f" (and {len(found) - 1:,} more)" if found[1:] else "")
    events = [{"project": at.name, "path": at.path, **each.facts} for at, each in newest]
    tone = "success" if all(event.get("exit_code") == 0 for event in events) else "warning"
    return _message(rule, title, lines, {"count": len(found), "events": events}, tone, now)


def _message(
    rule: AlertRule, title: str, lines: list[str], facts: dict[str, Any], tone: str, now: float
) -> Message:
    trigger = rule.raw["trigger"]["type"].strip().lower()
    data = {"rule": rule.id, "trigger": trigger, "prompt": rule.prompt, "fired_at": units.utc(now)}
    lines = fitted(lines, "more lines, in the JSON", lines=150, size=6000)
    body = "\n".join([rule.prompt, *lines] if rule.prompt else lines)
    return Message(one_line(f"{rule.id}: {title}", 400), plain(body), data | facts, tone)


def _summary_lines(facts: dict[str, Any]) -> list[str]:
    live, ended = units.show_count(facts["unfinished_count"], "run"), facts["ended_count"]
    counts = f"{live} unfinished; {ended:,} ended, of which {facts['failed_count']:,} failed"
    lists = {
        "goal": filter(None, [facts["goal"]]),
        "run": (
            f"{run['run']} {run['state']} {overview.show_progress(run['done'], run['total'])}"
            for run in facts["unfinished"]
        ),
        "failed": filter(None, [", ".join(facts["failed"])]),
        "struck out": facts["struck_out"],
        "blocked": facts["blockers"],
        "to do": facts["next_steps"][:1],
        "problem": facts["problems"],
    }
    details = [f"  {label}: {one_line(item)}" for label, items in lists.items() for item in items]
    return [f"{facts['project']}: {counts}", *details]


def _when(schedule: Schedule) -> str:
    days = {7: "day", 5: "weekday"}.get(len(schedule.days)) or DAYS[min(schedule.days)].title()
    return f"every {days} at {schedule.at:%H:%M} {schedule.zone or 'local time'}"


def _where(rule: AlertRule) -> str:
    if isinstance(rule.scope, str):
        return "the active projects" if rule.scope == "active" else "all projects"
    return one_line(_listed(list(rule.scope)), 200)


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _flat(value: Raw, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, each in value.items():
        if isinstance(each, dict) and not prefix:
            yield from _flat(each, f"{key}.")
        else:
            yield prefix + key, each
