"""Keeping a live run in reach of those who have the project, but not the folder outside it."""

import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from pulse.platform import locks
from pulse.platform.model import Process
from pulse.runs.recorder import Recorder
from pulse.runs.records import LOG_WANTED, Run
from pulse_io.files import read_bytes, replace_file, touch

#: The end of the log, packed so that no search of the project finds its words.
_SPARE_LOG = "spare-log"
_FIRST_S, _RAREST_S = 0.25, 5.0
_MOVING_S = 5.0
_LARGEST = 1 << 20
_NOTICE = b"[pulse: the log was lost with its container; this is the last copy of its end]\n"


class InReach:
    def __init__(self, recorder: Recorder, recent_output: Callable[[], bytes]) -> None:
        self._recorder, self._run, self._recent_output = recorder, recorder.run, recent_output
        self._fleeting = _is_fleeting(recorder.files.outside, self._run.workspace.root)
        spec = recorder.spec
        self._must_return = (
            spec.stall or spec.watched or (self._fleeting and spec.service is not None)
        )
        self._was_gone = False
        self._copied, self._due, self._every = b"", 0.0, _FIRST_S

    def keep(self, members: list[Process]) -> None:
        if self._recorder.files.apart or self._recorder.shared or not self._recorder.files.outside:
            return
        if os.path.lexists(self._run.file(LOG_WANTED)):
            self._recorder.share(members)
            return
        if self._must_return:
            self._return_after_git_clean()
        if self._fleeting and time.monotonic() >= self._due:
            self._copy_end_of_log()

    def finish(self) -> None:
        with suppress(OSError):
            if self._copied:
                os.unlink(self._run.file(_SPARE_LOG))

    def _return_after_git_clean(self) -> None:
        """Not at the first look, and not without `.git`: the deleting may still be going on."""
        top, lock = self._run.workspace.git_root, self._run.lock
        # A reader may have put a link there, which leads nowhere from another container.
        gone = os.path.islink(lock) or not os.path.exists(lock)
        if gone and self._was_gone and top and os.path.exists(os.path.join(top, ".git")):
            self._recorder.enter_again()
        self._was_gone = gone

    def _copy_end_of_log(self) -> None:
        if (output := self._recent_output()[-_LARGEST:]) != self._copied:
            with suppress(OSError):
                replace_file(self._run.file(_SPARE_LOG), zlib.compress(output, 1), durable=False)
            self._copied, self._every = output, min(self._every * 2, _RAREST_S)
            self._due = time.monotonic() + self._every


def fetch_log(run: Run) -> None:
    """If its link leads into another container, get the log from there, or what is left of it."""
    deadline = time.monotonic() + _MOVING_S
    with suppress(OSError):
        while os.path.islink(run.log) and not os.path.exists(run.log):
            if not locks.is_held(run.lock) or time.monotonic() > deadline:
                _salvage(run)
                return
            touch(run.file(LOG_WANTED))
            time.sleep(0.05)


def _salvage(run: Run) -> None:
    if locks.is_held(run.lock) is not False:
        return
    with suppress(OSError, zlib.error):
        packed = read_bytes(run.file(_SPARE_LOG), limit=2 * _LARGEST)
        output = zlib.decompressobj().decompress(packed, _LARGEST)
        run.workspace.make("logs")  # It refuses a folder that is a link.
        os.unlink(run.log)
        replace_file(run.log, _NOTICE + output)


def _is_fleeting(folder: str | None, project: str) -> bool:
    """Whether it may vanish while the project stays, as a container's own files do."""
    with suppress(OSError):
        if folder and (device := os.stat(folder).st_dev) != os.stat(project).st_dev:
            return os.major(device) == 0  # An overlay or a disk in memory has no driver.
    return False
