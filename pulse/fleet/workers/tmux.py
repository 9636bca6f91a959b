"""A tmux server, through its own client. Only a pane's id is ever given to it as a target."""

import os
import re
from typing import NamedTuple

from pulse.base.errors import PulseError
from pulse_io import quoting
from pulse_io.programs import run_tool
from pulse_io.text import one_line, plain

_PATIENCE_S = 5
_SCROLLBACK = 200
_NAMES = "#{pane_id}:#{window_index}:#{pane_index}:#{session_name}:#{window_name}"
_FACTS = (
    "#{pid} #{pane_pid} #{pane_dead} #{pane_in_mode} #{pane_input_off} #{pane_synchronized} "
    "#{cursor_x} #{cursor_y} #{pane_height} #{pane_tty} #{pane_current_command}"
)
_HINDRANCES = (
    "the pane is in copy mode, or another of tmux's modes",
    "the pane's input is switched off",
    "the pane is synchronized, so that keys would reach others too",
)


class TmuxFailed(PulseError):
    """tmux is missing, too slow, or refused."""


class Snapshot(NamedTuple):
    server: int
    #: The process that tmux started in the pane.
    pid: int
    #: That process has ended, and tmux keeps the pane open.
    dead: bool
    #: Why keys would not simply reach the pane's program.
    hindrance: str
    tty: str
    command: str
    rows: list[str]
    before_cursor: str
    #: The screen and some of what has scrolled off it, with wrapped lines joined.
    lines: list[str]


class Server(NamedTuple):
    #: A name or a path. With none, tmux goes by $TMUX and TMUX_TMPDIR.
    socket: str | None = None

    def find(self, target: str) -> str:
        """The id of the one pane that `target` names. tmux itself would settle for a near miss."""
        found = matching(target, self._ask("list-panes", "-a", "-F", _NAMES).split("\n"))
        if len(found) == 1:
            return found[0]
        if found:
            raise TmuxFailed(
                f"{target!r} is {len(found)} panes; name one of {', '.join(found[:10])}"
            )
        listing = quoting.join(["tmux", *self._options(), "list-panes", "-a"])
        raise TmuxFailed(f"no pane is called exactly {target!r}; `{listing}` lists them")

    def look(self, pane: str) -> Snapshot:
        # One request, so that all three are of the same instant.
        capture = (";", "capture-pane", "-p", "-t", pane)
        words = (*capture, *capture, "-J", "-S", f"-{_SCROLLBACK}")
        facts, *lines = self._ask("display-message", "-p", "-t", pane, _FACTS, *words).split("\n")
        try:
            return _snapshot(facts.split(" ", 10), [plain(line).rstrip() for line in lines])
        except (ValueError, IndexError):
            raise TmuxFailed(f"tmux's answer was not understood: {one_line(facts, 80)!r}") from None

    def folder(self, pane: str) -> str:
        return self._ask("display-message", "-p", "-t", pane, "#{pane_current_path}")[:-1]

    def command(self, pane: str, verb: str) -> str:
        """For a person to type, in any terminal."""
        socket = self._ask("display-message", "-p", "-t", pane, "#{socket_path}")[:-1]
        options = ["-S", socket] if os.path.isabs(socket) else self._options()
        return quoting.join(["tmux", *options, verb, "-t", pane])

    def write(self, pane: str, text: str) -> None:
        # Even in literal text, tmux takes a last `;` for the end of its own command.
        assert text.isprintable() and not text.endswith(";")
        self._ask("send-keys", "-t", pane, "-l", "--", text)

    def press_enter(self, pane: str) -> None:
        self._ask("send-keys", "-t", pane, "Enter")

    def _options(self) -> list[str]:
        if not self.socket:
            return []
        return ["-S", os.path.abspath(self.socket)] if "/" in self.socket else ["-L", self.socket]

    def _ask(self, *words: str) -> str:
        try:
            code, answer, errors = run_tool("tmux", ["-u", *self._options(), *words], _PATIENCE_S)
        except ChildProcessError as error:
            raise TmuxFailed(str(error)) from None
        if code:
            raise TmuxFailed(f"tmux: {one_line(os.fsdecode(errors)) or 'it failed'}")
        return os.fsdecode(answer)


def matching(target: str, listing: list[str]) -> list[str]:
    """The panes that are `%ID`, or are in `SESSION`, `SESSION:WINDOW` or `SESSION:WINDOW.PANE`."""
    found = []
    for line in listing:
        if fields := re.fullmatch(r"(%[0-9]+):([0-9]+):([0-9]+):([^:]*):(.*)", line):
            pane, number, index, session, name = fields.groups()
            windows = [f"{session}:{window}" for window in (number, name, "")]
            names = [session, *windows, *(f"{window}.{index}" for window in windows)]
            if target == pane or (target[:1] != "%" and target.removeprefix("=") in names):
                found.append(pane)
    return list(dict.fromkeys(found))


def _snapshot(facts: list[str], lines: list[str]) -> Snapshot:
    server, pid, dead, *flags, column, row, height = map(int, facts[:9])
    hindrance = next((why for why, on in zip(_HINDRANCES, flags, strict=True) if on), "")
    rows, history = lines[:height], lines[height:]
    tty, command = facts[9:]
    before_cursor = rows[row][:column]
    return Snapshot(server, pid, bool(dead), hindrance, tty, command, rows, before_cursor, history)
