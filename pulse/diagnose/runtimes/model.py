"""What pulse may know about a runtime."""

import os
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pulse.diagnose.answers import Answer
from pulse.diagnose.context import RunContext
from pulse.diagnose.sources import SourceIndex
from pulse.diagnose.tree import SampleTree, program
from pulse.platform import details, inside, processes, system
from pulse.platform.evidence.model import ProcessSample


class AskedProcess:
    """A process that is to be asked where it stands."""

    def __init__(self, process: ProcessSample, tree: SampleTree, context: RunContext) -> None:
        self.process, self.tree, self.context = process, tree, context
        self.pid = process.pid
        self.executable = inside.executable(process.pid)
        self.folder = details.folder(process.pid) or context.cwd
        self.project = SourceIndex(context.cwd or self.folder)
        #: When the present question has to be answered, by `time.monotonic`.
        self.deadline = 0.0
        #: The same, if it turns out to have a clean-up that needs the rest of the grace period.
        self.early_deadline = float("inf")
        #: It is not about to be ended, so no question may be the end of it.
        self.must_survive = False
        #: What is known so far. Whoever asks in several steps keeps it up to date.
        self.answer = Answer(process.pid)
        self._identity = processes.inspect(process.pid)

    @property
    def time_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @property
    def program(self) -> str:
        """By its file, since npm, xdist and others change the name that they show."""
        name = os.path.basename(self.executable) or program(self.process)
        return name.lower().removesuffix(".exe")

    @property
    def lives(self) -> bool:
        return bool(self._identity and processes.lives(self._identity))

    def catches(self, signal: str) -> bool | None:
        return inside.catches(self.pid, signal)

    def send(self, signal: str) -> None:
        system.send([self._identity] if self._identity else [], signal)


class NoAnswer(Exception):
    """Its message says why, to the user."""


class Runtime(NamedTuple):
    """The ways to ask, from the gentlest. Each is given what is known so far, and adds to it."""

    matches: Callable[[AskedProcess], bool]
    #: In a way that the process cannot notice.
    read: Callable[[AskedProcess, Answer], Answer] | None = None
    #: In a way that it may notice, but survives.
    ask: Callable[[AskedProcess, Answer], Answer] | None = None
    #: The signal on which it says where it stands and ends, if that costs it no clean-up.
    last_question: Callable[[AskedProcess, Answer], str | None] = lambda *_: None
    #: The same, for one that has outlived the grace period and has nothing left to lose.
    parting_signal: Callable[[AskedProcess], str | None] = lambda _: None
    #: Reads what the tree printed while it was being asked or ended.
    overhear: Callable[[AskedProcess, Answer, str], Answer] = lambda _, answer, __: answer
    #: A pattern for what asking makes it print, which is no part of the command's output.
    prints: str = ""
    #: The test that it is running, where that is cheap to tell.
    test: Callable[[AskedProcess], str | None] = lambda _: None
    #: The signal on which this command line cleans up, if TERM would not let it.
    stop_signal: Callable[[Sequence[str]], str | None] = lambda _: None
