"""Evidence about processes, in terms that are the same on every system."""

from typing import Literal, NamedTuple

Kind = Literal[
    "terminal",
    "listener",  # A socket that clients may reach.
    "accepted",  # A connection that a client made to it.
    "connecting",
    "connection",  # One that this side made.
    "watch",  # Notice of changes to files.
    "lock",
    "database",  # A connection whose statement is waiting for a lock in the server.
    "pipe",  # Also a pair of sockets, and the far side of a pseudo-terminal.
    "fifo",
    "timer",
    "signal",
    "child",
    "wakeup",  # How an event loop's own threads rouse it.
    "other",
]

State = Literal[
    "running",
    "stopped",
    "disk",  # Asleep in the kernel, where no signal reaches.
    "blocked",  # On one target.
    "polling",  # On any of several.
    "parked",  # On a mutex, a condition or the like, which only its own threads can release.
    "parked-shared",  # On one in memory that other processes share.
    "sleeping",
    "child",
    "signal",
    "unknown",
]


class Traffic(NamedTuple):
    """How long ago data last passed on a connection. None if it never has."""

    heard_s: float | None = None
    sent_s: float | None = None
    #: This side spoke last.
    owed: bool = False


class Target(NamedTuple):
    """Something that a thread waits on."""

    kind: Kind
    #: A path, an address or a short description.
    name: str = ""
    fd: int | None = None
    inode: int = 0
    writing: bool = False
    #: Who holds the lock; or which of the sampled processes hold the other end.
    peers: tuple[int, ...] = ()
    #: The command of a lock's holder, which is seldom among the sampled processes.
    holder: str = ""
    traffic: Traffic | None = None
    #: The other end of a connection, if it is on this machine and not among the sampled.
    remote: "ProcessSample | None" = None
    #: A pipe that a process outside the sample has open too, as with make's jobserver.
    shared: bool = False
    #: What a terminal is set to read: a `line`, a `secret` with no echo, or `keys`.
    mode: str = ""

    @property
    def is_idle(self) -> bool:
        """A connection that has been used, and on which no reply is owed."""
        return bool(self.traffic and self.traffic.heard_s is not None and not self.traffic.owed)


class Thread(NamedTuple):
    id: int
    state: State
    targets: tuple[Target, ...] = ()
    #: Whether the wait ends by itself. None if that could not be read.
    timed: bool | None = None
    #: The timeout it was given, where that is a length of time.
    timeout_s: float | None = None
    #: How much of the timeout is left, where that shows.
    due_s: float | None = None
    #: How often it has left a processor. A thread whose count stands still has not run.
    switches: int = 0
    name: str = ""
    #: The system call or kernel function, for a person to read.
    call: str = ""
    #: The targets are what the process has open; which of them it waits on could not be read.
    inferred: bool = False
    #: What stopped it was a debugger.
    traced: bool = False
    #: It belongs to the language's runtime, and never does the program's work.
    housekeeping: bool = False
    #: It wakes now and then, but only for its runtime's sake.
    ticking: bool = False


class ProcessSample(NamedTuple):
    pid: int
    parent: int = 0
    name: str = ""
    argv: tuple[str, ...] = ()
    #: With the pid, this identifies it. The unit is the system's own.
    started: str = ""
    age_s: float = 0
    #: Its own, and that of the children it has collected.
    cpu_s: float = 0
    io_bytes: int = 0
    threads: tuple[Thread, ...] = ()
    #: Files it has open and another process has locked.
    contested: tuple[Target, ...] = ()
    #: It has a timer or an alarm handler, which could interrupt any wait.
    alarmed: bool = False
    #: The length of an alarm that its script may have set; 0 if that is not spelled out.
    alarm_s: float | None = None
    #: It handles a signal such as USR1, which a program does only if it expects one.
    expects_signal: bool = False
    #: It handles TERM, and not just because its runtime does.
    handles_stop: bool = False
    #: Children that have failed and that it has not collected: a pid, and a code or minus a signal.
    dead_children: tuple[tuple[int, int], ...] = ()
    #: It handles the signal that says a child has ended.
    minds_children: bool = False
    #: Whatever its threads do is only for show, while it waits for its children.
    spins: bool = False
    #: What could not be read, and why.
    missing: str = ""

    @property
    def workers(self) -> list[Thread]:
        return [thread for thread in self.threads if not thread.housekeeping]

    @property
    def targets(self) -> list[Target]:
        return [target for thread in self.workers for target in thread.targets]
