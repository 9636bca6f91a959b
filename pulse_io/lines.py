"""Read a log as lines: from its end, or piece by piece while it grows."""

import codecs
import os
from collections.abc import Iterator

from pulse_io.files import open_regular
from pulse_io.text import LEGACY, decode_as, plain, sniff

_BLOCK = 1 << 16
#: What is kept of a line with no end, so that output with no newline costs no more.
_LONGEST_LINE = 1 << 13


class Decoder:
    """Text from one stream, in which programs with different encodings may take turns."""

    def __init__(self, code_page: str = LEGACY) -> None:
        self._code_page = code_page
        self._wide: codecs.IncrementalDecoder | None = None
        self._unfinished = b""

    def decode(self, chunk: bytes) -> str:
        encoding, mark = sniff(chunk)
        # A wide program's output is over once a whole line comes with no zero byte in it.
        if chunk.endswith(b"\n") and len(chunk) > 2 and b"\0" not in chunk:
            self._wide = None
        if not self._wide:
            chunk = chunk[mark:]
            if encoding != "utf-8":
                self._wide = codecs.getincrementaldecoder(encoding)("replace")
        if self._wide:
            return self._wide.decode(chunk)
        data = self._unfinished + chunk
        _, whole = codecs.utf_8_decode(data, "ignore", False)
        self._unfinished = data[whole:]  # A character that the pipe cut in two.
        return decode_as(data[:whole], "utf-8", self._code_page)


class Lines:
    """Output that arrives in pieces, as the lines that a terminal would show."""

    def __init__(self) -> None:
        self._decoder, self._unfinished = Decoder(), ""

    def feed(self, data: bytes) -> list[str]:
        """Each drawing of a redrawn line counts. A line with no end yet comes again, longer."""
        lines = (self._unfinished + self._decoder.decode(data)).replace("\r", "\n").split("\n")
        self._unfinished = lines[-1][-_LONGEST_LINE:]
        return list(filter(str.strip, map(plain, lines)))


def last_lines(data: bytes, count: int, code_page: str = LEGACY) -> list[str]:
    if not data or not count:
        return []
    encoding, mark = sniff(data)
    lines = decode_as(data[mark:], encoding, code_page).removesuffix("\n").rsplit("\n", count)
    return [plain(line).rstrip() for line in lines[-count:]]


def last_bytes(path: str, size: int) -> bytes:
    """About `size` bytes from the end of a file. One that cannot be read has none."""
    try:
        with open(open_regular(path), "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - size, 0) & ~3)  # Between wide characters.
            return file.read()
    except OSError:
        return b""


def backwards(path: str) -> Iterator[tuple[int, bytes]]:
    """Where each line begins, and its first 64 KB or more, the last line first. Raises OSError."""
    with open(open_regular(path), "rb") as file:
        size = file.seek(0, os.SEEK_END)
        position, unfinished = size, b""
        while position:
            start = file.seek(max(position - _BLOCK, 0))
            block = file.read(position - start)
            lines = (block + unfinished[:_BLOCK]).split(b"\n")
            end = len(block)
            for line in lines[:0:-1]:
                end = block.rfind(b"\n", 0, end)
                if start + end + 1 < size:  # A final newline ends a line and begins none.
                    yield start + end + 1, line
            position, unfinished = start, lines[0]
        if size:
            yield 0, unfinished
