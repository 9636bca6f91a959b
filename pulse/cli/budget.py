"""`pulse budget`: measure before reading, and show only the lines that matter."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import budget
from budget.advice import argument as as_argument
from pulse.base import tables, units
from pulse.base.errors import PulseError, UsageError
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace, shown
from pulse.cli import output
from pulse.cli.options import Command, argument, flag, option
from pulse.platform import NATIVE_SHELL
from pulse_io.files import explain
from pulse_io.quoting import quote
from pulse_io.text import one_line

_SOURCE = "A file, a run, or `-` for standard input."
_SAVE_FIRST = "COMMAND | pulse budget save"


def line_range(text: str) -> tuple[int, int | None]:
    """`40:80`, `40:`, `:80`, or from the end, `-20:`."""
    number = r"(-?[1-9][0-9]{0,14})?"
    if not (match := re.fullmatch(f"{number}:{number}", text.strip())):
        raise ValueError(f"{text!r} is not a range of lines such as 1:120, 500: or -20:")
    first, last = int(match[1] or 1), int(match[2]) if match[2] else None
    if last is not None and first > last and first * last > 0:
        raise ValueError(f"{text!r} ends before it starts")
    return first, last


class BudgetDigest(Command):
    """Show the few lines of a log that say what failed and where."""

    source: str = argument("SOURCE", _SOURCE)
    lines: int = option("N", units.whole(1), "Show at most this many. Default: 20.", default=20)

    def execute(self) -> int:
        settings = Settings(Workspace.find())
        limits, source = tables.budget_limits(settings), _resolve(self.source)
        with _reading(source):
            found = budget.digest(source, self.lines, limits=limits)
        more = None
        if len(found.lines) < (found.total_lines or 0):
            start = max(found.best.number - 10, 1) if found.best else 1
            more = _slice_command(source, settings, f"--range {start}:{start + 119}")
        output.report(self.json, {**found.to_json(), "next": more}, found.to_text())
        if not self.json and not found.total_lines:
            output.say("the log is empty")
        elif not self.json and more:
            total = units.show_count(found.total_lines or 0, "line")
            repeated = [each for each in found.failures if each.count > 1][:3]
            output.say(
                f"{len(found.lines)} of {total} shown; for more: {more}",
                *(f"{each.count:,} times: {one_line(each.message, 120)}" for each in repeated),
            )
        return 0


class BudgetSlice(Command):
    """Show the matches of a pattern with five lines either side, or a range of lines."""

    source: str = argument("SOURCE", _SOURCE)
    match: str | None = option("REGEX", units.pattern, "Start it with `(?i)` to ignore case.")
    range: tuple[int, int | None] | None = option(
        "A:B",
        line_range,
        "Lines A to B. Either may be left out, or negative to count from the end.",
    )

    def execute(self) -> int:
        if self.match is None and self.range is None:
            raise UsageError("say which lines to show, with --match REGEX or --range A:B")
        settings = Settings(Workspace.find())
        limits, source = tables.budget_limits(settings), _resolve(self.source)
        first, last = self.range or (1, None)
        with _reading(source):
            part = budget.excerpt(source, self.match, first, last, limits=limits, as_json=self.json)
        more = None
        if part.resume_at:
            same = (
                ""
                if self.match is None
                else f"--match {quote(self.match, settings.shell(NATIVE_SHELL))} "
            )
            more = _slice_command(source, settings, f"{same}--range {part.resume_at}:{last or ''}")
        lines = part.to_text()
        if part.too_many:
            lines = [
                f"{part.matches:,} lines match, which is over {limits.max_matches}; "
                "use a narrower --match, or add --range A:B"
            ]
        output.report(self.json, {**part.to_json(), "next": more}, lines)
        if not self.json and (notes := list(_left_out(part, more))):
            output.say(*notes)
        return int(part.too_many)


class BudgetSave(Command):
    """Keep all of standard input under work/logs, and show its path and a summary."""

    def execute(self) -> int:
        workspace = Workspace.find()
        settings = Settings(workspace)
        limits = tables.budget_limits(settings)
        saved = budget.save(_standard_input(), shown(workspace.make("logs")), limits=limits)
        more = _slice_command(saved.path, settings, "--range 1:120")
        lines = [saved.path, *saved.summary.to_text()]
        output.report(self.json, {**saved.to_json(), "next": more}, lines)
        if not self.json:
            output.say(f"saved {units.show_count(saved.size_bytes, 'byte')}; to read them: {more}")
        return 0


class BudgetCommand(Command):
    """Measure files or folders before reading them, and suggest cheaper ways."""

    subcommands = {"digest": BudgetDigest, "slice": BudgetSlice, "save": BudgetSave}

    paths: list[str] = argument("PATH...", "Files or folders to be read together.", many=True)
    strict: bool = flag("Exit with 1 for WARN as well as for BLOCK.")

    def execute(self) -> int:
        settings = Settings(Workspace.find())
        with _reading():
            found = budget.check(
                self.paths,
                limits=tables.budget_limits(settings),
                shell=settings.shell(NATIVE_SHELL),
            )
        output.report(self.json, found.to_json(), found.to_text())
        return int(found.verdict == "BLOCK" or (self.strict and found.verdict == "WARN"))


def _resolve(source: str) -> str | BinaryIO:
    """What SOURCE stands for. A file wins over a run of the same name, and a run over a folder."""
    if source == "-":
        return _standard_input()
    if os.path.lexists(source) and not os.path.isdir(source):
        return source
    from pulse.runs import shell_store

    try:
        return shown(shell_store.find(Workspace.find(), source).log)
    except PulseError as error:
        if os.path.isdir(source) or os.path.dirname(source):
            return source  # Opening it will say what is wrong.
        raise UsageError(f"{source}: no such file, and {error}") from None


def _standard_input() -> BinaryIO:
    if sys.stdin.isatty():
        raise UsageError(f"nothing is piped in; write it like `{_SAVE_FIRST}`")
    return sys.stdin.buffer


@contextmanager
def _reading(source: object = None) -> Iterator[None]:
    """A path that cannot be read is a usage error, since exit code 1 here means BLOCK."""
    try:
        yield
    except OSError as error:
        if error.filename is None and isinstance(source, str):
            error.filename = source
        raise UsageError(explain(error)) from None


def _slice_command(source: str | BinaryIO, settings: Settings, options: str) -> str:
    if not isinstance(source, str):
        return _SAVE_FIRST  # What came through a pipe is gone.
    return f"pulse budget slice {as_argument(source, settings.shell(NATIVE_SHELL))} {options}"


def _left_out(part: "budget.Slice", more: str | None) -> Iterator[str]:
    if not part.lines and not part.too_many:
        yield "no line matches" if part.matches == 0 else "the text has no lines in that range"
    if more:
        seen = sum(row.match for row in part.lines)
        matches = f" ({seen} of {part.matches} matches shown)" if part.matches else ""
        yield f"stopped before line {part.resume_at}{matches}; for the rest: {more}"
    if clipped := sum(row.clipped for row in part.lines):
        yield f"{units.show_count(clipped, 'long line')} clipped; --match shows any part of one"
