"""pulse's entries in a host's settings: finding them, adding them and taking them out."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pulse.agents.events import Moment
from pulse.agents.hosts import Host
from pulse.agents.jsontext import JsonText, Path

_TIMEOUT_S = 30
#: It may be reached by a path or through `uv run`. A line that also does other things is not ours.
_OURS = r"""(?:[^;&|\n]*[/\\ '"])?pulse(?:\.exe)?['"]? hook \w+(?: --wrap| --shell)*(?:; exit 0)?"""


class HookEntry(NamedTuple):
    event: str
    matcher: object
    command: str
    #: Leads to the object that holds `command`.
    path: Path


def check(host: Host, settings: Any) -> None:
    """Raises ValueError unless there is a place for hooks in these settings."""
    if not isinstance(settings, dict):
        raise ValueError("it should hold an object, in { }")
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise ValueError('"hooks" should be an object, in { }')
    for event in host.events:
        if not isinstance(hooks.get(event, []), list):
            raise ValueError(f'"hooks.{event}" should be a list, in [ ]')
    if "version" in host.frame and settings.get("version", 1) != 1:
        raise ValueError(f"it has version {settings['version']!r}, and pulse knows only 1")


def entries(document: JsonText) -> Iterator[HookEntry]:
    for event, groups in document.value.get("hooks", {}).items():
        for at, group in _objects(groups):
            # Cursor lists handlers directly. The others put them in groups, under a matcher.
            inner = [(("hooks", index), each) for index, each in _objects(group.get("hooks"))]
            for path, handler in [((), group), *inner]:
                if re.fullmatch(_OURS, command := str(handler.get("command")).strip()):
                    yield HookEntry(
                        event, group.get("matcher"), command, ("hooks", event, at, *path)
                    )


def connect(document: JsonText, host: Host, command: str) -> None:
    """Leave exactly one entry for each event. One that is there keeps its place and its timeout."""
    for key in (*host.frame, "hooks"):
        if key not in document.value:
            document.add((), host.frame.get(key, {}), key=key)
    for event, moment in host.events.items():
        matcher = _matcher(host, moment)
        present = [entry for entry in entries(document) if entry.event == event]
        kept = next((entry for entry in present if (entry.matcher or None) == matcher), None)
        entry = host.hook_entry({"matcher": matcher} if matcher else {}, command, _TIMEOUT_S)
        if kept and kept.command != command:
            document.replace((*kept.path, "command"), command)
        if not kept and event in document.value["hooks"]:
            document.add(("hooks", event), entry)
        elif not kept:
            document.add(("hooks",), [entry], key=event)
        _remove(document, [entry for entry in present if entry is not kept])


def disconnect(document: JsonText, host: Host) -> None:
    present = list(entries(document))
    _remove(document, present)
    if present and "hooks" not in host.frame and not document.value["hooks"]:
        document.remove(("hooks",))


def _remove(document: JsonText, unwanted: list[HookEntry]) -> None:
    """Take entries out, with each group and event that held nothing else."""
    for entry in reversed(unwanted):  # Last first, so that the paths of the others hold.
        path, groups = entry.path, document.value["hooks"][entry.event]
        if len(path) > 3 and len(groups[path[2]]["hooks"]) == 1:
            path = path[:3]
        document.remove(path[:2] if len(path) == 3 and len(groups) == 1 else path)


def _matcher(host: Host, moment: Moment) -> str | None:
    if moment in ("start", "stop"):
        return None
    # A read is looked at once, at the moment when the model can be told about it.
    reads = moment == ("before" if host.early_notes else "after")
    return "|".join(host.shell_tools + (host.read_tools if reads else ()))


def _objects(items: object) -> list[tuple[int, dict[str, Any]]]:
    listed = enumerate(items) if isinstance(items, list) else ()
    return [(at, item) for at, item in listed if isinstance(item, dict)]
