"""Asks a tree that is about to be ended where it stands.

What a runtime prints in answer is kept out of the command's output. To tell the two apart, the
output is held back for as long as a question is open.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from pulse.base.threads import BackgroundCall
from pulse.diagnose import Diagnosis
from pulse.diagnose.collect import Inquiry
from pulse.diagnose.runtimes import stop_signal
from pulse.diagnose.runtimes.model import AskedProcess, Runtime
from pulse.platform import details, inside, processes, system
from pulse.platform.model import Process
from pulse.runs.result import Ending
from pulse_io.files import replace_file
from pulse_io.lines import last_bytes

#: The most that asking may take of the grace period, with and without a clean-up to leave time for.
_SHARE, _SHARE_IF_UNUSED, _USUALLY_S = 0.4, 0.9, 5.0
_MOST_EXAMINED = 16
#: A tree over its memory limit is still growing, and whoever cancels a run is waiting.
_LONGEST_S: dict[Ending | None, float] = {"memory": 0, "cancelled": 1.2}
_LAST_WORDS_BYTES = 1 << 14
_POLL_S = 0.02
#: From a program's end until a runner such as `go test` has passed on its last words.
_ECHO_S = 0.3
_MOST_HELD_BYTES = 1 << 23
#: These pass on what a test binary prints, and so must not be held still.
_RUNNERS = ("go", "gotestsum")
#: esbuild and make need only a moment, and Node is asked about its handlers once it listens.
_ALWAYS_CATCH_TERM = ("esbuild", "make", "gmake", "node", "nodejs")

Await = Callable[[Callable[[], None], float], None]
Signalled = list[tuple[AskedProcess, Runtime, str]]


class Output(Protocol):
    """The way that a command's output takes, such as a `Relay`."""

    #: While set, it is offered each chunk of a stream, and says whether it took it.
    divert: Callable[[int, bytes], bool] | None

    def carry(self, stream: int, chunk: bytes) -> None:
        """Pass on what was taken."""


