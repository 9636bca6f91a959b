"""Is an output of the work whole?

A file's name says what it should be. Archives are read to their end without being unpacked.
Images are checked for structure, which finds a cut-off file, and are not decoded.
"""

import io
import os
import stat
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Literal, NamedTuple

from pulse_io.files import open_regular
from pulse_io.text import decode, one_line, sniff

#: For formats that are parsed in memory: JSON and images.
MEMORY_LIMIT = 256 * 1024**2
TIMEOUT = 60.0

_CHUNK = 1 << 20


class OutputVerdict(NamedTuple):
    status: Literal["holds", "broken", "unverifiable"]
    #: A phrase that follows the path: "is empty".
    reason: str


class _GaveUp(Exception):
    """The file may well be sound, but we cannot tell."""


class _OutputFile(NamedTuple):
    file: IO[bytes]
    deadline: float

    def whole(self) -> bytes:
        if os.fstat(self.file.fileno()).st_size > MEMORY_LIMIT:
            raise _GaveUp(f"it is over the limit of {MEMORY_LIMIT:,} bytes")
        return self.file.read()

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise _GaveUp("it takes too long to read")

    def chunks(self, stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
        while chunk := stream.read(_CHUNK):
            self.check_time()
            yield chunk

    def drain(self, stream: IO[bytes] | io.BufferedIOBase) -> None:
        for _ in self.chunks(stream):
            pass


def check(path: str, *, timeout: float = TIMEOUT) -> OutputVerdict:
    """Whether `path` is there, is not empty and, if its name gives a format, parses."""
    try:
        found = os.stat(path)
        if stat.S_ISDIR(found.st_mode):
            full = any(names for _, _, names in os.walk(path))
            return (
                OutputVerdict("holds", "has files")
                if full
                else OutputVerdict("broken", "has no files")
            )
        if not stat.S_ISREG(found.st_mode):
            return OutputVerdict("broken", "is not a regular file")
        if not found.st_size:
            return OutputVerdict("broken", "is empty")
        with open(open_regular(path), "rb") as file:
            return _parse(path.lower(), _OutputFile(file, time.monotonic() + timeout))
    except (FileNotFoundError, NotADirectoryError):
        return OutputVerdict("broken", "is missing")
    except OSError as error:
        return OutputVerdict("unverifiable", f"cannot be read: {error.strerror}")


def _parse(name: str, source: _OutputFile) -> OutputVerdict:
    for kind, suffixes, parser in _FORMATS:
        if name.endswith(tuple(f".{suffix}" for suffix in suffixes.split())):
            try:
                parser(source)
            except (_GaveUp, ImportError, MemoryError, RuntimeError) as error:
                # RuntimeError: nested too deeply, encrypted, or compressed in a way we lack.
                return OutputVerdict("unverifiable", f"could not be checked as {kind}: {error}")
            except Exception as error:  # Each library has errors of its own, not all documented.
                complaint = str(error).partition("\n")[0].rstrip(":")
                return OutputVerdict("broken", f"is not valid {kind}: {one_line(complaint)}")
            return OutputVerdict("holds", f"is valid {kind}")
    return OutputVerdict("holds", "is not empty")


def _require(condition: object, complaint: str = "it is cut short") -> None:
    if not condition:
        raise ValueError(complaint)


def _json(source: _OutputFile) -> None:
    import json

    # Nothing is kept, which saves memory, and no number is too long.
    json.loads(decode(source.whole()), object_pairs_hook=len, parse_int=len)


def _json_lines(source: _OutputFile) -> None:
    import json

    for number, line in enumerate(io.StringIO(decode(source.whole())), 1):
        source.check_time()
        try:
            if line.strip():
                json.loads(line, parse_int=len)
        except json.JSONDecodeError as error:
            raise ValueError(f"{error.msg}: line {number}") from None


def _xml(source: _OutputFile) -> None:
    import codecs
    from xml.parsers import expat

    encoding, mark = sniff(source.file.read(4096))
    source.file.seek(mark)
    # PowerShell saves UTF-16 whatever the declaration says.
    wide = encoding != "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)()
    parser = expat.ParserCreate("utf-8" if wide or mark else None)
    try:
        for chunk in source.chunks(source.file):
            parser.Parse(decoder.decode(chunk).encode() if wide else chunk, False)
        parser.Parse(b"", True)
    except (ValueError, LookupError) as error:  # An encoding that expat lacks.
        raise _GaveUp(error) from None


def _zip(source: _OutputFile) -> None:
    import zipfile

    with zipfile.ZipFile(source.file) as archive:
        _require(archive.infolist(), "it holds no files")
        for member in archive.infolist():
            with archive.open(member) as stream:
                source.drain(stream)


def _compressed(module: str, source: _OutputFile) -> None:
    with __import__(module).open(source.file) as stream:
        source.drain(stream)


def _tar(source: _OutputFile) -> None:
    import tarfile

    with tarfile.open(fileobj=source.file) as archive:
        _require(archive.next(), "it holds no files")
        for _ in archive:
            source.check_time()
        # tarfile takes a cut between two members for the end. A whole archive ends in zeros.
        stream = archive.fileobj
        assert isinstance(stream, io.BufferedIOBase)
        stream.seek(archive.offset)
        _require(stream.read(1024) == bytes(1024))
        source.drain(stream)


def _image(source: _OutputFile) -> None:
    # Browsers and viewers go by content, and a JPEG named `.png` is common.
    data = source.whole()
    for signature, parser in _IMAGES.items():
        if data.startswith(signature):
            try:
                return parser(data)
            except IndexError:
                raise ValueError("it is cut short") from None
    raise ValueError("it does not start like one")


def _png(data: bytes) -> None:
    from zlib import crc32

    at, kind = 8, b""
    while kind != b"IEND":
        end = at + 8 + int.from_bytes(data[at : at + 4])
        _require(end + 4 <= len(data))
        _require(crc32(data[at + 4 : end]) == int.from_bytes(data[end : end + 4]), "bad checksum")
        at, kind = end + 4, data[at + 4 : at + 8]


def _jpeg(data: bytes) -> None:
    # Segments are skipped whole, because a thumbnail inside one has an end marker of its own.
    at = 2
    while (marker := data[at + 1]) != 0xDA:
        _require(data[at] == 0xFF, "a segment is damaged")
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4])
    _require(data.find(b"\xff\xd9", at) > 0)


