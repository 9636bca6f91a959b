"""The check on a run's log."""

import os
import time

from pulse.base.matching import TooSlow, first_match
from pulse.probes.waiting import CheckResult, ReadyCheck
from pulse.runs.polling import RunPoller
from pulse.runs.records import Record, Run
from pulse_io.files import open_regular
from pulse_io.lines import Lines
from pulse_io.text import one_line

_BLOCK = 1 << 19


class LogMatches(ReadyCheck):
    kind = "log"
    unanswered = "still being searched; a simpler pattern is quicker"

    def __init__(self, run: Run, record: Record, pattern: str) -> None:
        self._run, self._pattern, self.target = run, pattern, f"the log of {run.id}"
        self._poller, self._lines, self._position = RunPoller(run, record), Lines(), 0
        self._match: str | None = None
        self._last = ""
        self._skipped = False

    def look(self, within: float) -> CheckResult:
        # Asked first: whatever a run wrote is in its log before its ending is on record.
        over = self._poller.has_ended()
        read_all = self._read_on(time.monotonic() + within)
        if self._match is not None:
            return CheckResult(True, one_line(self._match, 120))
        if not read_all:
            return CheckResult(False, self.unanswered)
        lack = f"no line matches '{one_line(self._pattern, 60)}'"
        if self._skipped:
            lack += ", which is too slow to try on some of them"
        last = f"the last is: {one_line(self._last, 120)}" if self._last else "it is empty"
        return CheckResult(False, f"{'the run has ended, and ' * over}{lack}; {last}", final=over)

    def _read_on(self, deadline: float) -> bool:
        """Search what is new. False if the time ran out first."""
        with open(open_regular(self._run.log), "rb") as log:
            if os.fstat(log.fileno()).st_size < self._position:
                self._position = 0  # --max-log has cut out the middle.
            log.seek(self._position)
            while self._match is None and (data := log.read(_BLOCK)):
                self._position += len(data)
                lines = self._lines.feed(data)
                self._last = lines[-1] if lines else self._last
                try:
                    self._match = first_match(self._pattern, lines, deadline - time.monotonic())
                except TooSlow:
                    self._skipped = True
                if time.monotonic() > deadline:
                    return False
        return True