class Asking:
    def __init__(self, inquiry: Inquiry, relay: Output, wait: Await, quiet: float | None) -> None:
        self._inquiry, self._relay, self._wait = inquiry, relay, wait
        #: How long the tree had been silent before it was asked.
        self.quiet = quiet
        self._may_end = False
        self._held: list[Process] = []

    def before_ending(
        self, ending: Ending | None, grace: float, *, may_end: bool, spent: float = 0
    ) -> float:
        """With `may_end`, a process may be sent a signal that it answers and dies of.

        `spent` has gone on reading the tree since its limit. Returns what is left of `grace`.
        """
        self._may_end = may_end and inside.HAS_SIGNALS
        began = time.monotonic() - min(spent, grace * _SHARE)
        longest = _LONGEST_S.get(ending, _USUALLY_S)
        early, late = (began + min(grace * share, longest) for share in (_SHARE, _SHARE_IF_UNUSED))
        self._wait(
            lambda: self._ask(early if not may_end or self._cleans_up() else late, early),
            late - time.monotonic(),
        )
        return max(began + grace - time.monotonic(), 0)

    def before_killing(self, within: float) -> None:
        """What has not cleaned up by the last moment of the grace period has nothing to lose."""
        ours, deadline = self._inquiry.ours if self._may_end else (), time.monotonic() + within
        signals = [(s, r, name) for s, r in ours if s.lives and (name := r.parting_signal(s))]

        def ask() -> None:
            with _holding(self._inquiry, self._relay) as heard:
                self._signal(signals, heard, deadline)

        if signals:
            self._wait(ask, within)

    def diagnosis(self, last_output: bytes, dump: str) -> Diagnosis:
        """Once the tree has ended, since make and pytest say where they were as they go."""
        system.send(self._held, "CONT")  # One may have been spared.
        inquiry, text = self._inquiry, last_output[-_LAST_WORDS_BYTES:].decode(errors="replace")
        for subject, runtime in inquiry.ours:
            if all(stack.place and stack.place.guessed for stack in subject.answer.stacks):
                subject.answer = runtime.overhear(subject, subject.answer, text)
        found = inquiry.verdict().diagnosis
        if said := inquiry.dump().encode(errors="replace"):
            saving = BackgroundCall(lambda: replace_file(dump, said, durable=False))
            saving.value(1)
            found["dump"] = dump if saving.done and not saving.error else None
        return found

    def _cleans_up(self) -> bool:
        pids = self._inquiry.pids()
        return len(pids) > _MOST_EXAMINED or any(
            stop_signal(processes.command_line(pid)) or inside.catches(pid, "TERM") is not False
            for pid in pids
            if os.path.basename(inside.executable(pid)) not in _ALWAYS_CATCH_TERM
        )

    def _ask(self, deadline: float, early_deadline: float) -> None:
        inquiry, for_signals = self._inquiry, max(deadline - time.monotonic(), 0) / 3
        inquiry.read(deadline - for_signals)
        for subject, _ in inquiry.ours:
            subject.early_deadline = early_deadline
        with _holding(inquiry, self._relay) as heard:
            ours = inquiry.ours if self._may_end else ()
            last = [(s, r, name) for s, r in ours if (name := r.last_question(s, s.answer))]
            inquiry.ask(deadline - (for_signals if last else 0))
            self._signal(last, heard, deadline)

    def _signal(self, asked: Signalled, heard: Callable[[], str], deadline: float) -> None:
        if not asked or time.monotonic() > deadline:
            return
        # A script would go on to its next line. The signal that ends the tree wakes it again.
        above = [each for subject, *_ in asked for each in subject.tree.ancestors(subject.process)]
        held = {each.pid for each in above if each.name not in _RUNNERS}
        self._held += filter(None, map(processes.inspect, held - {s.pid for s, *_ in asked}))
        system.send(self._held, "STOP")
        written = _sent_to_files({each.pid for each in above} | {s.pid for s, *_ in asked})
        for subject, _, name in asked:
            subject.answer = subject.answer._replace(missing="its answer did not reach pulse")
            subject.send(name)
        silent = {subject: runtime for subject, runtime, _ in asked}
        while silent and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            text = heard() + written()
            for subject, runtime in list(silent.items()):
                if (answer := runtime.overhear(subject, subject.answer, text)) != subject.answer:
                    subject.answer = answer._replace(missing="")
                    del silent[subject]
            if not any(subject.lives for subject in silent):
                deadline = min(deadline, time.monotonic() + _ECHO_S)


def _sent_to_files(pids: set[int]) -> Callable[[], str]:
    """What these print from now on where the command has redirected them, as in `go test >log`."""
    sizes = {}
    for path in {path for pid in pids for path in details.output_files(pid)}:
        with suppress(OSError):
            sizes[path] = os.path.getsize(path)

    def written() -> str:
        new = b""
        for path, size in sizes.items():
            with suppress(OSError):
                new += last_bytes(path, min(max(os.path.getsize(path) - size, 0), _MOST_HELD_BYTES))
        return new.decode(errors="replace")

    return written


@contextmanager
def _holding(inquiry: Inquiry, relay: Output) -> Iterator[Callable[[], str]]:
    printing = {runtime for _, runtime in inquiry.ours if runtime.prints}
    # One that is asked through a socket may be slow to say that it has hung up.
    slow = {runtime for runtime in printing if runtime.ask}
    held: dict[int, bytearray] = {1: bytearray(), 2: bytearray()}
    guard, released = threading.Lock(), threading.Event()

    def pass_on(stream: int, output: bytes, without: set[Runtime]) -> None:
        for runtime in without:
            output = re.sub(runtime.prints.encode(), b"", output)
        if output:
            relay.carry(stream, output)

    def take(stream: int, chunk: bytes) -> bool:
        if len(held[stream]) > _MOST_HELD_BYTES:
            released.wait()
        with guard:
            if not released.is_set():
                held[stream] += chunk
                return True
        if late := any(re.search(runtime.prints.encode(), chunk) for runtime in slow):
            pass_on(stream, chunk, slow)
        return late

    relay.divert = take if printing else None
    try:
        yield lambda: (held[1] + held[2]).decode(errors="replace")
    finally:
        with guard:
            try:
                for stream, output in held.items():
                    pass_on(stream, bytes(output), printing)
            finally:
                released.set()
