"""`pulse agents`: set a coding agent up to use pulse."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from pulse.agents import hosts, installation
from pulse.agents.edits import Change
from pulse.agents.installation import Plan, Site
from pulse.base.workspace import shown
from pulse.cli import output
from pulse.cli.options import Command, argument, flag
from pulse_io.text import decode, fitted, one_line

_HOSTS = "claude, codex, gemini, opencode or cursor."
_DONE = {"create": "created", "update": "updated", "delete": "deleted", "keep": "unchanged"}
_MOST_DIFF_LINES = 100


class AgentsEdit(Command):
    host: hosts.Host = argument("HOST", _HOSTS, parse=hosts.named)
    user: bool = flag("Your own settings, for every project, instead of this project's.")
    dry_run: bool = flag("Show what would change, and change nothing.")

    @property
    def site(self) -> Site:
        return Site.here(self.host, user=self.user)

    def conclude(self, plan: Plan, next_step: str | None = None) -> int:
        if not self.dry_run:
            installation.carry_out(self.site, plan)
        changed = any(change.action != "keep" for change in plan.changes)
        next_step = next_step if changed and not self.dry_run else None
        changes = [change for change in plan.changes if (change.old, change.new) != (None, None)]
        value = {
            "host": self.host.name,
            "dry_run": self.dry_run,
            "changed": changed,
            "files": [{"path": change.path, "action": change.action} for change in changes],
            "notes": plan.notes,
            "next": next_step,
        }
        lines = [line for change in changes for line in self._told(change)]
        lines = (lines or ["nothing of pulse's is there"]) + [f"note: {n}" for n in plan.notes]
        output.report(self.json, value, lines + ([f"next: {next_step}"] if next_step else []))
        return 0

    def _told(self, change: Change) -> Iterator[str]:
        if not self.dry_run or change.action == "keep":
            yield f"{_DONE[change.action]} {shown(change.path)}"
            return
        yield f"would {change.action} {shown(change.path)}"
        if not change.path.endswith(".md"):
            diff = [line[:72] for line in _differences(change)]
            yield from (f"  {line}" for line in fitted(diff, "more lines", lines=_MOST_DIFF_LINES))


class AgentsInstall(AgentsEdit):
    """Add pulse's hooks to an agent's settings, and give it the skill. All else there is kept."""

    shell: bool = flag("Run every command through pulse-shell, which explains and ends a hang.")
    wrap: bool = flag("Have the hook put known builds and tests under `pulse run` by itself.")

    def execute(self) -> int:
        plan = installation.plan_install(self.site, wrap=self.wrap, shell=self.shell)
        return self.conclude(plan, f"restart {self.host.title}{self.host.also_to_do}")


class AgentsUninstall(AgentsEdit):
    """Take away all that `install` added."""

    def execute(self) -> int:
        return self.conclude(installation.plan_uninstall(self.site))


class AgentsStatus(Command):
    """Say which agents have pulse's hooks, in this project and for you."""

    host: hosts.Host | None = argument("HOST", _HOSTS, parse=hosts.named, default=None)
    user: bool = flag("Only your own settings.")

    def execute(self) -> int:
        found = [
            installation.status(Site.here(host, user=user))
            for host in ([self.host] if self.host else hosts.HOSTS.values())
            for user in ((True,) if self.user else (False, True))
        ]
        rows = [("HOST", "SCOPE", "HOOKS", "SHELL", "SKILL", "SETTINGS"), *map(_row, found)]
        output.report(self.json, {"hosts": found}, output.table(rows))
        output.say_each([problem for each in found if (problem := each["problem"])])
        return 0


class AgentsCommand(Command):
    """Install pulse's hooks and skill for Claude Code, Codex, Gemini CLI, opencode or Cursor."""

    subcommands = {"install": AgentsInstall, "uninstall": AgentsUninstall, "status": AgentsStatus}


def _differences(change: Change) -> Iterator[str]:
    """No context, and no line that only gains a comma: the user's lines may hold tokens."""
    old, new = (decode(data or b"").splitlines() for data in (change.old, change.new))
    before, after = ([line.rstrip(", ") for line in lines] for lines in (old, new))
    matcher = SequenceMatcher(None, before, after)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            yield from (f"- {line}" for line in old[old_start:old_end])
            yield from (f"+ {line}" for line in new[new_start:new_end])


def _row(found: dict[str, Any]) -> tuple[str, ...]:
    hooks = found["state"] + (", wrapping" if found["wrap"] else "")
    shell, skill = ("yes" if found[key] else "no" for key in ("shell", "skill"))
    return found["host"], found["scope"], hooks, shell, skill, one_line(shown(found["path"]))
