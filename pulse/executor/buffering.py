"""Output that a program holds back because it writes to a pipe is not silence."""

from collections.abc import Callable

from pulse.platform import system
from pulse.platform.buffers import Buffers, reads_in_blocks
from pulse.platform.model import Process, ProcessId, Tree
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
        self._suspicion = self._advice = ""
        self._causes: tuple[str, ...] = _MAY_BE_PRINTING

    def look(self) -> list[bytes]:
        """The buffers that have changed, of those that will reach us as they are."""
        members = self._tree.members()
        before, self._held = self._held, self._buffers.held(members)
        if changed := dict(self._held.items() - before.items()):
            self.printed_at = self._clock()
        holders = (member for member in members if member.identity in changed)
        return [changed[each.identity] for each in holders if self._buffers.is_direct(each)]

    def explain(self, result: Result, spec: Spec, *, silent: bool) -> None:
        """Say so if buffering has hidden output. The tree still lives."""
        if system.unsupported({"pty": True}):
            return
        members = self._tree.members()
        held = self._buffers.held(members)
        if holders := [member for member in members if member.identity in held]:
            lines = filter(None, last_lines(held[holders[-1].identity], 5)[::-1])
            result.last_line = one_line(next(lines, "")) or result.last_line
            why, advice = self._cure(holders[-1], spec)
            result.notes.append(f"{holders[-1].name} still had output buffered, {why}")
            if result.ending == "stalled" and self._clock() - self.printed_at < spec.stall / 2:
                self._advice = advice
        elif suspects := self._buffers.suspects(members, silent=silent):
            why, advice = self._cure(suspects[-1], spec)
            if reads_in_blocks(suspects[-1]):  # Its wait for more input is then the very fault.
                self._causes += ("pipe",)
            if result.ending in ("idle", "stalled"):
                self._advice = advice
            if self._advice or silent:
                self._suspicion = f"{suspects[-1].name} may have output buffered, {why}"

    def advise(self, result: Result) -> None:
        """After `explain`, once the diagnosis is in."""
        if result.diagnosis and result.diagnosis["cause"] in self._causes:
            result.notes += filter(None, [self._suspicion])
            if self._advice:
                result.next = result.diagnosis["advice"] = self._advice

    def _cure(self, holder: Process, spec: Spec) -> tuple[str, str]:
        """Why it holds its output, and what to do next."""
        if reads_in_blocks(holder):
            why = "since it reads a pipe in blocks, even with --pty"
            return why, f"use `{holder.name} -W interactive`, which takes each line as it comes"
        if not self._buffers.is_direct(holder):
            why = "since it writes into a pipeline, even with --pty"
            return why, f"make {holder.name} flush each line, as `stdbuf -oL` does for C programs"
        why = "since it writes to a pipe; --pty shows output as it is printed"
        return why, spec.again(pty=True)
