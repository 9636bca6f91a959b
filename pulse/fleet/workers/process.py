"""A process and its descendants. What it writes to a file is its progress, or else its work."""

import os
from contextlib import suppress

import psutil

from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.fleet.workers.worker import Worker
from pulse.platform import processes
from pulse.platform.evidence import reader
from pulse.queue.items import short_hash
from pulse.tracking.reading import Cursor, read_new, sample
from pulse.watcher.model import RunState

#: A loop that only polls stays below both.
_WORKING_SHARE, _WORKING_BYTES_PER_S = 0.03, 32 * 1024
#: Processor time is counted in ticks, and one tick in a short interval would look like work.
_LEAST_CPU_S, _LEAST_BYTES = 0.03, 32 * 1024
_BY_WORK = "its output cannot be read, so this goes by its use of the processor and of files"


class ProcessWorker(Worker):
    def __init__(self, workspace: Workspace, pid: int) -> None:
        root = processes.inspect(pid)
        if root is None or root.zombie:
            raise PulseError(f"there is no process {pid}")
        super().__init__(workspace, f"pid-{pid}-{short_hash(root.started)[:4]}", root)

    def look(self, now: float) -> RunState:
        if not processes.lives(self.root):
            return RunState(
                "ended", f"pid {self.root.pid} has ended; its exit code is not known here"
            )
        with suppress(psutil.Error):
            self.cwd = psutil.Process(self.root.pid).cwd()
        try:
            self._read_output(now)
        except OSError as error:
            self.progress = self.progress._replace(unknown=f"its output: {error.strerror}")
        if self.progress.printed is None:
            self._measure_work(now)
        return RunState("running")

    def next_step(self, outcome: str) -> str:
        return f"ps -f -p {self.root.pid}"

    def _read_output(self, now: float) -> None:
        """A file counts once it is seen to grow: many programs hold their output back."""
        files = self._output_files()
        if self.progress.printed is not None and not files:
            self.progress = self.progress._replace(printed=None)
        for fd, path in files.items():
            keys = [f"{fd} {field}" for field in Cursor._fields]
            before = Cursor(*(int(self.notes.get(key, 0)) for key in keys))
            news = read_new(path, before)
            at = min(news.modified, now)
            if keys[0] in self.notes and news.cursor != before:
                self.progress = self.progress._replace(printed=at, signal="output", doubts=())
            self.hear(sample([*news.lines, news.unfinished]), at)
            self.screen = [*self.screen, *news.lines][-40:]
            self.notes |= zip(keys, news.cursor, strict=True)

    def _output_files(self) -> dict[int, str]:
        try:
            opened = psutil.Process(self.root.pid).open_files()
        except psutil.Error:
            return {}
        by_path = {file.path: file.fd for file in opened if file.fd in (1, 2)}
        return {fd: path for path, fd in by_path.items() if _speaks_for_it(path)}

    def _measure_work(self, now: float) -> None:
        tree = reader.sample(self.pids())
        used = {"cpu": sum(p.cpu_s for p in tree), "io": sum(p.io_bytes for p in tree), "at": now}
        cpu, io, elapsed = (used[key] - self.notes.get(key, used[key]) for key in used)
        self.progress = self.progress._replace(signal="activity", doubts=(_BY_WORK,))
        worked = has_worked(cpu, io, elapsed)
        # Over wakes that come in quick succession, small amounts are left to add up.
        if worked or not 0 < elapsed < 1:
            self.notes |= used
        if worked:
            self.progress = self.progress._replace(moved=now, text="it computed or moved data")


def _speaks_for_it(path: str) -> bool:
    """Not if the watcher writes there too: its own alerts would pass for progress."""
    try:
        shared = any(os.path.samestat(os.stat(path), os.fstat(fd)) for fd in (1, 2))
    except OSError:
        return False
    return os.access(path, os.R_OK) and not shared


def has_worked(cpu_s: float, io_bytes: float, elapsed: float) -> bool:
    computed = cpu_s >= max(_WORKING_SHARE * elapsed, _LEAST_CPU_S)
    return computed or io_bytes >= max(_WORKING_BYTES_PER_S * elapsed, _LEAST_BYTES)
