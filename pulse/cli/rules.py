"""`pulse rules`."""

import sys
import time
from typing import Any

from pulse.base import stored, units
from pulse.base.errors import PulseError, UsageError
from pulse.base.secrets import masked
from pulse.base.workspace import shown
from pulse.cli import output
from pulse.cli.options import Command, argument, flag, option
from pulse.cli.rules_options import ChannelOptions, PlaceOptions, RuleOptions, is_json, json_object
from pulse.cli.rules_project import RulesProject
from pulse.fleet.rules import model, tick, wording
from pulse.fleet.rules.model import AlertRule, Raw, Schedule
from pulse.fleet.rules.projects import Manifest
from pulse.fleet.rules.rules_file import RulesFile, checked, merged, overlap
from pulse.watcher import channels
from pulse_io.text import fitted, one_line

_MOST_OVERLAPS = 5


class RulesAdd(RuleOptions):
    """Add a rule, and read it back in plain words.

    Give it an id and one trigger: --daily, --weekdays, --weekly, --on or --no-progress.
    """

    rule: str = argument("RULE", "An id, or the whole rule as JSON (`-` reads it from stdin).")

    def execute(self) -> int:
        patch = self.patch()
        if is_json(self.rule):
            raw = json_object(self.rule)
        elif "type" in patch.get("trigger", ()):
            raw = {"id": self.rule, "scope": {"projects": "active"}}
            raw |= {"trigger": {}, "action": {}, "enabled": True}
        else:
            raise UsageError("give a trigger: --daily, --weekdays, --weekly, --on or --no-progress")
        with RulesFile.edit(self.places) as file:
            rule = file.add(model.patched(raw, patch))
        _read_back(self, file, rule, [f"added {wording.describe(rule)}"], {})
        return 0


class RulesUpdate(RuleOptions):
    """Change a rule, and show the change. Whatever is not mentioned stays."""

    id: str = argument("ID", "The rule's id.")
    changes: str | None = argument("JSON", "Keys to set; null removes one.", default=None)
    merge: str | None = option("ID", str, "Take in this overlapping rule, and remove it.")

    def execute(self) -> int:
        patches = [json_object(self.changes) if self.changes else {}, self.patch()]
        if not (any(patches) or self.merge):
            raise UsageError("nothing to change; see `pulse rules update --help`")
        with RulesFile.edit(self.places) as file:
            raw = before = file.get(self.id)
            if self.merge:
                raw = _merged(checked(before), checked(file.get(self.merge)))
                file.remove(self.merge)
            for patch in patches:
                raw = model.patched(raw, patch)
            rule = file.replace(self.id, raw)
        changes = wording.changes(before, raw)
        lines = [f"{'updated' if changes else 'unchanged'} {wording.describe(rule)}"]
        lines += [f"  {wording.show_change(change)}" for change in changes]
        lines += [f"removed {self.merge}"] if self.merge else []
        _read_back(self, file, rule, lines, {"changes": changes, "removed": self.merge})
        return 0


