"""Reading a run's log while it is being written."""

import os
import time
from collections.abc import Iterator

from pulse.base import stored
from pulse.runs.records import Run
from pulse_io.files import open_regular

_BLOCK = 1 << 18
_POLL_S = 0.05


def chunks(run: Run, *, start: int = 0, follow: bool = False) -> Iterator[bytes]:
    """The log from byte `start`; with `follow`, on until the run has ended."""
    with open(open_regular(run.log), "rb", buffering=0) as log:
        log.seek(start)
        while True:
            # Asked first: whatever a run wrote is in its log before its ending is on record.
            last_pass = not follow or _has_ended(run)
            while chunk := log.read(_BLOCK):
                yield chunk
            if last_pass:
                return
            time.sleep(_POLL_S)
            if (size := os.fstat(log.fileno()).st_size) < log.tell():
                log.seek(size)  # --max-log has cut out the middle.


def start_of_last_lines(run: Run, count: int) -> int:
    with open(open_regular(run.log), "rb") as log:
        size = log.seek(0, os.SEEK_END)
        # The last byte is left out: a final newline ends a line and begins none.
        position = max(size - 1, 0)
        while count and position:
            start = log.seek(max(position - _BLOCK, 0))
            block = log.read(position - start)
            if (found := block.count(b"\n")) >= count:
                return start + len(block.rsplit(b"\n", count)[0]) + 1
            count, position = count - found, start
        return 0 if count else size


def _has_ended(run: Run) -> bool:
    try:
        return run.read().result.ending is not None
    except stored.Unreadable:
        return True
