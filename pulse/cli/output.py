"""How commands print. Whatever passes through here cannot drive a terminal."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from pulse_io import own_json
from pulse_io.text import fitted, one_line, plain

#: By its label: the cause is red, the place is cyan, and what to do is bold.
_STYLES = {"why": "1;31", "test": "36", "at": "36", "flaky": "33", "next": "1", "log": "2"}


def report(as_json: bool, value: Mapping[str, object], lines: Iterable[str]) -> None:
    """Print one result on stdout: `value` for programs, or `lines` for people."""
    if as_json:
        emit(value)
    elif text := "\n".join(map(plain, lines)):
        print(inert(text), flush=True)


def tell(as_json: bool, value: Mapping[str, object], words: Sequence[str]) -> None:
    """As `report`, but what people get is pulse's own words, on stderr."""
    if as_json:
        emit(value)
    else:
        say(*words)


def for_reader(entries: list[str], rest: str = "more, with --json") -> list[str]:
    """All of them on a terminal. Off one, as many as a summary may have."""
    return entries if os.isatty(1) else fitted(entries, rest)


def emit(value: Mapping[str, object]) -> None:
    print(as_line(value), end="", flush=True)


def as_line(value: Mapping[str, object]) -> str:
    # The same JSON, in which GitHub's runner finds no command. See `inert`.
    return own_json.dumps(value).replace("##[", "#\\u0023[") + "\n"


def under_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def inert(text: str) -> str:
    """Text that GitHub's runner will not obey. It acts on `::` after any indent, and on `##[`."""
    if not under_github():
        return text
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text).replace("##[", "## [")


def say(headline: str, *details: str) -> None:
    """pulse's own words, on stderr: the fact, then its evidence and the next step."""
    print(message(headline, *details), end="", file=sys.stderr, flush=True)


def say_each(problems: list[str]) -> None:
    for problem in fitted(problems, lines=5):
        say(problem)


def message(headline: str, *details: str) -> str:
    lead, lines = "pulse:", [line for detail in details for line in plain(detail).split("\n")]
    if _styled():
        lead, lines = f"\x1b[1m{lead}\x1b[0m", list(map(_coloured, lines))
    indented = "".join(f"  {line}\n" for line in lines)
    return inert(f"{lead} {one_line(headline, 1000)}\n{indented}")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align columns. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _coloured(line: str) -> str:
    label, _, text = line.partition(": ")
    if text and label in _STYLES:
        return f"{label}: \x1b[{_STYLES[label]}m{text}\x1b[0m"
    number, bar, text = line.partition("|")
    return f"\x1b[2m{number}|\x1b[0m{text}" if bar and number.strip(" -").isdigit() else line


def _styled() -> bool:
    return os.isatty(2) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class StatusLine:
    """One line on a terminal that is drawn over as a wait goes on. Off a terminal, nothing."""

    def __init__(self, *, wanted: bool = True) -> None:
        self.shown = wanted and os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._drawn = ""

    def show(self, text: str) -> None:
        if self.shown:
            # A line that wraps cannot be drawn over, so the terminal is told to cut it instead.
            self._draw(f"\x1b[?7lpulse: {one_line(text)}\x1b[?7h")

    def clear(self) -> None:
        self._draw("")

    def wipe(self) -> None:
        """Clear a line that another process may have drawn."""
        self.show("")
        self.clear()

    def __enter__(self) -> "StatusLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def _draw(self, line: str) -> None:
        if line != self._drawn:
            self._drawn = line
            with suppress(OSError):
                os.write(2, f"\r\x1b[K{line}".encode(sys.stderr.encoding, "replace"))
