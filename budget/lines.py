"""Turn a block of a log into numbered lines, as a terminal would have left them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from budget.source import Block
from pulse_io.text import decode_as, end_of, plain, start_of

# What CI services put in front of each line: Actions and Azure, `gh run view`, GitLab, Jenkins.
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)"
_STAMP = (
    rf"\n(?:(?:[^\t\n]{{1,100}}\t[^\t\n]{{1,100}}\t)?{_TIME}(?: \d\d[OE][ +]| |$)|\[{_TIME}\] ?)"
)
# Colours in a log that has been through `cat -v`, or a viewer like it.
_SPELLED_COLOUR = r"\^\[\[[\d;]*[mK]"
_RED = rb"\x1b\[(?:[0-9]{1,2};)?(?:31|41|91)(?:;[0-9]{1,2})?m"
_GO_EVENTS = ('{"Time":"', '{"ImportPath":"')
_ELLIPSIS = "..."


class Line(NamedTuple):
    #: Counted from 1. Negative when counted from the end of a log too large to read in time.
    number: int
    text: str


def clean(data: bytes) -> list[str]:
    """The lines in `data`, without colours, redraws or CI's timestamps."""
    text = decode_as(data, "utf-8")
    if "^[[" in text:
        text = re.sub(_SPELLED_COLOUR, "", text)
    text = "\n" + plain(text)
    if re.search(r"T\d\d:", text):
        text = re.sub(_STAMP, "\n", text, flags=re.MULTILINE)
    lines = text.split("\n")[1:]
    return lines[:-1] if data.endswith(b"\n") else lines


def numbered(block: Block) -> Iterator[Line]:
    for number, text in enumerate(clean(block.data), block.line):
        yield Line(number, text.rstrip())


def unwrapped(line: Line) -> Line:
    """What a line of `go test -json` says. Its other events say nothing that is not printed too."""
    if not (line.text.startswith(_GO_EVENTS) and '"Action":"' in line.text):
        return line
    with suppress(ValueError, RecursionError):
        return Line(line.number, plain(str(json.loads(line.text).get("Output", ""))).rstrip())
    return line


def in_red(block: Block) -> Iterator[int]:
    """The numbers of the lines with something red in them, which is bad news in any language."""
    if re.search(_RED, block.data):
        lines = enumerate(block.data.split(b"\n"), block.line)
        yield from (number for number, line in lines if re.search(_RED, line))


def clip(text: str, width: int, focus: int = 0) -> str:
    """At most `width` bytes of `text`, including the place `focus`, with any cut marked."""
    if len(text) <= width and len(text.encode()) <= width:
        return text
    if len(text[:focus].encode()) > width * 2 // 3:
        text = _ELLIPSIS + end_of(
            text[: focus + width], min(len(text) - focus, width) + width // 10
        )
    data = text[: width + 1].encode()
    if len(data) <= width:
        return text
    fits = data[: max(width - len(_ELLIPSIS), 0)].decode("utf-8", "ignore")
    return start_of(text, len(fits)) + _ELLIPSIS


def fair_width(texts: list[str], room: int) -> int:
    """The widest clip at which all of `texts` fit in `room` bytes: short ones leave more."""
    sizes = sorted(len(text.encode()) for text in texts)
    for index, size in enumerate(sizes):
        share = room // (len(sizes) - index)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)
