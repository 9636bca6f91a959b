"""What each agent session has already been through, so that a hook does nothing twice."""

from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse_io.text import short_hash

_REMEMBERED = 500


class Told(NamedTuple):
    told: list[str]


def news(workspace: Workspace, session: str, topics: list[str]) -> list[str]:
    """The topics that this session meets for the first time. From now on they are known.

    Raises OSError or `stored.Unreadable`.
    """
    workspace.make(".pulse")
    file = stored.File(workspace.private("agents.json"), 1, Told)
    marks = {topic: short_hash(session) + short_hash(topic) for topic in topics}
    with locks.holding(workspace.private("agents.lock")):
        known = (file.read() or Told([])).told
        if fresh := [topic for topic, mark in marks.items() if mark not in known]:
            file.write(Told(known[-_REMEMBERED:] + [marks[topic] for topic in fresh]))
    return fresh
