"""What one tick must leave for the next.

ticks.json    written by the tick that holds the lock
starts.json   written by `add` and `update`: when each rule began to apply
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from pulse.base import stored
from pulse.fleet.rules.model import AlertRule
from pulse.fleet.rules.places import Places
from pulse.runs.result import JsonObject

VERSION = 1

#: By a rule's id, its fingerprint and a time.
Starts = dict[str, tuple[str, float]]


class ProjectCursor(JsonObject):
    """How far one rule has got in one project."""

    #: When the project came into the rule's scope.
    since: float = 0.0
    looked: float = 0.0
    #: What it has told of, each with a mark that changes if it happens anew.
    told: dict[str, str] | None = None


class RuleState(JsonObject):
    """One rule."""

    fingerprint: str = ""
    #: Nothing up to this time is due. A schedule moves it to each slot that it fires for.
    since: float = 0.0
    fired: float = 0.0
    #: By the path of each project.
    trails: dict[str, ProjectCursor] | None = None


class PendingMessage(JsonObject):
    """A message that some channel has yet to take."""

    rule: str = ""
    #: The fields of a `channels.Message`.
    message: tuple[str, str, dict[str, Any], str] = ("", "", {}, "")
    #: Digests of the channels that have it. Their addresses are secrets, and are not kept.
    taken: list[str] = []  # noqa: RUF012


class TickState(JsonObject):
    ticked: float = 0.0
    #: By the id of each rule.
    ledgers: dict[str, RuleState] = {}  # noqa: RUF012
    outbox: list[PendingMessage] = []  # noqa: RUF012
    reported: list[str] = []  # noqa: RUF012
    #: By the folder of each live run, what it has printed so far.
    baselines: dict[str, dict[str, Any]] = {}  # noqa: RUF012


class _StartsFile(NamedTuple):
    starts: Starts


def ticks(places: Places) -> stored.File[TickState]:
    return stored.File(places.state("ticks.json"), VERSION, TickState, durable=True)


def starts(places: Places) -> Starts:
    return (_starts(places).read() or _StartsFile({})).starts


def note_starts(places: Places, fresh: list[AlertRule], ids: Collection[str], now: float) -> None:
    """The caller holds `places.editing()`."""
    kept = {id_: start for id_, start in starts(places).items() if id_ in ids}
    _starts(places).write(_StartsFile(kept | {rule.id: (rule.fingerprint, now) for rule in fresh}))


def _starts(places: Places) -> stored.File[_StartsFile]:
    return stored.File(places.state("starts.json"), VERSION, _StartsFile, durable=True)
