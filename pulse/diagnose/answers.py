"""What a runtime says when it is asked where it stands."""

from typing import Literal, NamedTuple

from pulse.platform.evidence.model import Thread

LeftoverKind = Literal[
    "thread",
    "task",
    "timer",
    "server",
    "connection",
    "request",  # A connection on which a call is known to be unfinished.
    "queued",  # A request that waits for its agent to have a socket free.
    "child",
    "watcher",
    "stdin",
]
Wait = Literal[
    "running",
    "lock",  # With no timeout: a mutex, a monitor, a class initialiser, a send on a channel.
    "result",  # With no timeout: a join, a future, an event, a receive, a queue.
    "timer",  # A sleep, or any wait that has a timeout.
    "io",  # A socket, a pipe, a file or a child.
    "unknown",
]


class Frame(NamedTuple):
    file: str
    line: int
    function: str = ""
    #: In the user's own code, and not in the runtime, a runner or a dependency.
    own: bool = False
    #: One of a few lines that were found by searching, and that fit equally well.
    guessed: bool = False


class Stack(NamedTuple):
    """Of a thread, a goroutine or a task."""

    name: str
    #: Innermost call first.
    frames: tuple[Frame, ...] = ()
    wait: Wait = "unknown"
    #: The program waits on this one: the main thread or task, or the one that runs the test.
    main: bool = False
    #: It would not keep the process alive.
    daemon: bool = False
    #: A coroutine or an async function, suspended in an await.
    task: bool = False

    @property
    def place(self) -> Frame | None:
        """The innermost call in the user's own code."""
        return next((frame for frame in self.frames if frame.own), None)

    @property
    def places(self) -> tuple[Frame, ...]:
        return (self.place,) if self.place else ()


class Leftover(NamedTuple):
    """Something that keeps a process alive, other than its main work."""

    kind: LeftoverKind
    #: A thread's name, an address, or `every 1h`.
    name: str = ""
    #: Where it was made, and where it stands or its callback is.
    frames: tuple[Frame, ...] = ()
    #: It could settle what a task awaits, unlike a heartbeat or a test runner's own timer.
    wakes: bool = True

    @property
    def repeats(self) -> bool:
        return self.kind == "timer" and "every" in self.name


class Answer(NamedTuple):
    pid: int
    stacks: tuple[Stack, ...] = ()
    leftovers: tuple[Leftover, ...] = ()
    #: The main program has returned. False if it is seen to be under way; None if not known.
    finished: bool | None = None
    #: The runtime itself has found a cycle of locks.
    deadlocked: bool = False
    #: A test has replaced the clock, so timers fire only when it advances that.
    fake_timers: bool = False
    test: str | None = None
    #: All that it said, for the dump file.
    dump: str = ""
    #: Why there is no stack, in one line.
    missing: str = ""


def kernel_wait(thread: Thread | None) -> Wait:
    """What the kernel shows of a thread's wait. It cannot tell a lock from a result."""
    if not thread or thread.inferred or thread.state in ("unknown", "stopped", "signal"):
        return "unknown"
    if thread.state == "running":
        return "running"
    if thread.state in ("parked", "parked-shared"):
        return "timer" if thread.timed else "result"
    return "timer" if thread.state == "sleeping" else "io"
