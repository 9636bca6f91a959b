"""Daemons that a command starts as a side effect, and that other commands then come to share."""

import os
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache

from pulse.platform import processes
from pulse.platform.model import Process

#: A program, and then words that must be among its arguments. `*` stands for any text.
SHARED = (
    *("tmux", "SCREEN", "zellij --server", "emacs* --daemon*"),
    *("ssh-agent", "ssh: *mux*", "ssh -*M*", "gpg-agent", "dirmngr", "keyboxd"),
    *("git gc", "git maintenance", "git *--daemon", "git-*--daemon", "watchman"),
    *("java *.GradleDaemon", "java *.KotlinCompileDaemon", "java org.mvndaemon.*"),
    *("bazel(*)", "sccache", "adb fork-server"),
    *("VBCSCompiler", "dotnet VBCSCompiler.dll", "dotnet MSBuild.dll /nodeReuse:true"),
)
#: What a daemon gets to notice that the run's own clients have gone.
_HANGING_UP_S = 0.2


def matches(row: str, command: Sequence[str]) -> bool:
    # A program that sets its own title makes one word of it all.
    words = [*command[0].split(), *command[1:]] if len(command) == 1 else command
    if not words:
        return False
    program, *arguments = (os.path.basename(word).removesuffix(".exe") for word in words)
    first, *wanted = row.split() or [""]
    if not wanted and arguments[:1] == [first] and program.startswith(("python", "node", "ruby")):
        return True  # A script goes by its own name.
    given = (*arguments, *words[1:])
    has_words = all(any(fnmatchcase(word, each) for word in given) for each in wanted)
    return fnmatchcase(program, first) and has_words


class Daemons:
    """Tells, again and again while a tree is ended, which of its members may be."""

    def __init__(self, root: int | None, more: Sequence[str], *, only_in_use: bool) -> None:
        self._root, self._rows, self._only_in_use = root, (*SHARED, *more), only_in_use
        self._matches = cache(self._match)
        self._lingered = False
        #: The daemons that the latest answer left out.
        self.spared: list[Process] = []

    def endable(self, members: list[Process]) -> list[Process]:
        pids = {member.pid for member in members}
        kept: set[int] = set()
        self.spared.clear()
        for each in members:
            apart = each.pid != self._root and (each.group == each.pid or each.parent not in pids)
            named = apart and each.pid not in kept and self._matches(each.pid, each.name)
            if named and not each.zombie and (its := self._to_keep(each, members)):
                self.spared.append(each)
                kept |= its
        rest = [member for member in members if member.pid not in kept]
        if self._only_in_use and kept and not rest and not self._lingered:
            self._lingered = True
            time.sleep(_HANGING_UP_S)
            return self.endable(members)
        return rest

    def _match(self, pid: int, _name: str) -> bool:
        command = processes.command_line(pid)
        return any(matches(row, command) for row in self._rows)

    def _to_keep(self, daemon: Process, members: list[Process]) -> set[int]:
        if daemon.name.startswith("tmux"):
            return self._panes_to_keep(daemon, members)
        if self._only_in_use and not _has_clients(daemon):
            return set()
        family = (each for each in members if daemon.pid in (each.pid, each.group))
        return {each.pid for each in processes.with_descendants(family, members)}

    def _panes_to_keep(self, server: Process, members: list[Process]) -> set[int]:
        """Only the session that started a server is surely the run's. All inherit its marker."""
        began_one = any(word.startswith("new") for word in processes.command_line(server.pid))
        own = "0" if self._only_in_use and began_one else None
        others = []
        for each in members:
            _, *where = processes.environment(each.pid).get("TMUX", "").rsplit(",", 2)
            inside = where[:1] == [str(server.pid)]
            if where[1] != own if inside else each.parent == server.pid and not each.zombie:
                others.append(each)
        kept = {each.pid for each in processes.with_descendants(others, members)}
        return kept | {server.pid} if kept or not self._only_in_use else set()


def _has_clients(daemon: Process) -> bool:
    try:
        from pulse.platform import ports
    except ImportError:  # The job has deleted our files, and what is unknown is not ended.
        return True
    return ports.has_clients(daemon.pid)
