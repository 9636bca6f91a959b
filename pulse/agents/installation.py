"""Putting the hooks and the skill where a host finds them, and taking them away again."""

import os
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from pulse.agents import hook_entries
from pulse.agents.before_tool import pulse_on_path
from pulse.agents.hosts import HOSTS, Host
from pulse.agents.jsontext import Document
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace, shown
from pulse_io import quoting
from pulse_io.files import explain, read_bytes, read_text, replace_file
from pulse_io.text import decode, sniff

_LIMIT = 1 << 20
_SKILL = os.path.join(os.path.dirname(__file__), "SKILL.md")


class Change(NamedTuple):
    """A file's bytes before and after. None is no file."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def action(self) -> str:
        if self.old == self.new:
            return "keep"
        return "create" if self.old is None else "delete" if self.new is None else "update"

    def apply(self) -> None:
        if self.action == "delete":
            os.unlink(self.path)
        elif self.action != "keep" and self.new is not None:
            target = os.path.realpath(self.path)  # Only the user's own links get this far.
            os.makedirs(os.path.dirname(target), exist_ok=True)
            replace_file(target, self.new, mode=0o644)


class Plan(NamedTuple):
    changes: list[Change]
    notes: list[str]


class Site(NamedTuple):
    """One host's files, in a project or (with None) the user's own."""

    host: Host
    project: str | None

    @classmethod
    def here(cls, host: Host, *, user: bool) -> "Site":
        return cls(host, None if user else Workspace.find().git_root or os.getcwd())

    @property
    def settings(self) -> str:
        return self.host.settings(self.project)

    @property
    def skill(self) -> str:
        return os.path.join(self.host.skills(self.project), "pulse", "SKILL.md")

    def link_on_the_way(self, path: str) -> str | None:
        """A clone can bring links to any of the user's files. Their own dotfiles may be links."""
        while self.project and len(path) > len(self.project):
            if os.path.islink(path):
                return path
            path = os.path.dirname(path)
        return None


class _SettingsFile:
    def __init__(self, site: Site) -> None:
        self._path, self._old = site.settings, _bytes_of(site.settings)
        self._frame = site.host.frame
        data = self._old or b""
        self._encoding, skip = sniff(data)
        self._mark = data[:skip]
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        try:
            text = data[skip:].decode(self._encoding, self._errors)
            self.document = Document(text if text.strip() else "{}\n")
            hook_entries.check(site.host, self.document.value)
        except ValueError as error:
            raise PulseError(f"{shown(self._path)}: {error}; it has been left as it is") from None
        self._as_read = self.document.text

    def change(self) -> Change:
        if self.document.text == self._as_read:
            return Change(self._path, self._old, self._old)
        bare = self.document.strict and self.document.value in ({}, self._frame)
        if bare and not os.path.islink(self._path):
            return Change(self._path, self._old, None)
        new = self._mark + self.document.text.encode(self._encoding, self._errors)
        return Change(self._path, self._old, new)


def plan_install(site: Site, *, wrap: bool) -> Plan:
    host, file = site.host, _SettingsFile(site)
    command = f"{_program()} hook {host.name}" + (" --wrap" if wrap else "")
    hook_entries.connect(file.document, host, host.hook_line(command))
    plan = _with_skill(site, _unless_linked(site, file.change()), _bytes_of(_SKILL))
    if not pulse_on_path():
        plan.notes.append("`pulse` is not on PATH, so the agent cannot run what the hook suggests")
    if not (host.reads_comments or file.document.strict):
        plan.notes.append(f"{host.title} may not read a file with comments or trailing commas")
    if file.document.value.get("disableAllHooks") is True:
        plan.notes.append('"disableAllHooks" is set there, so no hook will run')
    if wrap:
        plan.notes.append("rules that allow or deny a command will not match it once it is wrapped")
    return plan


def plan_uninstall(site: Site) -> Plan:
    file = _SettingsFile(site)
    hook_entries.disconnect(file.document, site.host)
    change = _unless_linked(site, file.change())
    others = [Site(host, site.project) for host in HOSTS.values() if host is not site.host]
    sharing = [each for each in others if each.skill == site.skill and status(each)["events"]]
    if sharing:
        return Plan([change], [f"the skill stays, because {sharing[0].host.title} uses it too"])
    return _with_skill(site, change, None)


def carry_out(site: Site, plan: Plan) -> None:
    for change in plan.changes:
        change.apply()
    for change in plan.changes:
        # The folders that were made for a file go with it, as far as they are empty.
        levels = 3 if change.path == site.skill else 1
        folder = os.path.dirname(change.path)
        with suppress(OSError):
            for _ in range(levels if change.action == "delete" else 0):
                os.rmdir(folder)
                folder = os.path.dirname(folder)


def status(site: Site) -> dict[str, Any]:
    problem, found = None, []
    try:
        found = list(hook_entries.entries(_SettingsFile(site).document))
    except PulseError as error:
        problem = str(error)
    events = [event for event in site.host.events if any(each.event == event for each in found)]
    state = "installed" if len(events) == len(site.host.events) else "partial"
    return {
        "host": site.host.name,
        "scope": "project" if site.project else "user",
        "state": "unknown" if problem else state if events else "absent",
        "path": site.settings,
        "events": events,
        "wrap": any("--wrap" in entry.command for entry in found),
        "skill": site.skill if os.path.isfile(site.skill) else None,
        "problem": problem,
    }


def _unless_linked(site: Site, change: Change) -> Change:
    if change.action != "keep" and (link := site.link_on_the_way(change.path)):
        raise PulseError(
            f"{shown(link)} is a symbolic link, which is not written through in a project; "
            "nothing was changed, and --user edits your own settings instead"
        )
    return change


def _with_skill(site: Site, settings: Change, wanted: bytes | None) -> Plan:
    path = site.skill
    if link := site.link_on_the_way(path):
        return Plan([settings], [f"the skill was left alone: {shown(link)} is a symbolic link"])
    old = _bytes_of(path)
    if old is not None and decode(old).split() != read_text(_SKILL, limit=_LIMIT).split():
        note = f"{shown(path)} differs from this release's skill, so it was kept"
        return Plan([settings], [note + ("; delete it to get that one" if wanted else "")])
    return Plan([settings, Change(path, old, wanted and (old or wanted))], [])


def _program() -> str:
    """The plain word wherever it works, so that the file can be shared with other machines."""
    if pulse_on_path():
        return "pulse"
    # Every shell on Windows takes forward slashes, and Git Bash takes nothing else.
    return quoting.join([sys.executable.replace(os.sep, "/"), "-P", "-m", "pulse"])


def _bytes_of(path: str) -> bytes | None:
    try:
        return read_bytes(path, limit=_LIMIT)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise PulseError(explain(error)) from None
