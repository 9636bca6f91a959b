"""Reading a run's log while it is being written."""

import os
import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from pulse.base import stored
from pulse.runs.records import NO_LOG_LIMIT, Run
from pulse_io.files import open_regular
from pulse_io.lines import backwards

_BLOCK = 1 << 18
_POLL_S = 0.05
_NOTICE = rb"\n\[pulse: (\d[\d,]*) bytes dropped here ([ -~]+?)\]\n"


class _Cut(NamedTuple):
    """The notice in a log whose middle was dropped: where it begins and ends, and what it says."""

    head: int = 0
    end: int = 0
    dropped: int = 0
    why: str = ""

    @property
    def shift(self) -> int:
        """From a place in the log behind the notice, to that place in the output."""
        return self.dropped - (self.end - self.head)


def chunks(run: Run, *, start: int = 0, follow: bool = False) -> Iterator[bytes]:
    """The log from byte `start`; with `follow`, on until the run has ended.

    Output that was cut from the log before it could be read is counted in a line of its own.
    """
    limit = _limit(run)
    with open(open_regular(run.log), "rb", buffering=0) as log:
        cut, _ = _find_cut(log, limit)
    # How much of the command's output is behind us, be it still in the log or not.
    passed = start + cut.shift if start >= cut.end else min(start, cut.head)
    while True:
        # Asked first: whatever a run wrote is in its log before its ending is on record.
        last_pass = not follow or _has_ended(run)
        # Opened anew each time: a link gives way to the real file, and `git clean` may take both.
        with suppress(FileNotFoundError), open(open_regular(run.log), "rb", buffering=0) as log:
            passed = yield from _read_on(log, limit, passed)
        if last_pass:
            return
        time.sleep(_POLL_S)


def _read_on(log: BinaryIO, limit: int, passed: int) -> Generator[bytes, None, int]:
    while True:
        cut, size = _find_cut(log, limit)
        if cut.head <= passed < cut.head + cut.dropped:
            missed = cut.head + cut.dropped - passed
            yield f"\n[pulse: {missed:,} bytes dropped here {cut.why}]\n".encode()
            passed += missed
        start, end = (passed, cut.head) if passed < cut.head else (passed - cut.shift, size)
        log.seek(start)
        chunk = log.read(min(max(end - start, 0), _BLOCK))
        # In the midst of a cut the log has no notice, and only its size gives that away.
        cut_now, size_now = _find_cut(log, limit)
        if cut_now == cut and size_now >= size:
            if not chunk:
                return passed
            passed += len(chunk)
            yield chunk


def _find_cut(log: BinaryIO, limit: int) -> tuple[_Cut, int]:
    """With the log's size. A cut is half way to the limit, which a short disk may have halved."""
    size, head = log.seek(0, os.SEEK_END), limit
    while (head := head // 2) >= 512:
        if head < size:
            log.seek(head)
            if not (there := log.read(100)):
                size = head
            elif found := re.match(_NOTICE, there):
                dropped = int(found[1].replace(b",", b""))
                return _Cut(head, head + found.end(), dropped, found[2].decode()), size
    return _Cut(), size


def _limit(run: Run) -> int:
    with suppress(stored.Unreadable):
        return run.read().spec.max_log or NO_LOG_LIMIT
    return NO_LOG_LIMIT


def start_of_last_lines(run: Run, count: int) -> int:
    if not count:
        return os.path.getsize(run.log)
    return next(islice(backwards(run.log), count - 1, None), (0,))[0]


def _has_ended(run: Run) -> bool:
    try:
        return run.read().result.ending is not None
    except stored.Unreadable:
        return True
