"""The words in which every system's back end talks to the rest of pulse."""

from _queue import Empty as Empty  # `queue` would also load `heapq`.
from _queue import SimpleQueue
from collections.abc import Callable

from pulse.base.installation import DETACHED as DETACHED
from pulse_io.hints import Any, Literal, NamedTuple, Protocol

#: Every process of a run inherits its marker in this variable, unless it clears its environment.
MARKER_VARIABLE = "PULSE_TREE"
#: The `started` of a process that exists, and that the system will not describe.
HIDDEN = "hidden"
#: A pid, and when it started.
ProcessId = tuple[int, str]


class Process(NamedTuple):
    pid: int
    #: When it started, in the system's own terms. A pid is reused; the pair is not.
    started: str
    parent: int = 0
    group: int = 0
    name: str = ""
    zombie: bool = False
    memory_bytes: int = 0
    cpu_s: float = 0.0
    #: The signals it ignores, as bits from signal 1 up; 0 where the system does not say.
    ignoring: int = 0

    @property
    def identity(self) -> ProcessId:
        return self.pid, self.started


class Event(NamedTuple):
    """Something that a supervisor must answer. All of them arrive through one inbox."""

    kind: Literal[
        "exited",  # The command ended. `number` is its exit code, or minus a signal.
        "interrupt",  # Someone asked pulse to stop, with the signal `number`.
        "kill",  # They asked again.
        "orphaned",  # The front process is gone.
        "forward",  # The signal `number` is meant for the command alone.
        "suspend",
        "resume",
        "resize",
        "wake",  # A measurement has changed, or time has passed.
        "diagnosed",  # The evidence for a limit is in.
    ]
    number: int = 0


Inbox = SimpleQueue[Event]
Message = dict[str, Any]
Send = Callable[[Message], None]


class Launch(NamedTuple):
    """What to start, and how to connect it."""

    command: list[str]
    cwd: str
    environment: dict[str, str]
    marker: str
    stdin: bool
    pty: bool
    #: One pipe for both outputs, which keeps their order exactly.
    merged: bool
    #: Where to make a pipe for keys that are sent to its terminal.
    keys_pipe: str | None = None
    #: Its stdout is our own, or a pipe although the other two are its terminal.
    stdout: Literal["usual", "ours", "pipe"] = "usual"


class Source(Protocol):
    """Our end of one of the command's outputs."""

    #: The descriptor of ours that it stands for: 1 or 2.
    stream: int
    #: Identifies the pipe in a diagnosis; 0 where pipes have no identity.
    inode: int

    def read(self) -> bytes:
        """Wait for output. Empty at the end, or after `finish` once what was there is read."""

    def finish(self) -> None:
        """Stop waiting for writers: a process outside the tree may hold the pipe for ever."""

    def reopen(self) -> bool:
        """Undo `finish`. False if no writer is left."""

    def hang_up(self) -> None:
        """Let the command find its output closed. Only the reading thread calls this."""


class Tree(Protocol):
    """A command and everything that descends from it."""

    root: int

    @property
    def sources(self) -> list[Source]: ...

    def members(self) -> list[Process]:
        """Every process, parents first. Empty only when nothing at all is left."""

    def resize(self) -> None:
        """Give the command's terminal, if it has one, the size of ours."""

    def usage(self) -> tuple[float, int]:
        """CPU seconds of the members that have ended, and the most memory any of them had."""