def _gif(data: bytes) -> None:
    def palette(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette(data[10])
    while data[at] != ord(";"):
        _require(data[at] in b"!,", "a block is damaged")
        at += 2 if data[at] == ord("!") else 11 + palette(data[at + 9])
        while data[at]:
            at += data[at] + 1
        at += 1


def _webp(data: bytes) -> None:
    _require(len(data) >= max(20, 8 + int.from_bytes(data[4:8], "little")))


def _bmp(data: bytes) -> None:
    _require(len(data) >= max(26, int.from_bytes(data[2:6], "little")))


def _pdf(source: _OutputFile) -> None:
    _require(b"%PDF-" in source.file.read(1024), "it does not start like one")
    source.file.seek(max(0, source.file.seek(0, os.SEEK_END) - 1024))
    _require(b"%%EOF" in source.file.read())


_IMAGES: dict[bytes, Callable[[bytes], None]] = {
    b"\x89PNG\r\n\x1a\n": _png,
    b"\xff\xd8": _jpeg,
    b"GIF8": _gif,
    b"RIFF": _webp,
    b"BM": _bmp,
}
_FORMATS: tuple[tuple[str, str, Callable[[_OutputFile], None]], ...] = (
    ("JSON", "json ipynb sarif geojson har", _json),
    ("JSON Lines", "jsonl ndjson", _json_lines),
    ("XML", "xml svg xhtml trx", _xml),
    ("zip", "zip whl jar war apk nupkg epub docx xlsx pptx npz", _zip),
    ("tar", "tar tar.gz tgz tar.bz2 tbz2 tar.xz txz crate", _tar),
    ("gzip", "gz", partial(_compressed, "gzip")),
    ("bzip2", "bz2", partial(_compressed, "bz2")),
    ("xz", "xz", partial(_compressed, "lzma")),
    ("image data", "png jpg jpeg gif webp bmp", _image),
    ("PDF", "pdf", _pdf),
)
