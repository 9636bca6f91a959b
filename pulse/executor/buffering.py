"""Output that a program holds back because it writes to a pipe is not silence."""

from collections.abc import Callable

from pulse.platform import system
from pulse.platform.buffers import Buffers
from pulse.platform.model import ProcessId, Tree
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.lines import last_lines
from pulse_io.text import one_line

#: With any other cause, the job is stuck whatever it may have printed.
_MAY_BE_PRINTING = ("sleeping", "busy", "unknown")


class HeldOutput:
    def __init__(self, tree: Tree, clock: Callable[[], float]) -> None:
        self._tree, self._clock = tree, clock
        self._buffers = Buffers([source.inode for source in tree.sources])
        self._held: dict[ProcessId, bytes] = {}
        #: When a buffer was last found to have grown.
        self.printed_at = float("-inf")
        self._misjudged = False

    def look(self) -> None:
        before, self._held = self._held, self._buffers.held(self._tree.members())
        if self._held.items() - before.items():
            self.printed_at = self._clock()

    def explain(self, result: Result, spec: Spec, *, silent: bool) -> None:
        """Say so if buffering may have hidden output, or brought a limit. The tree still lives."""
        if system.unsupported({"pty": True}):
            return
        members = self._tree.members()
        held = self._buffers.held(members)
        cure = "since it writes to a pipe; --pty shows output as it is printed"
        if holders := [member for member in members if member.identity in held]:
            lines = filter(None, last_lines(held[holders[-1].identity], 5)[::-1])
            result.last_line = one_line(next(lines, "")) or result.last_line
            result.notes.append(f"{holders[-1].name} still had output buffered, {cure}")
            printing = self._clock() - self.printed_at < spec.stall / 2
            misjudged = result.ending == "stalled" and printing
        elif suspects := self._buffers.suspects(members, silent=silent):
            misjudged = result.ending in ("idle", "stalled")
            if misjudged or silent:
                result.notes.append(f"{suspects[-1].name} may have output buffered, {cure}")
        else:
            return
        self._misjudged = misjudged

    def advise(self, result: Result, spec: Spec) -> None:
        """After `explain`, once the diagnosis is in."""
        if self._misjudged and result.diagnosis and result.diagnosis["cause"] in _MAY_BE_PRINTING:
            result.next = result.diagnosis["advice"] = spec.again(pty=True)
