"""Putting the hooks and the skill where a host finds them, and taking them away again."""

import os
import sys
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

from pulse.agents import hook_entries
from pulse.agents.edits import LIMIT, Change, TextFile, bytes_of
from pulse.agents.hosts import HOSTS, Host
from pulse.agents.jsontext import JsonText
from pulse.agents.shell_settings import SCRIPT, ShellSetting
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace, shown
from pulse.platform import NATIVE_SHELL
from pulse_io import quoting
from pulse_io.files import installed_program, read_bytes
from pulse_io.text import decode

_HERE = os.path.dirname(__file__)
#: The checksums of the skills of earlier releases, which are ours to replace.
_OLD_SKILLS = (0x3DDB53A9,)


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
        while self.project and path.startswith(os.path.join(self.project, "")):
            if os.path.islink(path):
                return path
            path = os.path.dirname(path)
        return None


class _SettingsFile(TextFile):
    def __init__(self, site: Site) -> None:
        super().__init__(site.settings)
        self._frame = site.host.frame
        with self.refusing():
            self.document = JsonText(self.text if self.text.strip() else "{}\n")
            hook_entries.check(site.host, self.document.value)
        self._as_read = self.document.text

    def edited(self) -> Change:
        if self.document.text == self._as_read:
            return self.change(self.text)
        bare = self.document.strict and self.document.value in ({}, self._frame)
        return self.change("" if bare and not os.path.islink(self._path) else self.document.text)


def plan_install(site: Site, *, wrap: bool, shell: bool = False) -> Plan:
    host = site.host
    _check_choices(site, wrap=wrap, shell=shell)
    changes, notes = [], []
    if host.events:
        file = _SettingsFile(site)
        flags = " --wrap" * wrap + " --shell" * (shell and host.routed_by_hook)
        line = host.hook_line(f"{_program()} hook {host.name}{flags}")
        hook_entries.connect(file.document, host, line)
        changes.append(file.edited())
        if not (host.reads_comments or file.document.strict):
            notes.append(f"{host.title} may not read a file with comments or trailing commas")
        if file.document.value.get("disableAllHooks") is True:
            notes.append('"disableAllHooks" is set there, so no hook will run')
    if not installed_program("pulse"):
        notes.append("`pulse` is not on PATH, so the agent cannot run what the hook suggests")
    if shell and not (host.routed_by_hook or installed_program(SCRIPT)):
        notes.append(f"`{SCRIPT}` is not on PATH, and --shell has no effect until it is")
    if wrap:
        notes.append("rules that allow or deny a command will not match it once it is wrapped")
    notes += host.shell_caveats(site.project) if shell else []
    return _with_skill(site, Plan(changes + _routing(site, on=shell), notes), wanted=True)


def _check_choices(site: Site, *, wrap: bool, shell: bool) -> None:
    host = site.host
    if shell and NATIVE_SHELL == "powershell":
        raise UsageError("--shell does not work on Windows; install without it")
    if shell and not (host.routed_by_hook or host.shell_settings(site.project)):
        raise UsageError(f"{host.title} has no setting for --shell; install without it")
    if wrap and not host.events:
        raise UsageError(f"{host.title} has no hooks for --wrap; use --shell")


def _routing(site: Site, *, on: bool) -> list[Change]:
    settings = site.host.shell_settings(site.project)
    if on:
        return [_with_line(each, on=True) for each in settings]
    own = Site(site.host, None)
    if not _routed(site) or (site.project and _shares_setting(site, own)):
        return []
    first = _with_line(settings[0], on=False)
    # What keeps the file out of git stays for as long as the file does: it may hold a key.
    return [first, *(_with_line(each, on=False) for each in settings[1:] if first.new is None)]


def _shares_setting(site: Site, own: Site) -> bool:
    """Whether the user's own install rests on the same file as this project's."""
    paths = {each.host.shell_settings(each.project)[0].path for each in (site, own)}
    return len(paths) == 1 and site.settings != own.settings and bool(status(own)["events"])


def _with_line(setting: ShellSetting, *, on: bool) -> Change:
    file = TextFile(setting.path)
    with file.refusing():
        without = setting.removed(file.text)
        if not on:
            return file.change(without)
        return file.change(setting.added(without) if without == file.text else file.text)


