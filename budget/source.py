"""Read a log of any size and encoding as blocks of UTF-8, holding only a little at a time."""

import codecs
import errno
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO, NamedTuple

from pulse_io.files import StrPath, open_regular
from pulse_io.text import sniff

#: A path, or a stream that is already open for reading bytes.
Source = StrPath | BinaryIO

BLOCK_BYTES = 256 << 10
GZIP_MAGIC = b"\x1f\x8b\x08"


class Block(NamedTuple):
    """A stretch of a log. It ends with a whole line, unless that line is enormous."""

    offset: int
    #: The number of its first line. Negative when counted from the end: -1 is the last line.
    line: int
    data: bytes

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    def cut(self, start: int, stop: int) -> "Block":
        """The part between two offsets of the log, which may be empty."""
        start, stop = max(start - self.offset, 0), max(stop - self.offset, 0)
        line = self.line + self.data.count(b"\n", 0, start)
        return Block(self.offset + start, line, self.data[start:stop])

    def lines(self) -> int:
        """How many lines it holds, an unfinished last one included."""
        return self.data.count(b"\n") + (self.data[-1:] not in (b"\n", b""))


@contextmanager
def opened(source: Source) -> Iterator[BinaryIO]:
    """A stream as it is, or a path opened. A FIFO or a device is an OSError, never a wait."""
    if isinstance(source, str | os.PathLike):
        with open(open_regular(source), "rb") as file:
            yield file
    else:
        yield source


def chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES), b"")


def forwards(file: BinaryIO) -> Iterator[Block]:
    """Every block from the first to the last, unpacked and in UTF-8."""
    offset, line, held = 0, 1, b""
    for chunk in as_text(chunks(file)):
        data = held + chunk
        whole = data.rfind(b"\n") + 1 or (_soft_break(data) if len(data) >= BLOCK_BYTES else 0)
        data, held = data[:whole], data[whole:]
        if data:
            yield Block(offset, line, data)
            offset, line = offset + len(data), line + data.count(b"\n")
    if held:
        yield Block(offset, line, held)


def backwards(file: BinaryIO, size: int) -> Iterator[Block]:
    """Every block of a file that `is_plain`, from the last to the first."""
    stop, line = size, 0
    while stop > 0:
        start = max(stop - BLOCK_BYTES, 0)
        file.seek(start)
        data = file.read(stop - start)
        partial = data.find(b"\n", 0, -1) + 1 if start else 0
        block = Block(start + partial, 0, data[partial:])
        line -= block.lines() if stop == size else block.data.count(b"\n")
        yield block._replace(line=line)
        stop = block.offset


def is_plain(start: bytes) -> bool:
    """Whether text that starts like this can be read from any offset, without conversion."""
    packed = start.startswith(GZIP_MAGIC)
    return not packed and sniff(start)[0] == "utf-8" and not _ends_lines_with_returns(start)


def as_text(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Undo gzip, UTF-16 and old Mac line endings. Invalid UTF-8 passes through untouched."""
    start, pieces = _peek(pieces)
    if start.startswith(GZIP_MAGIC):
        start, pieces = _peek(_unpacked(pieces))
    encoding, _ = sniff(start)
    if encoding != "utf-8":
        start, pieces = _peek(map(str.encode, codecs.iterdecode(pieces, encoding, "replace")))
    if _ends_lines_with_returns(start):
        return (piece.replace(b"\r", b"\n") for piece in pieces)
    return pieces


def _ends_lines_with_returns(start: bytes) -> bool:
    # A progress bar also has returns, but it redraws one line: most drawings begin alike.
    if b"\n" in start or b"\r" not in start:
        return False
    drawings = start[:8192].translate(None, b"0123456789 #=>.-").split(b"\r")
    if len(start) > 8192:
        drawings.pop()  # It was cut short.
    return len({drawing[:4] for drawing in drawings if drawing}) > 1


def _peek(pieces: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    rest, start = iter(pieces), b""
    while len(start) < 4096 and (piece := next(rest, None)) is not None:
        start += piece
    return start, chain([start], rest)


def _soft_break(data: bytes) -> int:
    """Where to cut an enormous line: not inside a word, if that can be helped."""
    if gap := data.rfind(b"\r", -4096) + 1 or data.rfind(b" ", -4096) + 1:
        return gap
    # Nor inside a character: the last one, whole or not, is left for the next block.
    starts = (at for at in range(len(data) - 1, len(data) - 5, -1) if data[at] & 0xC0 != 0x80)
    return next(starts, len(data))


def _unpacked(pieces: Iterator[bytes]) -> Iterator[bytes]:
    # Not the gzip module: it loses the end of a file that was cut short, as a killed job's is.
    import zlib

    member = zlib.decompressobj(wbits=31)
    try:
        for piece in pieces:
            packed = piece
            while packed:
                if member.eof:
                    if not packed.strip(b"\0"):
                        break
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(packed, BLOCK_BYTES)
                packed = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error as error:
        raise OSError(errno.EIO, f"the gzip data is damaged ({error})") from None


def size_of(file: BinaryIO) -> int | None:
    """The size of a file that can be read from any offset; None for a pipe."""
    try:
        return os.fstat(file.fileno()).st_size if file.seekable() and not file.tell() else None
    except io.UnsupportedOperation:
        return None
