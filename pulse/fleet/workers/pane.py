"""A tmux pane. Its progress is new text on it."""

import os
import zlib
from contextlib import suppress

from pulse.base.workspace import Workspace, work_folder
from pulse.fleet.workers import input_safety, screen
from pulse.fleet.workers.tmux import Server, Snapshot, TmuxFailed
from pulse.fleet.workers.worker import Worker
from pulse.platform import processes
from pulse.platform.model import Process
from pulse.watcher.model import RunState
from pulse_io.text import short_hash


class PaneWorker(Worker):
    """One pane with one first process. A pane that is respawned is another worker."""

    def __init__(self, workspace: Workspace, server: Server, target: str) -> None:
        self.server, self.pane = server, server.find(target)
        first = server.look(self.pane)
        self.host = processes.inspect(first.server) or Process(first.server, "")
        root = None if first.dead else processes.inspect(first.pid)
        if not (root or first.dead):
            raise TmuxFailed(
                f"the process in {self.pane} (pid {first.pid}) cannot be seen from here"
            )
        mark = short_hash(f"{self.host.identity} {first.pid}")[:6]
        super().__init__(workspace, f"pane-{self.pane[1:]}-{mark}", root or Process(first.pid, ""))
        self.closing = server.command(self.pane, "kill-pane")
        self._attaching = server.command(self.pane, "attach")
        #: None if the last look failed, or found the pane gone.
        self.snapshot: Snapshot | None = first

    def snap(self) -> Snapshot:
        """Raises NoAnswer, also if the id has come to stand for something else."""
        snapshot = self.server.look(self.pane)
        if (snapshot.server, snapshot.pid) != (self.host.pid, self.root.pid):
            raise TmuxFailed(f"{self.pane} now runs something else")
        return snapshot

    def look(self, now: float) -> RunState:
        # Before the screen, so that its last words are on it, and a pane that goes has gone.
        alive, self.snapshot = processes.lives(self.root), None
        try:
            self.snapshot = self.snap()
            self._read(self.snapshot, now)
            if os.path.isdir(folder := self.server.folder(self.pane)) and alive:
                self.cwd = folder
        except TmuxFailed as error:
            self.progress = self.progress._replace(unknown=str(error))
        return (
            RunState("running")
            if alive
            else RunState("ended", f"the program in {self.pane} has ended")
        )

    def next_step(self, outcome: str) -> str:
        return self._attaching

    def is_back_at_shell(self) -> bool:
        """Not while a program is only suspended, or in the background."""
        left = filter(None, map(processes.inspect, self.pids()))
        only_shells = all(input_safety.is_shell(process.name) for process in left)
        return only_shells and "ran a program" in self.notes

    def says_done(self, pattern: str | None, started: float) -> bool:
        """By its screen, or by a checkpoint that has been completed since it `started`."""
        import checkpoint

        if pattern and self.snapshot and screen.says_done(self.snapshot.lines, pattern):
            return True
        with suppress(OSError):
            path = Workspace(work_folder(Workspace.find(self.cwd).git_root or self.cwd)).state_file
            state = checkpoint.read(path) if self.cwd else None
            return bool(state and state.complete and os.path.getmtime(path) > started)
        return False

    def _read(self, snapshot: Snapshot, now: float) -> None:
        self.screen = screen.last_lines(snapshot.rows, 30)
        if not (snapshot.dead or input_safety.is_shell(snapshot.command)):
            self.notes["ran a program"] = 1
        own = [line for line in snapshot.lines if line and not screen.is_echo(line)]
        # Only the end, which a nudge does not change by scrolling the beginning away.
        mark = zlib.crc32("\n".join(own[-10:]).encode(errors="replace"))
        printed = now if self.notes.get("screen", mark) != mark else self.progress.printed
        self.notes["screen"] = mark
        self.progress = self.progress._replace(signal="screen", printed=printed)
        self.hear(own, now, in_order=False)
