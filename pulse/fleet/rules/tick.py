"""One pass over the rules: find what is due, write that down, and only then send it."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from pulse.base import units
from pulse.fleet.rules import memory, wording
from pulse.fleet.rules.memory import PendingMessage, ProjectCursor, RuleState, TickState
from pulse.fleet.rules.model import AlertRule, OnEvent, Schedule, Threshold
from pulse.fleet.rules.news import Occurrence, ProjectState, summarize
from pulse.fleet.rules.places import Places, digest
from pulse.fleet.rules.projects import Manifest, Project
from pulse.fleet.rules.rules_file import RulesFile
from pulse.platform import locks
from pulse.watcher import channels
from pulse.watcher.channels import Channel, Message

_TURN_S = 60.0
_MOST_PENDING = 200
_DAY_S = 86400


class Delivery(TypedDict):
    rule: str
    channel: str
    #: Why it was not delivered.
    problem: str | None


class TickReport(NamedTuple):
    fired: list[Message]
    deliveries: list[Delivery]
    #: What is wrong with projects, and was not wrong at the last tick.
    problems: list[str]
    #: What is wrong with rules. This is told at every tick, as they can never fire.
    invalid: list[str]


def tick(
    places: Places, given: Sequence[Channel] = (), clock: Callable[[], float] = time.time
) -> TickReport:
    """`given` are channels for every rule. A tick that finds another at work waits its turn."""
    with locks.holding(places.state("tick.lock"), within=_TURN_S):
        with places.editing():
            file, manifest, starts = RulesFile(places), Manifest(places), memory.starts(places)
            now = clock()
        if not file.exists:  # Perhaps only for the moment in which an editor saves it.
            return TickReport([], [], [], [])
        rules, invalid = file.read()
        ticks = memory.ticks(places)
        state = ticks.read() or TickState(baselines={})
        # A rule with a slip in it keeps its place until it is mended.
        state.ledgers = {id_: state.ledgers[id_] for id_ in file.ids if id_ in state.ledgers}
        for rule in rules:
            start = starts.get(rule.id)
            state.ledgers[rule.id] = _rule_state(rule, state, start, file.modified, now)
        enabled = [rule for rule in rules if rule.enabled]
        this = _Tick(manifest, state, now)
        fired = [(rule, message) for rule in enabled if (message := this.consider(rule))]
        problems = this.close()

        routes = {rule.id: list(dict.fromkeys((*given, *rule.channels))) for rule in enabled}
        wanted = set(file.ids) - {rule.id for rule in rules if not rule.enabled}
        messages = [
            PendingMessage(rule=rule.id, message=tuple(m)) for rule, m in fired if routes[rule.id]
        ]
        waiting = [pending for pending in state.outbox if pending.rule in wanted]
        state.outbox = waiting[-_MOST_PENDING:] + messages
        ticks.write(state)  # Before sending, so that a crash loses no message.
        if deliveries := _deliver(state, routes):
            ticks.write(state)
    return TickReport([message for _, message in fired], deliveries, problems, invalid)


def _rule_state(
    rule: AlertRule, state: TickState, start: tuple[str, float] | None, modified: float, now: float
) -> RuleState:
    """The rule's state, begun afresh if the rule is new or its trigger is."""
    known, schedule = state.ledgers.get(rule.id), rule.trigger
    if not rule.enabled:
        since = max(now, known.since if known else 0)
    elif start and start[0] == rule.fingerprint and start[1] > state.ticked:
        since = start[1]
    elif known and known.fingerprint == rule.fingerprint:
        # A clock that was once far ahead must not silence the rule until that day comes.
        return known if known.since < now + 2 * _DAY_S else RuleState(known, since=now, fired=0.0)
    elif not known and isinstance(schedule, Schedule):
        since = schedule.eve(now)  # Written by hand, who knows when: today's slot still counts.
    else:
        since = min(modified, now)
    return RuleState(fingerprint=rule.fingerprint, since=since, fired=known.fired if known else 0.0)


