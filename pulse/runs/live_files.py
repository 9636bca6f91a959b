"""Where a run's files are while it lasts, and the locks that show it to be alive.

                            in the project                  in its folder `outside`
    usually                 its folder, a link to the log   the log and the record
    with no such folder     everything
    apart                   nothing                         everything
    apart, with no folder   nothing; the log has no name

A run is apart when its command would otherwise come upon these files. At the end, all are moved in.
"""

import os
from contextlib import suppress

from pulse.base import stored
from pulse.platform import locks
from pulse.runs import outside, records
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse_io.files import replace_file, touch

#: Those that `walkers` knows. Any other command is spared loading it.
WALKERS_AND_SHELLS = (
    *("tar", "zip", "cp", "scp", "rsync", "diff", "grep", "egrep", "rg"),
    *("find", "fd", "ls", "tree", "du", "git", "build", "uv", "hatch", "cargo"),
    *("make", "npm", "pnpm", "yarn"),
    *("sh", "bash", "dash", "zsh", "ksh"),
)


class LiveFiles:
    def __init__(self, run: Run, spec: Spec) -> None:
        self.run, self._spec = run, spec
        self.outside: str | None = None
        #: The lock in the project, once the run has one there.
        self.lock: int | None = None
        self._locks: list[int] = []
        #: See `stored.make_seal`.
        self.seal = ""
        listed, read, followed = walked_by(spec)
        #: Such a command is given that file itself, since `grep` and `tar` then leave it out.
        self.would_read_stdout = bool(read) and _may_bypass_log(spec) and _is_stdout_in(read)
        with suppress(OSError):
            self._go_outside(besides=read)
        met = listed + followed
        if not self.outside:  # The log can then be read, but to be apart would cost the record.
            met = [] if spec.yield_ else met if spec.idle or spec.stuck else listed + read
        self.apart = _may_be_apart(spec) and (
            outside.is_inside(run.workspace.work, met) or _needs_empty_folder(run, spec)
        )

    def create(self) -> None:
        """Raises OSError."""
        try:
            if not self.apart:
                self.enter_project()
            elif self.outside:
                touch(os.path.join(self.outside, outside.APART))
                self.run = self.run._replace(outside_folder=self.outside)
                records.make_folder(self.run)
        finally:
            if not (self.run.is_apart or os.path.islink(self.run.log)):  # Some disks have no links.
                self._give_up_outside()

    def enter_project(self) -> None:
        """Raises OSError."""
        run = Run(self.run.workspace, self.run.id)
        records.make_folder(run)
        self.seal = stored.make_seal(run.folder)
        if self._spec.signed_pause and not os.path.exists(run.file("key")):
            replace_file(run.file("key"), os.urandom(32).hex().encode(), durable=False)
        run.workspace.make(".pulse", "live")
        self.lock = locks.acquire(run.lock, within=1)
        self._locks.append(self.lock)
        with suppress(OSError):
            if self.outside:
                outside.link_log(run.workspace, run.id, self.outside)

    def come_in(self) -> bool:
        """Make a run that is apart like any other. False if it was not. Raises OSError."""
        was_apart, self.apart = self.run.is_apart or (self.apart and not self.outside), False
        if was_apart:
            try:
                self.enter_project()
            finally:
                outside.carry_in(self.outside, self.run.lasting_folder)
        return was_apart

    def project_has_moved(self) -> bool:
        lock_exists = self.lock is not None and os.fstat(self.lock).st_nlink
        return bool(lock_exists) and not os.path.lexists(self.run.lock)

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())

    def _go_outside(self, besides: list[str]) -> None:
        if folder := outside.make_folder(self.run.workspace, self.run.id, besides):
            self.outside = folder
            try:
                self._locks.append(locks.acquire(os.path.join(folder, "lock"), within=1))
                touch(os.path.join(folder, "log"))
            except OSError:
                self._give_up_outside()

    def _give_up_outside(self) -> None:
        if self.outside:
            outside.remove(self.outside)
        self.outside = None


def walked_by(spec: Spec) -> tuple[list[str], list[str], list[str]]:
    """The command's `walkers.Walk`."""
    names = {os.path.basename(word) for word in spec.command[:8]}
    if os.sep not in spec.command[0] and names.isdisjoint(WALKERS_AND_SHELLS):
        return [], [], []
    from pulse.runs import walkers

    return walkers.walk_of(spec.command, spec.cwd)


def _may_be_apart(spec: Spec) -> bool:
    """A service or a watched run is followed through the project, from the start."""
    followed = spec.service is not None or spec.alerted or spec.stall or spec.signed_pause
    return not (followed or spec.typed)  # A run of `pulse-shell` is in no project.


def _may_bypass_log(spec: Spec) -> bool:
    """Not for a script, whose other output the log must have."""
    from pulse.runs.walkers import is_walker

    goes_by_output = spec.idle or spec.stall or spec.fail_on or spec.step or spec.alerted
    return spec.passthrough and is_walker(spec.command) and not (goes_by_output or spec.pty)


def _is_stdout_in(folders: list[str]) -> bool:
    path = os.path.realpath("/dev/fd/1")
    unnamed = path.startswith("/dev/")  # Only Linux names it.
    inside = outside.is_inside(path, list(map(os.path.realpath, folders)))
    return os.path.isfile("/dev/fd/1") and (unnamed or inside)


def _needs_empty_folder(run: Run, spec: Spec) -> bool:
    """`git clone URL .` and `npm create vite .` refuse a folder that has our `work/` in it."""
    line = spec.command[-1]
    words = {*spec.command[1:], *(line.split() if "clone" in line or "create" in line else ())}
    if words.isdisjoint((".", "./", ".\\", spec.cwd)):
        return False
    try:
        return run.workspace.root == spec.cwd and not set(os.listdir(spec.cwd)) - {".git"}
    except OSError:
        return False
