"""What one tick must leave for the next.

ticks.json    written by the tick that holds the lock
starts.json   written by `add` and `update`: when each rule began to apply
"""

from collections.abc import Collection
from typing import Any

from pulse.base import stored
from pulse.fleet.rules.model import Rule
from pulse.fleet.rules.places import Places
from pulse.runs.result import JsonObject

VERSION = 1
_TICKS, _STARTS = "ticks.json", "starts.json"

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
    message: list[Any] = []  # noqa: RUF012
    #: Digests of the channels that have it. Their addresses are secrets, and are not kept.
    taken: list[str] = []  # noqa: RUF012


class TickState:
    def __init__(self, places: Places) -> None:
        """Raises `stored.Unreadable`."""
        self._path = places.state(_TICKS)
        value = stored.load(self._path, VERSION) or {}
        try:
            self.ticked = float(value.get("ticked", 0))
            self.ledgers = {id_: _ledger(each) for id_, each in value.get("ledgers", {}).items()}
            self.outbox = [_letter(each) for each in value.get("outbox", ())]
            self.reported = [str(problem) for problem in value.get("reported", ())]
            #: By the folder of each live run, what it has printed so far.
            self.baselines: dict[str, dict[str, Any]] = dict(value.get("baselines", {}))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise stored.damaged(self._path, repr(error)) from None

    def save(self) -> None:
        kept = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        stored.save(self._path, VERSION, kept, durable=True)


def starts(places: Places) -> Starts:
    path = places.state(_STARTS)
    try:
        found = (stored.load(path, VERSION) or {"starts": {}})["starts"]
        return {id_: (str(mark), float(time)) for id_, (mark, time) in found.items()}
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise stored.damaged(path, repr(error)) from None


def note_starts(places: Places, fresh: list[Rule], ids: Collection[str], now: float) -> None:
    """The caller holds `places.editing()`."""
    kept = {id_: start for id_, start in starts(places).items() if id_ in ids}
    kept |= {rule.id: (rule.fingerprint, now) for rule in fresh}
    stored.save(places.state(_STARTS), VERSION, {"starts": kept}, durable=True)


def _ledger(value: dict[str, Any]) -> RuleState:
    trails = {
        path: ProjectCursor(
            since=float(each["since"]), looked=float(each["looked"]), told={**each["told"]}
        )
        for path, each in (value.get("trails") or {}).items()
    }
    return RuleState(value, since=float(value["since"]), fired=float(value["fired"]), trails=trails)


def _letter(value: dict[str, Any]) -> PendingMessage:
    title, body, data, tone = value["message"]
    message = [str(title), str(body), dict(data), str(tone)]
    return PendingMessage(rule=str(value["rule"]), message=message, taken=list(value["taken"]))
