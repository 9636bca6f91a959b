"""One thing that waits on a person, and the ways in which it stops waiting."""

import os
from typing import Any, Literal, NamedTuple, TypedDict, get_args

from pulse.base import units
from pulse.base.errors import PulseError
from pulse.platform.model import ProcessId
from pulse_io.text import one_line, short_hash

Kind = Literal["alert", "proposal", "escalation", "strikes", "question", "failure"]
Settled = Literal["answered", "acknowledged", "resolved"]
State = Literal["open", "waiting", "escalated", "lost", "unknown"] | Settled


class WorkerReport(TypedDict):
    #: For programs, and for people.
    facts: dict[str, Any]
    lines: list[str]
    #: Its last movement, and a mark of each channel that was to be told.
    moved: float
    channels: list[str]


class QueueItem(NamedTuple):
    ref: str
    kind: Kind
    summary: str
    next: str
    opened: float
    state: State = "open"
    run: str = ""
    details: list[str] = []  # noqa: RUF012
    #: The report on each worker of an escalation, by its id.
    workers: dict[str, WorkerReport] = {}  # noqa: RUF012
    settled: float = 0.0
    #: A person's answer, or the evidence that resolved it.
    closing: str = ""

    #: The id of the run or worker that was alerted on, or the key of a count of strikes.
    about: str = ""
    #: Tells one spell of trouble from the next.
    spell: str = ""
    #: The process that waits for the answer, or that the alert is about.
    process: tuple[()] | ProcessId = ()
    #: The folder that it proposes to remove.
    worktree: str = ""
    #: Its cause has gone. Until then a settled item is kept, so that it is not raised again.
    over: bool = False
    #: The store's count of changes when it was first written, and when it last changed.
    first: int = 0
    last: int = 0

    @property
    def is_open(self) -> bool:
        return self.state not in get_args(Settled)

    @property
    def who(self) -> str:
        """The id of its run or its worker, if it has one."""
        return self.run if self.kind == "strikes" else self.run or self.about

    @property
    def fingerprint(self) -> str:
        """Differs when there is news. A stall that has merely grown longer is none."""
        said = (self.kind, self.state, self.next, self.spell, sorted(self.workers))
        return short_hash(ascii(said))

    def resolved(self, evidence: str, now: float) -> "QueueItem":
        if not self.is_open:
            return self._replace(over=True)
        return self._replace(state="resolved", closing=evidence, settled=now, over=True)

    def answered(self, answer: str | None, now: float) -> "QueueItem":
        state: State = "acknowledged" if answer is None else "answered"
        over = self.over or self.kind == "question"
        return self._replace(state=state, closing=answer or "", settled=now, over=over)

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": self.ref,
            "kind": self.kind,
            "state": self.state,
            "run": self.who or None,
            "summary": self.summary,
            "next": self.next if self.is_open else None,
            "details": self.details,
            "workers": [report["facts"] for report in self.workers.values()],
            "opened_at": units.utc(self.opened),
            "settled_at": None if self.is_open else units.utc(self.settled),
            "answer": self.closing if self.state == "answered" else None,
            "evidence": self.closing if self.state == "resolved" else None,
        }


#: By reference.
Items = dict[str, QueueItem]


def find(items: Items, ref: str) -> QueueItem:
    if ref not in items:
        raise PulseError(f"no item {one_line(ref, 40)!r} in the queue; `pulse queue` lists them")
    return items[ref]


def new_ref(letter: str, items: Items) -> str:
    """Random, so that a reference from a queue that has been replaced settles nothing here."""
    while (ref := letter + os.urandom(3).hex()) in items:
        pass
    return ref


def oldest_first(items: Items) -> list[QueueItem]:
    return sorted(items.values(), key=lambda item: (item.opened, item.first))
