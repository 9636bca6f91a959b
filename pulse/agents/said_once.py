"""What each agent session has already been through, so that a hook does nothing twice."""

import zlib

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks

VERSION = 1
_REMEMBERED = 500


def news(workspace: Workspace, session: str, topics: list[str]) -> list[str]:
    """The topics that this session meets for the first time. From now on they are known.

    Raises OSError or `stored.Unreadable`.
    """
    workspace.make(".pulse")
    path = workspace.private("agents.json")
    marks = {topic: _mark(session) + _mark(topic) for topic in topics}
    with locks.holding(workspace.private("agents.lock")):
        known = (stored.load(path, VERSION) or {"told": []}).get("told")
        if not isinstance(known, list):
            raise stored.damaged(path, "`told` is not a list")
        fresh = [topic for topic, mark in marks.items() if mark not in known]
        if fresh:
            kept = known[-_REMEMBERED:] + [marks[topic] for topic in fresh]
            stored.save(path, VERSION, {"told": kept})
    return fresh


def _mark(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