class _Tick:
    def __init__(self, manifest: Manifest, state: TickState, now: float) -> None:
        self._manifest, self._state, self._now = manifest, state, now
        self._projects: dict[Project, ProjectState] = {}
        self._problems: list[str] = []

    def consider(self, rule: AlertRule) -> Message | None:
        """What the rule has to say now, which from here on counts as said."""
        progress, trigger = self._state.ledgers[rule.id], rule.trigger
        projects, problems = self._manifest.in_scope(rule)
        self._problems += problems
        # What falls due during a cooldown is held until it is over, not dropped.
        cooling = 0 <= self._now - progress.fired < rule.cooldown_s
        if isinstance(trigger, Schedule):
            message = None if cooling else self._summary(rule, trigger, progress, projects)
        else:
            message = self._news(rule, trigger, progress, projects, hold=cooling)
        if message:
            progress.fired = self._now
        return message

    def close(self) -> list[str]:
        """The problems that are new. One that goes away and comes back is new again."""
        state, projects = self._state, self._projects.values()
        unreadable = (problem for watched in projects for problem in watched.problems)
        current, before = list(dict.fromkeys((*self._problems, *unreadable))), set(state.reported)
        state.reported, state.ticked = current, self._now
        live = {p.project.workspace.private("runs", run) for p in projects for run in p.unfinished}
        state.baselines = {run: seen for run, seen in state.baselines.items() if run in live}
        return [problem for problem in current if problem not in before]

    def _summary(
        self, rule: AlertRule, schedule: Schedule, progress: RuleState, projects: list[Project]
    ) -> Message | None:
        if (slot := schedule.due(progress.since, self._now)) is None:
            return None
        progress.since = slot
        since = progress.fired or self._now - _DAY_S * (7 if len(schedule.days) == 1 else 1)
        facts = [summarize(project, since) for project in projects]
        times = {"due_at": units.utc(slot), "since_at": units.utc(since)}
        return wording.summary_message(rule, facts, times, self._now)

    def _news(
        self,
        rule: AlertRule,
        trigger: OnEvent | Threshold,
        progress: RuleState,
        projects: list[Project],
        *,
        hold: bool,
    ) -> Message | None:
        # A project that is out of reach keeps its cursor, and one taken out of the scope does not.
        manifest, state = self._manifest, self._state
        kept = {p.path for p in manifest.projects if p in projects or manifest.state(p) != "active"}
        cursors = {path: cursor for path, cursor in (progress.trails or {}).items() if path in kept}
        fresh: list[tuple[Project, Occurrence]] = []
        for project in projects:
            watched = self._projects.setdefault(
                project, ProjectState(project, state.baselines, self._now)
            )
            since = max(progress.since, project.added, state.ticked)
            cursor = cursors.setdefault(project.path, ProjectCursor(since=since, told={}))
            cursor.since = min(cursor.since, self._now)  # The clock may have been set back.
            found = watched.news(trigger, cursor.since, min(cursor.looked, self._now))
            if watched.whole and not hold:
                told = cursor.told or {}
                fresh += [(project, each) for each in found if told.get(each.subject) != each.mark]
                # While a run lasts, a moment's unknown must not make its stall news again.
                lasting = {key: mark for key, mark in told.items() if key in watched.unfinished}
                cursor.update(looked=self._now, told=lasting | {e.subject: e.mark for e in found})
        progress.trails = cursors
        return wording.news_message(rule, fresh, self._now) if fresh else None


def _deliver(state: TickState, routes: dict[str, list[Channel]]) -> list[Delivery]:
    """Offer each message to those of its rule's channels that lack it: a mended address gets it."""
    offers = [
        (pending, channel)
        for pending in state.outbox
        for channel in routes.get(pending.rule, ())
        if _key(channel) not in pending.taken
    ]
    messages = [(channel, Message(*pending.message)) for pending, channel in offers]
    deliveries = []
    for (pending, channel), problem in zip(offers, channels.deliver(messages), strict=True):
        label = wording.label(channel)
        deliveries.append(Delivery(rule=pending.rule, channel=label, problem=problem))
        if not problem:
            pending.taken.append(_key(channel))
    state.outbox = [pending for pending in state.outbox if not _is_done(pending, routes)]
    return deliveries


def _is_done(pending: PendingMessage, routes: dict[str, list[Channel]]) -> bool:
    route = routes.get(pending.rule, ())
    return bool(route) and all(_key(channel) in pending.taken for channel in route)


def _key(channel: Channel) -> str:
    return digest(f"{channel.kind} {channel.target}")