def _routed(site: Site) -> bool:
    settings = site.host.shell_settings(site.project)
    return any(_with_line(each, on=False).action != "keep" for each in settings[:1])


def plan_uninstall(site: Site) -> Plan:
    file = _SettingsFile(site)
    hook_entries.disconnect(file.document, site.host)
    hooks = [file.edited()] if site.host.events else []
    plan = Plan(hooks + _routing(site, on=False), [])
    others = [Site(host, site.project) for host in HOSTS.values() if host is not site.host]
    for other in others:
        if other.skill == site.skill and status(other)["state"] in ("installed", "partial"):
            plan.notes.append(f"the skill stays, because {other.host.title} uses it too")
            return _unless_linked(site, plan)
    return _with_skill(site, plan, wanted=False)


def carry_out(site: Site, plan: Plan) -> None:
    for change in plan.changes:
        change.apply()
    # The folders that were made for a file go with it, as far as they are empty.
    top = site.project or os.path.expanduser("~")
    for change in plan.changes:
        folder = os.path.dirname(change.path)
        with suppress(OSError):
            while change.action == "delete" and folder.startswith(os.path.join(top, "")):
                os.rmdir(folder)
                folder = os.path.dirname(folder)


def status(site: Site) -> dict[str, Any]:
    problem, found, shell = None, [], False
    try:
        found = list(hook_entries.entries(_SettingsFile(site).document))
        shell = _routed(site) or any("--shell" in entry.command for entry in found)
    except PulseError as error:
        problem = str(error)
    events = [event for event in site.host.events if any(each.event == event for each in found)]
    present = events or (shell and not site.host.events)
    state = "installed" if len(events) == len(site.host.events) else "partial"
    return {
        "host": site.host.name,
        "scope": "project" if site.project else "user",
        "state": "unknown" if problem else state if present else "absent",
        "path": site.settings,
        "events": events,
        "wrap": any("--wrap" in entry.command for entry in found),
        "shell": shell,
        "skill": site.skill if os.path.isfile(site.skill) else None,
        "problem": problem,
    }


def _unless_linked(site: Site, plan: Plan) -> Plan:
    for change in plan.changes:
        if change.action != "keep" and (link := site.link_on_the_way(change.path)):
            raise PulseError(
                f"{shown(link)} is a symbolic link, which is not written through in a project; "
                "nothing was changed, and --user edits your own settings instead"
            )
    return plan


def _with_skill(site: Site, plan: Plan, *, wanted: bool) -> Plan:
    changes, notes = _unless_linked(site, plan)
    playbook = os.path.join(os.path.dirname(site.skill), "references", "playbook.md")
    if link := site.link_on_the_way(site.skill) or site.link_on_the_way(playbook):
        return Plan(
            changes, [f"the skill was left alone: {shown(link)} is a symbolic link", *notes]
        )
    old, shipped = bytes_of(site.skill), _shipped("SKILL.md")
    if old is not None and _checksum(old) not in (_checksum(shipped), *_OLD_SKILLS):
        note = f"{shown(site.skill)} differs from this release's skill, so it was kept"
        return Plan(changes, [note + ("; delete it to get that one" if wanted else ""), *notes])
    for path, new in ((site.skill, shipped), (playbook, _shipped("playbook.md"))):
        old = bytes_of(path)
        kept = old if old and _checksum(old) == _checksum(new) else new
        changes.append(Change(path, old, kept if wanted else None))
    return Plan(changes, notes)


def _shipped(name: str) -> bytes:
    """A wheel has both files beside this one. A checkout has the playbook at its top."""
    path = os.path.join(_HERE, name)
    return bytes_of(path) or read_bytes(os.path.join(_HERE, "..", "..", name), limit=LIMIT)


def _checksum(data: bytes) -> int:
    """Of the words, so that an editor's or git's line endings make no difference."""
    return zlib.crc32(" ".join(decode(data).split()).encode(errors="replace"))


def _program() -> str:
    """The plain word wherever it works, so that the file can be shared with other machines."""
    if installed_program("pulse"):
        return "pulse"
    # Every shell on Windows takes forward slashes, and Git Bash takes nothing else.
    return quoting.join([sys.executable.replace(os.sep, "/"), "-P", "-m", "pulse"])
