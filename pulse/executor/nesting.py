"""A run inside another tells it of its pauses, questions, progress and output."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from pulse.runs.records import INNER_OUTPUT, Run
from pulse.runs.spec import Spec
from pulse_io.files import append_line, touch

if TYPE_CHECKING:
    from pulse.tracking.tracker import Tracker


class OuterRun:
    """Most jobs say nothing, so whatever reads their words is loaded only once they do."""

    def __init__(self, run: Run, spec: Spec, quiet: Callable[[], float]) -> None:
        self._run, self._spec, self._started = run, spec, time.time()
        self._tracker: Tracker | None = None
        self._told = 0
        self._quiet, self._looked = quiet, time.monotonic()
        self._waiting, self._paused_until = ExitStack(), 0.0
        self._still_waiting: Callable[[], None] = lambda: None
        self._telling = threading.Lock()

    def tell(self) -> float:
        with self._telling:
            if self._has("pause") or os.path.isdir(self._run.file("waits")) or self._paused_until:
                self._tell_of_pause()
            self._tell_of_progress()
        self._tell_of_output()
        return 0

    def finish(self) -> None:
        with self._telling:
            self._waiting.close()
            self._tell_of_progress()
            if self._told:  # From here on the outer run goes by its output again.
                self._report(ended=True)

    def _has(self, name: str) -> bool:
        with suppress(OSError):
            return os.path.getsize(self._run.file(name)) > 0
        return False

    def _tell_of_output(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        pause = os.environ.get("PULSE_PAUSE", "")
        with suppress(OSError):
            if self._quiet() < self._looked - before and os.path.isfile(pause):
                path = os.path.join(os.path.dirname(pause), INNER_OUTPUT)
                touch(path)

    def _tell_of_pause(self) -> None:
        from pulse.queue.questions import asker
        from pulse.tracking import pause, waits

        found = pause.read(self._run, self._spec)
        until = found.until if found.state == "declared" and found.until > time.time() else 0.0
        if until != self._paused_until:
            self._waiting.close()
            self._paused_until, self._still_waiting = until, lambda: None
            if until and (outer := asker()[1]):
                if outer.read().spec.signed_pause and not self._spec.signed_pause:
                    until = waits.read(self._run, until - time.time()).until  # Questions only.
                waiting = waits.waiting(outer, waits.INNER_RUN, max(until - time.time(), 0))
                self._still_waiting = self._waiting.enter_context(waiting)
        self._still_waiting()

    def _tell_of_progress(self) -> None:
        if not (self._has("progress") or self._spec.progress_file or self._spec.progress_match):
            return
        from pulse.tracking.tracker import Tracker

        self._tracker = self._tracker or Tracker(self._run, self._spec, self._started)
        progress = self._tracker.look(time.time())
        if self._tracker.advances > self._told:
            self._told = self._tracker.advances
            self._report(milestone=f"{self._run.id}: {progress.text}")

    def _report(self, **fields: object) -> None:
        line = json.dumps({"inner_run": self._run.id, "seq": self._told, **fields})
        with suppress(OSError):
            if os.path.isfile(path := os.environ.get("PULSE_PROGRESS", "")):
                append_line(path, line)
