"""Reading a run's log while it is being written."""

import os
import time
from collections.abc import Iterator
from itertools import islice

from pulse.base import stored
from pulse.runs.records import Run
from pulse_io.files import open_regular
from pulse_io.lines import backwards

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
    if not count:
        return os.path.getsize(run.log)
    return next(islice(backwards(run.log), count - 1, None), (0,))[0]


def _has_ended(run: Run) -> bool:
    try:
        return run.read().result.ending is not None
    except stored.Unreadable:
        return True
