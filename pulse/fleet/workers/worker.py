"""A process that pulse did not start, and what it has in common with a pane."""

import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace, shown
from pulse.diagnose import Diagnosis, RunContext
from pulse.platform import details, locks, processes
from pulse.platform.evidence import reader
from pulse.platform.model import Process
from pulse.tracking import pause
from pulse.tracking.model import Pause, Progress
from pulse.tracking.output import OutputHistory
from pulse.tracking.progress_history import ProgressHistory
from pulse.tracking.reading import ReadPosition, read_new, sample
from pulse.watcher.model import Policy, RunState, WatchEvidence
from pulse_io.files import read_text
from pulse_io.text import short_hash

_DIAGNOSIS_S = 0.3
_LONGEST_LINE = 600
_KEPT_S = 30 * 86400
#: A loop that only polls stays below both.
_WORKING_SHARE, _WORKING_BYTES_PER_S = 0.03, 32 * 1024
#: Processor time is counted in ticks, and one tick in a short interval would look like work.
_LEAST_CPU_S, _LEAST_BYTES = 0.03, 32 * 1024
_BY_WORK = "its output cannot be read, so this goes by its use of the processor and of files"


class Worker(ABC):
    progress: Progress

    def __init__(self, workspace: Workspace, id: str, root: Process) -> None:
        self.workspace, self.id, self.root = workspace, id, root
        self.folder = workspace.private("workers", id)
        self.restore({})

    @abstractmethod
    def look(self, now: float) -> RunState:
        """Bring `progress`, `cwd` and `screen` up to date."""

    @abstractmethod
    def next_step(self, outcome: str) -> str: ...

    def is_ours(self) -> bool:
        return True  # Its id is that of a process here, and an arm record has a seal of its own.

    def prepare(self) -> None:
        self.workspace.make(".pulse", "workers", self.id)

    def gather(self, policy: Policy, now: float) -> WatchEvidence:
        # What it did before it was first seen is not known, so the threshold counts from then.
        moved = min(self.progress.moved or now, now)
        self.progress = self.progress._replace(moved=moved, unknown="")
        life = self.look(now)
        if life.state == "ended" and "ended" not in self.notes:
            # Its last movement, so that what it leaves behind is news even after a stall.
            self.progress, self.notes["ended"] = self.progress._replace(moved=now, text="ended"), 1
        if self._damage:
            self.progress = self.progress._replace(unknown=self._damage)
        return WatchEvidence(life, self._pause(policy, now), self.progress)

    def baselines(self) -> dict[str, Any]:
        if self._damage:
            return self._stored
        kept: dict[str, Any] = {"cwd": self.cwd, "asking": self._asking, "notes": self.notes}
        kept["output"] = self._output.to_json()
        return kept | {"tally": self._said.to_json(), "progress": self.progress._asdict()}

    def restore(self, baselines: dict[str, Any]) -> None:
        self._stored, self._damage = baselines, ""
        self.screen: list[str] = []
        try:
            self._said = ProgressHistory(baselines.get("tally"))
            self._output = OutputHistory(self._said, baselines.get("output"))
            progress = Progress(**baselines.get("progress", {"moved": 0}))
            self.progress = progress._replace(moved=float(progress.moved))
            self.cwd = str(baselines.get("cwd", ""))
            #: When a wait for an answer was first and last seen.
            self._asking = tuple(map(float, baselines.get("asking", ())))
            #: Numbers that a subclass needs from one look to the next.
            self.notes = {key: each + 0 for key, each in baselines.get("notes", {}).items()}
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self.restore({})
            self._stored, self._damage = baselines, f"the stored baselines are damaged ({error!r})"

    def excuse(self, seconds: float) -> None:
        self.progress = self.progress._replace(moved=self.progress.moved + seconds)

    def may_have_ended(self) -> bool:
        return not processes.lives(self.root)

    def is_gone(self) -> bool:
        return self.may_have_ended()

    def diagnose(self) -> Diagnosis | None:
        from pulse.diagnose.collect import diagnose

        context = RunContext(
            processes.command_line(self.root.pid), self.cwd, self.screen, attended=True
        )
        return diagnose(self.pids, context, _DIAGNOSIS_S)

    def pids(self) -> list[int]:
        if not processes.lives(self.root):
            return []
        below = [each for each in processes.descendants(self.root.pid) if not each.zombie]
        # A watcher may have been started by the very thing it watches.
        ours = processes.with_descendants((p for p in below if p.pid == os.getpid()), below)
        return [self.root.pid, *(each.pid for each in below if each not in ours)]

    def hear(self, lines: Iterable[str], at: float, *, in_order: bool = True) -> None:
        for line in lines:
            if advance := self._output.hear(line[:_LONGEST_LINE], at, in_order=in_order):
                moved = max(at, self.progress.moved)
                self.progress = self.progress._replace(moved=moved, text=advance.text[:200])

    def _pause(self, policy: Policy, now: float) -> Pause:
        declared = self._declared_pause(policy, now)
        asking = any(_awaits_answer(processes.command_line(pid)) for pid in self.pids())
        if asking:
            # `began` is 0 once a look has found that the last wait is over.
            self._asking = ((self._asking or (0,))[0] or now, now)
        if not self._asking or declared.state not in ("none", "declared"):
            return declared
        began, seen = self._asking[0], self._asking[-1]
        if asking:
            wait = Pause("declared", "an answer", min(now + policy.every, began + policy.max_pause))
        else:
            wait, self._asking = Pause(until=seen), (0, seen)
        return max(declared, wait, key=lambda each: each.until)

    def _declared_pause(self, policy: Policy, now: float) -> Pause:
        path = os.path.join(self.folder, "pause")
        try:
            text, written = read_text(path, limit=1 << 20), min(os.path.getmtime(path), now)
        except FileNotFoundError:
            return Pause()
        except OSError as error:
            return Pause("unknown", f"{shown(path)}: {error.strerror}")
        return pause.judge(text, self.id, None, written, policy.max_pause)


def forget_old(workspace: Workspace) -> None:
    """Remove the files of workers that nobody has watched for a month."""
    with suppress(OSError), os.scandir(workspace.make(".pulse", "workers")) as folders:
        for folder in folders:
            old = time.time() - folder.stat(follow_symlinks=False).st_mtime > _KEPT_S
            if old and locks.is_held(os.path.join(folder.path, "watch.lock")) is False:
                shutil.rmtree(folder.path, ignore_errors=True)


def _awaits_answer(command: list[str]) -> bool:
    """By its command line, since a worker's questions may go to the queue of another folder."""
    words = [os.path.basename(word.partition("=")[0]) for word in command]
    return "--wait" in words and any(
        words[i : i + 3] == ["pulse", "queue", "ask"] for i in range(4)
    )


class ProcessWorker(Worker):
    """With its descendants. What it writes to a file is its progress, or else its work."""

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
        self.cwd = details.folder(self.root.pid) or self.cwd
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
            keys = [f"{fd} {field}" for field in ReadPosition._fields]
            before = ReadPosition(*(int(self.notes.get(key, 0)) for key in keys))
            news = read_new(path, before)
            at = min(news.modified, now)
            if keys[0] in self.notes and news.cursor != before:
                self.progress = self.progress._replace(printed=at, signal="output", doubts=())
            self.hear(sample([*news.lines, news.unfinished]).values(), at)
            self.screen = [*self.screen, *news.lines][-40:]
            self.notes |= zip(keys, news.cursor, strict=True)

    def _output_files(self) -> dict[int, str]:
        by_path = details.output_files(self.root.pid)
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
