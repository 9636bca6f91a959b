"""The manifest: the only projects that rules ever look at."""

import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

import checkpoint
from pulse.base import stored, units
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace, work_folder
from pulse.fleet.rules import model
from pulse.fleet.rules.model import AlertRule
from pulse.fleet.rules.places import ListFile, Places
from pulse.runs import history, lookup


class Project(NamedTuple):
    name: str
    path: str
    #: Nothing that happened before this is news.
    added: float = 0.0

    @property
    def workspace(self) -> Workspace:
        # Not `Workspace.find`: under PULSE_WORK_DIR every project would be the same one.
        return Workspace(work_folder(self.path))

    @property
    def state(self) -> str:
        """`active`, `missing`, or `complete` if its STATE.md is and nothing has run since."""
        if not os.path.isdir(self.path):
            return "missing"
        workspace = self.workspace
        with suppress(OSError, LookupError, TypeError, ValueError):
            plan = checkpoint.read(workspace.state_file)
            if plan and plan.complete and not lookup.unfinished(workspace):
                last = next(history.newest_first(workspace, event="ended"), None)
                closed = int(os.path.getmtime(workspace.state_file))
                if not last or units.epoch(last["ended_at"]) < closed:
                    return "complete"
        return "active"


class Manifest:
    def __init__(self, places: Places) -> None:
        self._file = ListFile(places.manifest, "projects")
        self.projects = [self._parse(entry) for entry in self._file.entries]
        self._states: dict[Project, str] = {}

    def state(self, project: Project) -> str:
        if project not in self._states:
            self._states[project] = project.state
        return self._states[project]

    def find(self, target: str) -> Project:
        """The project with this name or path. Raises PulseError."""
        matches = [each for each in self.projects if each.name == target]
        matches = matches or [each for each in self.projects if each.path == self._path(target)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            paths = " and ".join(each.path for each in matches[:3])
            raise PulseError(f"the project {target!r} is ambiguous: it is {paths}; give its path")
        raise PulseError(f"no project is called {target!r}; next: pulse rules project add PATH")

    def in_scope(self, rule: AlertRule) -> tuple[list[Project], list[str]]:
        """The rule's projects, and the problems, each worded the same whichever rule meets it."""
        if not self._file.exists:
            where = self._file.path
            return [], [f"there is no manifest at {where}; next: pulse rules project add PATH"]
        chosen, problems = self.projects if isinstance(rule.scope, str) else [], []
        for target in () if isinstance(rule.scope, str) else rule.scope:
            try:
                chosen.append(self.find(target))
            except PulseError as error:
                problems.append(str(error))
        problems += [_vanished(each) for each in chosen if self.state(each) == "missing"]
        wanted = ("active",) if rule.scope == "active" else ("active", "complete")
        present = {each.path: each for each in chosen if self.state(each) in wanted}
        return list(present.values()), problems

    def add(self, folder: str, name: str | None) -> tuple[Project, bool]:
        """The project that holds `folder`, and whether it is new. A known one may be renamed."""
        if not os.path.isdir(folder):
            raise UsageError(f"{folder}: no such folder")
        path = os.path.realpath(folder)
        path = Workspace.find(path).git_root or path
        known = [index for index, each in enumerate(self.projects) if each.path == path]
        if known and not name:
            return self.projects[known[0]], False
        if known:
            entry = self._file.entries[known[0]]
            entry["name"] = name
        else:
            # To the millisecond, so that a run which ended just before is not taken for news.
            added_at = f"{units.utc(now := time.time())[:-1]}.{int(now % 1 * 1000):03}Z"
            entry = {"name": name or _name_for(path), "path": path, "added_at": added_at}
            self._file.entries.append(entry)
        self.projects = [self._parse(each) for each in self._file.entries]
        self._file.save()
        return self._parse(entry), not known

    def remove(self, target: str) -> Project:
        is_name = any(each.name == target for each in self.projects)
        project = self.find(target if is_name or not looks_like_path(target) else located(target))
        index = self.projects.index(project)
        del self.projects[index], self._file.entries[index]
        self._file.save()
        return project

    def _parse(self, entry: Any) -> Project:
        try:
            if not isinstance(entry, dict) or not isinstance(entry.get("path"), str):
                raise ValueError('each project should be like {"name": "api", "path": "/src/api"}')
            path = self._path(entry["path"])
            added = units.epoch(str(entry["added_at"])) if entry.get("added_at") else 0.0
            return Project(model.name(entry.get("name") or _name_for(path), "name"), path, added)
        except ValueError as error:
            raise stored.damaged(self._file.path, str(error)) from None

    def _path(self, text: str) -> str:
        # From the manifest's folder, since cron's current folder is nobody's choice.
        return located(os.path.join(os.path.dirname(self._file.path), os.path.expanduser(text)))


def looks_like_path(target: str) -> bool:
    return target in (".", "..") or "/" in target or os.sep in target


def located(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _name_for(path: str) -> str:
    name = "".join(char if char.isprintable() else "?" for char in os.path.basename(path))
    return name.strip()[:100] or "project"


def _vanished(project: Project) -> str:
    return (
        f"the project {project.name!r} has vanished: there is no folder {project.path}; "
        "`pulse rules project remove` forgets it"
    )
