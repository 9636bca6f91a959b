"""What a diagnosis is told about a run, and what it answers."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict

Cause = Literal[
    "stopped",
    "input",
    "busy",
    "lock",
    "network",
    "server",
    "file-watch",
    "deadlock",
    "sleeping",
    "pipe",
    "unknown",
]


class RunContext(NamedTuple):
    """What the supervisor knows and the processes do not show."""

    #: What was wrapped.
    command: Sequence[str] = ()
    cwd: str = ""
    #: The last lines of output, plain. The very last may be an unfinished prompt.
    tail: Sequence[str] = ()
    #: The time since the last output.
    quiet_s: float | None = None
    #: A person's terminal is connected to the command's input, so a prompt may be answered.
    attended: bool = False
    #: The caller's stdin is passed through.
    stdin: bool = False
    #: pulse's own output pipes. A write that blocks on one means a slow reader.
    relay_inodes: frozenset[int] = frozenset()
    #: Until the run's total limit, if it has one.
    time_left_s: float | None = None
    #: The pid of the `pulse with` whose services end with this run, and so may be asked too.
    services_of: int | None = None
    #: `Spec.again`, which spells the command for a change that the advice proposes.
    again: Callable[..., str] | None = None

    @property
    def last_line(self) -> str:
        """The end of the last line that is not blank. A line can be of any length."""
        return next((line.strip() for line in reversed(self.tail) if line.strip()), "")[-500:]


class Place(TypedDict):
    """A line of the user's own code."""

    #: From the run's folder, if it lies within that.
    file: str
    line: int
    function: str
    pid: int
    source: str
    #: Present if this is one of a few lines that fit equally well.
    guessed: NotRequired[bool]


class Diagnosis(TypedDict):
    cause: Cause
    pid: int | None
    command: str | None
    #: One sentence: who is waiting, and for what.
    summary: str
    evidence: list[str]
    #: What to do next; a command wherever an honest one exists.
    advice: str
    #: Whether the tree was using a processor or moving data.
    working: bool | None
    #: The work or the tests were over, and only a leftover kept it alive.
    finished: NotRequired[bool]
    #: The test that was running.
    test: str | None
    #: Any others that were, in parallel workers.
    other_tests: NotRequired[list[str]]
    #: The culprit's stack, innermost call first.
    stack: list[str]
    #: Where it hangs, the most telling first. A record from 0.1 has none of these three.
    places: NotRequired[list[Place]]
    #: The process for which no place could be had, and why.
    no_place: NotRequired[str | None]
    #: The file that has all that the runtimes said.
    dump: NotRequired[str | None]


def unknown(missing: str) -> Diagnosis:
    return Diagnosis(
        cause="unknown",
        pid=None,
        command=None,
        summary=f"unknown: {missing}",
        evidence=[f"missing: {missing}"],
        advice="run it again, and ask `pulse why last` while it hangs",
        working=None,
        finished=False,
        test=None,
        stack=[],
        places=[],
        no_place=None,
        dump=None,
    )
