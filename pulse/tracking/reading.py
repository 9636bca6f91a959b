"""Read what is new in a file that is appended to or rewritten, at a cost that has a bound."""

import os
import re
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from pulse_io.files import open_regular
from pulse_io.text import decode_as, plain, sniff

#: Of more than this, only the newest is read.
WINDOW = 1 << 19
#: A line of output costs ten times as much to judge as a report does.
NEWEST_REPORTS, NEWEST_OUTPUT, _UNUSUAL_LINES = 500, 50, 100
_EDGE, _MOST_ENTRIES = 4096, 10_000
#: The other ways in which a program goes back to draw a line again.
_REDRAWN = r"\x08+|\x1b\[[\d;]*[ADFGHu]|\x1b8"
_NOT_OUTPUT = ("node_modules", "__pycache__", "venv")
_NO_DIGITS = dict.fromkeys(b"0123456789")


class ReadPosition(NamedTuple):
    #: The end of the last whole line that was read, and a checksum of what led up to it.
    offset: int = 0
    behind: int = 0
    #: The file as it then was.
    size: int = 0
    modified_ns: int = 0


class News(NamedTuple):
    cursor: ReadPosition
    modified: float
    lines: list[str] = []  # noqa: RUF012
    #: A last line that may yet be continued. It is given again until it is finished.
    unfinished: str = ""
    #: Whether this is the file from its first byte.
    whole: bool = False
    #: How much of what is new was read, from 0 to 1.
    share: float = 1.0
    #: What was read is not text.
    binary: bool = False

    @property
    def skipped(self) -> bool:
        return self.share < 1


def read_new(path: str, cursor: ReadPosition) -> News:
    """Raises OSError."""
    with open(open_regular(path), "rb") as file:
        info = os.fstat(file.fileno())
        size, head = info.st_size, file.read(_EDGE)
        encoding, mark = sniff(head)
        newline = "\n".encode(encoding)
        continued = cursor.offset <= size and _checksum(file, cursor.offset) == cursor.behind
        if continued and (size, info.st_mtime_ns) == (cursor.size, cursor.modified_ns):
            return News(cursor, info.st_mtime)
        # `echo error: x >FILE` twice leaves the same bytes, and has still said it twice.
        said_again = size == cursor.offset <= _EDGE and head.count(newline) == 1
        wanted = cursor.offset if continued and not said_again else 0
        start = max(wanted, mark, (size - WINDOW) & ~3)
        file.seek(start)
        data = file.read(max(size - start, 0))
        offset = start + _end_of_last_line(data, encoding)
        cursor = ReadPosition(offset, _checksum(file, offset), size, info.st_mtime_ns)
    text = decode_as(data, encoding)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\b" in text or "\x1b" in text:
        text = re.sub(_REDRAWN, "\n", text)
    *lines, unfinished = plain(text).split("\n")
    whole, skipped = start == mark, start > max(wanted, mark)
    if whole and not lines:  # One value that is rewritten often has no newline.
        lines, unfinished = [unfinished], ""
    share = (size - start) / (size - wanted) if skipped else 1.0
    return News(cursor, info.st_mtime, lines[skipped:], unfinished, whole, share, "\0" in text)


def sample(lines: list[str], newest: int = NEWEST_OUTPUT) -> dict[int, str]:
    """By index: the newest lines, and before them two of each kind, enough to see a count rise."""
    older, latest = max(len(lines) - newest, 0), 0
    shapes = "\n".join(lines[:older]).translate(_NO_DIGITS).split("\n")[:older][::-1]
    unusual = []
    for shape, times in islice(Counter(shapes).items(), _UNUSUAL_LINES):
        latest = shapes.index(shape, latest)
        unusual += [latest, shapes.index(shape, latest + 1)] if times > 1 else [latest]
    chosen = sorted(older - 1 - back for back in unusual[:_UNUSUAL_LINES])
    return {index: lines[index] for index in (*chosen, *range(older, len(lines)))}


def files_under(path: str) -> Iterator[str]:
    """A path and all below it, nearest first. Hidden and installed files are left out."""
    yield path
    folders = deque([path])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                if entry.name[0] != "." and entry.name not in _NOT_OUTPUT:
                    yield entry.path
                    folders += [entry.path] * entry.is_dir(follow_symlinks=False)


def measure_folder(path: str) -> ReadPosition:
    """Its size grows with each entry, and with each byte in one."""
    size = 0
    for entry in islice(files_under(path), 1, _MOST_ENTRIES):
        with suppress(OSError):
            size += os.path.getsize(entry) + 1
    return ReadPosition(size=size, modified_ns=os.stat(path).st_mtime_ns)


def _checksum(file: BinaryIO, offset: int) -> int:
    edges = b""
    for start in (0, max(offset - _EDGE, 0)):
        file.seek(start)
        edges += file.read(min(offset, _EDGE))
    return zlib.crc32(edges)


def _end_of_last_line(data: bytes, encoding: str) -> int:
    width = len("\n".encode(encoding))
    last = max(data.rfind(ending.encode(encoding)) for ending in "\r\n")
    return 0 if last < 0 else last - last % width + width
