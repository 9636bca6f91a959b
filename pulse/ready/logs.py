"""The check on a run's log."""

import codecs
import os
import re
import time

from pulse.executor.records import Record, Run
from pulse.ready.runs import Vigil
from pulse.ready.waiting import Check, Sight
from pulse_io.files import open_regular
from pulse_io.text import one_line, plain, sniff

_BLOCK = 1 << 16
#: A longer line is searched in overlapping pieces, so that output with no newline costs no more.
_LONGEST_LINE = 1 << 13


class Scanner:
    """Finds a pattern in output that arrives in pieces, read as a terminal would show it."""

    def __init__(self, pattern: str) -> None:
        self._search = re.compile(pattern).search
        self._decoder: codecs.IncrementalDecoder | None = None
        self._unfinished = ""
        self.last_line = ""
        self.match: str | None = None

    def feed(self, data: bytes) -> None:
        if not self._decoder:
            encoding, skip = sniff(data)
            self._decoder, data = codecs.getincrementaldecoder(encoding)("replace"), data[skip:]
        # Each drawing of a redrawn line counts, and so does a line that has no end yet.
        lines = (self._unfinished + self._decoder.decode(data)).replace("\r", "\n").split("\n")
        self._unfinished = lines[-1][-_LONGEST_LINE:]
        for line in filter(None, map(plain, lines)):
            self.last_line = line if line.strip() else self.last_line
            if self._search(line) or (line[-1].isspace() and self._search(line.rstrip())):
                self.match = line
                return


class LogMatches(Check):
    kind = "log"
    unanswered = "still being searched"

    def __init__(self, run: Run, record: Record, pattern: str) -> None:
        self._run, self._pattern, self.target = run, pattern, f"the log of {run.id}"
        self._scanner, self._position = Scanner(pattern), 0
        self._vigil = Vigil(run, record)

    def look(self, within: float) -> Sight:
        deadline, scanner = time.monotonic() + within, self._scanner
        # Asked first: whatever a run wrote is in its log before its ending is on record.
        over = self._vigil.has_ended()
        with open(open_regular(self._run.log), "rb") as log:
            if os.fstat(log.fileno()).st_size < self._position:
                self._position = 0  # --max-log has cut out the middle.
            log.seek(self._position)
            while scanner.match is None and (data := log.read(_BLOCK)):
                self._position += len(data)
                scanner.feed(data)
                if scanner.match is None and time.monotonic() > deadline:
                    return Sight(False, self.unanswered)
        if scanner.match is not None:
            return Sight(True, one_line(scanner.match, 120))
        lack = f"{'it ended, and ' * over}no line matches '{one_line(self._pattern, 60)}'"
        last = f"the last is: {one_line(scanner.last_line, 120)}"
        return Sight(False, f"{lack}; {last if scanner.last_line else 'it is empty'}", final=over)