class RulesRemove(PlaceOptions):
    """Remove a rule, once you have confirmed it."""

    id: str = argument("ID", "The rule's id.")
    yes: bool = flag("Do not ask.", short="-y")

    def execute(self) -> int:
        raw = RulesFile(self.places).get(self.id)
        try:
            words = wording.describe(model.parse(raw))
        except ValueError:
            words = one_line(self.id)
        if not self.yes:
            self._confirm(words)
        with RulesFile.edit(self.places) as file:
            if not self.yes and file.get(self.id) != raw:
                raise PulseError(f"{self.id!r} was changed while you were asked; it is kept")
            file.remove(self.id)
        output.report(self.json, {"rule": wording.public(raw)}, [f"removed {words}"])
        return 0

    def _confirm(self, words: str) -> None:
        if not sys.stdin.isatty():
            cure = self.suggest("remove", self.id, "--yes")
            raise UsageError(
                f"nothing was removed, as there is no terminal to ask on; next: {cure}"
            )
        print(f"{words}\nRemove it? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise PulseError("nothing was removed")


class RulesList(PlaceOptions):
    """List the rules in plain words. Exits 1 if one of them makes no sense."""

    def execute(self) -> int:
        rules, invalid = RulesFile(self.places).read()
        lines = []
        for rule in rules:
            note = one_line(rule.raw.get("description") or "")
            lines += [wording.describe(rule), *([f"  {note}"] if note else [])]
        if not (rules or invalid):
            example = self.suggest("add", "failures", "--on", "failed")
            lines = [f"no rules in {shown(self.places.rules)}; for example: {example}"]
        problems = invalid + _project_problems(self, rules)
        listed = [wording.public(rule.raw) for rule in rules]
        value = {"rules": listed, "path": self.places.rules, "problems": problems}
        output.report(self.json, value, output.for_reader(lines))
        output.say_each(problems)
        return int(bool(invalid))


class RulesTick(ChannelOptions):
    """Fire each rule that is due, once. Run it from cron or a systemd timer.

    Channels given here serve every rule. A message with no channel is printed. Exits 1 if a
    rule makes no sense or a delivery failed; the next tick tries that delivery again.
    """

    def execute(self) -> int:
        given = channels.named_in(self.channels)
        for channel in given:
            channels.check(channel)
        if self.rules and not RulesFile(self.places).exists:
            raise PulseError(f"there are no rules in {self.rules}; next: {self.suggest('add')} ...")
        done = tick.tick(self.places, given)
        fired = masked([{**m.data, "text": f"{m.title}\n{m.body}"} for m in done.fired])
        problems = done.invalid + done.problems
        value = {"fired": fired, "deliveries": done.deliveries, "problems": problems}
        output.report(self.json, value, fitted(_told(fired, done), "more lines, not shown"))
        failures = [
            f"{each['rule']}: not delivered by {each['channel']}: {each['problem']}; "
            "the next tick tries again"
            for each in done.deliveries
            if each["problem"]
        ]
        # Each problem is told only once, so none may be left out.
        for problem in done.problems:
            output.say(problem)
        output.say_each([*dict.fromkeys(failures), *done.invalid])
        return int(bool(failures or done.invalid))


class RulesCommand(Command):
    """Standing rules: scheduled summaries and alerts, across your projects."""

    subcommands = {
        "add": RulesAdd,
        "list": RulesList,
        "update": RulesUpdate,
        "remove": RulesRemove,
        "tick": RulesTick,
        "project": RulesProject,
    }


def _told(fired: list[dict[str, Any]], done: tick.TickReport) -> list[str]:
    routed = {each["rule"] for each in done.deliveries}
    sent = [each for each in done.deliveries if not each["problem"]]
    lines = [f"{each['rule']}: sent by {each['channel']}" for each in sent]
    lines += [line for m in fired if m["rule"] not in routed for line in m["text"].split("\n")]
    # Cron mails whatever is printed.
    return ["nothing is due"] if not (lines or routed) and sys.stdout.isatty() else lines


def _merged(kept: AlertRule, other: AlertRule) -> Raw:
    if not overlap(kept, other):
        raise PulseError(f"{kept.id!r} and {other.id!r} do not overlap, so they were not merged")
    return merged(kept, other)


def _read_back(
    command: PlaceOptions, file: RulesFile, rule: AlertRule, lines: list[str], value: Raw
) -> None:
    due = None
    if rule.enabled and isinstance(rule.trigger, Schedule):
        due = rule.trigger.next_after(time.time())
        lines.append(f"next due: {rule.trigger.show(due)}")
    merges = [_proposal(command, each, rule) for each in file.read()[0] if overlap(each, rule)]
    for merge in merges[:_MOST_OVERLAPS]:
        lines.append(f"it overlaps {merge['rule']}, and the two could be merged into one")
        lines += [f"  {merge['words']}", f"  next: {merge['next']}"]
    problems = _project_problems(command, [rule])
    value |= {"rule": wording.public(rule.raw), "words": wording.describe(rule)}
    value |= {"due_at": due and units.utc(due), "overlaps": merges, "problems": problems}
    output.report(command.json, value, output.for_reader(lines))
    output.say_each(problems)


def _proposal(command: PlaceOptions, kept: AlertRule, other: AlertRule) -> dict[str, str]:
    try:
        words = wording.describe(model.parse(merged(kept, other)))
    except ValueError as error:
        words = f"but first: {error}"
    cure = command.suggest("update", kept.id, "--merge", other.id)
    return {"rule": kept.id, "words": words, "next": cure}


def _project_problems(command: PlaceOptions, rules: list[AlertRule]) -> list[str]:
    try:
        manifest = Manifest(command.places)
    except stored.Unreadable as error:
        return [str(error)]
    found = (problem for rule in rules if rule.enabled for problem in manifest.in_scope(rule)[1])
    return list(dict.fromkeys(found))
