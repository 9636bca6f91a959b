"""Telling the user about a run while it lasts and when it ends, without ever waiting on them."""

import os
import sys
import time
from functools import cache

from pulse.base import units
from pulse.base.errors import PulseError, noting_failure
from pulse.base.threads import BackgroundCall
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.executor.attempt import Listener
from pulse.executor.job import perform
from pulse.platform import system
from pulse.runs import excerpt, summary
from pulse.runs.records import Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.lines import last_bytes
from pulse_io.text import one_line

#: How long a stalled reader can hold up pulse's own words.
_PATIENCE_S = 0.4


def perform_in_front(
    workspace: Workspace,
    spec: Spec,
    *,
    as_json: bool,
    quiet: bool = False,
    watcher: Listener | None = None,
) -> Result:
    """Run a job with this process as its front."""
    spec = spec._replace(passthrough=spec.tail is None and not as_json)
    narrator = Narrator(spec, quiet=quiet, as_json=as_json, watcher=watcher)
    narrator.announce()
    try:
        result = perform(workspace, spec, narrator)
    finally:
        narrator.clear()
    if result.pid and not spec.stdin and system.has_unread_input():
        result.notes.append("input on stdin was not passed on to the command; --stdin passes it")
    if result.run and not spec.passthrough and output.under_github():
        # The runner never saw these lines, and later steps rely on them.
        masks = Run(workspace, result.run).obey_masks()
        _write(2, "".join(f"::add-mask::{mask}\n" for mask in masks))
    return result


def conclude(result: Result, spec: Spec, *, as_json: bool, quiet: bool = False) -> int:
    """Print what `perform_in_front` came to, and return the code to exit with."""
    code = show_result(result, as_json=as_json, with_tail=spec.tail is not None, quiet=quiet)
    if result.ending == "cancelled" and result.signal == "SIGINT":
        system.share_interrupt()
    return code


def show_result(
    result: Result, *, as_json: bool, with_tail: bool = False, quiet: bool = False
) -> int:
    """Print a finished run's result, and return the code to exit with."""
    if output.under_github() and (result.flaky or not result.ok):
        with noting_failure(result.notes, "GitHub was not told"):
            from pulse.cli import github

            github.add_step_summary(result)
            # On stderr, which the runner reads too, so that stdout stays the command's own.
            _write(2, "\n" + github.annotations(result))
    if as_json:
        # A program waits for this one, so it is worth more patience than words are.
        _write(1, output.as_line(result), within=30)
        return result.exit_code or 0
    words = summary.summarize(result, with_tail=with_tail)
    if words.tail:
        _write(1, output.inert("".join(f"{line}\n" for line in words.tail)), within=30)
    # A skip, a warning or a process ended is news even when a success is not.
    news = not result.ok or result.ending != "exited" or result.notes or result.reaped
    if news or result.flaky or words.left_out or not quiet:
        gap = "\n" if not with_tail and _ends_mid_line(result) else ""
        _write(2, gap + output.message(words.headline, *words.details))
    return result.exit_code or 0


def say(headline: str, *details: str) -> None:
    text = output.message(headline, *details)
    # While the command has the keyboard, the terminal does not return to the margin by itself.
    _write(2, text.replace("\n", "\r\n") if system.has_terminal() else text)


class Narrator(Listener):
    """A live status line on a terminal, and a sign of life for hosts that end silent jobs."""

    def __init__(
        self,
        spec: Spec,
        *,
        quiet: bool = False,
        as_json: bool = False,
        watcher: Listener | None = None,
    ) -> None:
        self._spec, self._quiet, self._watcher = spec, quiet, watcher
        self._as_json = as_json
        self._status = output.StatusLine(wanted=not (spec.passthrough or quiet))
        if self._status.shown or spec.keepalive or watcher:
            self.every = min(0.2, spec.keepalive / 2 or 1)
        self._began = self._spoke = self._grew = time.monotonic()
        self._size = 0
        if self._status.shown or spec.keepalive:
            from pulse.tracking.how_far import HowFar

            self._how_far = cache(HowFar)

    def announce(self) -> None:
        if self._spec.timeout_source == "default" and os.isatty(2) and not self._quiet:
            say(summary.timeout_notice(self._spec.timeout, "default") or "")

    def waiting(self, why: str) -> None:
        say(why)

    def started(self, run: Run) -> None:
        self._began = self._spoke = self._grew = time.monotonic()
        if self._watcher:
            self._watcher.started(run)

    def tick(self, run: Run) -> None:
        if self._watcher:
            self._watcher.tick(run)
        now, show = time.monotonic(), units.show_duration
        size = os.path.getsize(run.log) if os.path.exists(run.log) else 0
        if size != self._size:
            self._size, self._grew = size, now
            if self._spec.passthrough:
                self._spoke = now
        elapsed = show(round(now - self._began))
        if self._spec.keepalive and now - self._spoke >= self._spec.keepalive:
            self._spoke = now
            self.clear()
            quiet = f"last output {show(now - self._grew)} ago"
            how_far = self._how_far(run).now().describe()
            say("; ".join(filter(None, (f"still running after {elapsed}", how_far, quiet))))
        elif self._status.shown:
            last = "".join(excerpt.last_lines_of(run.log, 1))
            limit = f" of {show(self._spec.timeout)}" if self._spec.timeout else ""
            how_far = self._how_far(run).now().describe()
            self._status.show("  ".join(filter(None, (elapsed + limit, how_far, one_line(last)))))

    def looks_dead(self, run: Run, why: str) -> None:
        if self._quiet or self._as_json:
            return
        self.clear()
        if self._spec.passthrough and last_bytes(run.log, 1)[-1:] not in (b"\n", b""):
            _write(2, "\n")  # Not on the line of a prompt.
        say("this run looks stuck, and is left running", f"why: {why}", f"next: pulse why {run.id}")

    def retrying(self, failed: Result, delay: float) -> None:
        self.clear()
        when = f" in {units.show_duration(delay)}" if delay else ""
        say(f"{summary.headline(failed)}; trying again{when}", f"log: pulse logs {failed.run}")

    def could_not_begin(self, error: PulseError) -> None:
        if self._watcher:
            self._watcher.could_not_begin(error)

    def clear(self) -> None:
        self._status.clear()


def _ends_mid_line(result: Result) -> bool:
    """Whether our words would run on from the command's last, such as a prompt."""
    if not (result.log and result.output_bytes and system.same_destination(1, 2)):
        return False
    return last_bytes(result.log, 1)[-1:] not in (b"\n", b"")


def _write(fd: int, text: str, within: float = _PATIENCE_S) -> None:
    stream = sys.stdout if fd == 1 else sys.stderr
    data = text.encode(stream.encoding, "backslashreplace")
    BackgroundCall(lambda: system.write_patiently(fd, data)).value(within)
