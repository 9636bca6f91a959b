"""Measure a file or a folder. However large it is, only so much of it is read."""

import os
import stat
import time
from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

from budget.source import GZIP_MAGIC, forwards, opened
from budget.tokens import estimate_tokens
from pulse_io.text import sniff

Kind = Literal["text", "gzip", "binary", "image", "folder"]

_IMAGES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_IMAGE_BRANDS = (b"WEBP", b"avif", b"heic")  # These stand eight bytes in.
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_SAMPLE = 8192
_HEAVIEST = 5
# Of a folder's files that are not read: the usual bytes in a line, and in a token.
_LINE_BYTES, _TOKEN_BYTES = 40, 3.5


class Size(NamedTuple):
    kind: Kind
    #: As stored.
    size_bytes: int
    #: Unpacked and in UTF-8, which is what a reader gets.
    text_bytes: int = 0
    lines: int = 0
    tokens: int = 0
    files: int = 1
    images: int = 0
    #: False if there was too much to count it all.
    exact: bool = True
    #: A folder's largest files and folders, each with its bytes.
    heaviest: tuple[tuple[str, int], ...] = ()

    def plus(self, other: "Size") -> "Size":
        return self._replace(
            size_bytes=self.size_bytes + other.size_bytes,
            text_bytes=self.text_bytes + other.text_bytes,
            lines=self.lines + other.lines,
            tokens=self.tokens + other.tokens,
            files=self.files + other.files,
            images=self.images + other.images,
            exact=self.exact and other.exact,
        )


NOTHING = Size("folder", 0, files=0)


class Measurer:
    """Measures paths, counting exactly for `patience` seconds in all and estimating after that."""

    def __init__(self, patience: float = 1.0) -> None:
        self._stop_reading = time.monotonic() + patience
        self._stop_listing = self._stop_reading + 2 * patience

    def measure(self, path: str) -> Size:
        return self._folder(path) if os.path.isdir(path) else self._file(path)

    def _file(self, path: str) -> Size:
        with opened(path) as file:
            stored, start = os.fstat(file.fileno()).st_size, file.read(_SAMPLE)
            kind = kind_of(start)
            if kind in ("image", "binary"):
                return Size(kind, stored, images=int(kind == "image"))
            file.seek(0)
            if kind == "text":
                return self._text(file, Size(kind, stored))
            try:
                if kind_of(next(forwards(file)).data[:_SAMPLE]) == "text":
                    file.seek(0)
                    return self._text(file, Size(kind, stored))
            except (OSError, StopIteration):
                pass  # Damaged or empty: there is no text in it to measure.
            return Size("binary", stored)

    def _text(self, file: BinaryIO, size: Size) -> Size:
        seen = lines = sampled = tokens = 0
        scale = 1.0
        for count, block in enumerate(forwards(file)):
            seen, lines = block.end, block.line - 1 + block.lines()
            if count < 8 or count % 16 == 0:
                sample = _sample(block.data)
                sampled, tokens = sampled + len(sample), tokens + estimate_tokens(sample)
            if time.monotonic() > self._stop_reading and file.tell() < size.size_bytes:
                scale = size.size_bytes / file.tell()
                break
        return size._replace(
            text_bytes=round(seen * scale),
            lines=round(lines * scale),
            tokens=round(tokens * seen * scale / (sampled or 1)),
            exact=scale == 1,
        )

    def _folder(self, path: str) -> Size:
        total, parts = NOTHING, []
        with os.scandir(path) as entries:
            for entry in entries:
                before = total.size_bytes
                for size in self._inside(entry):
                    total = total.plus(size)
                parts.append((entry.path, total.size_bytes - before))
                if time.monotonic() > self._stop_listing:
                    total = total._replace(exact=False)
                    break
        parts.sort(key=lambda part: (-part[1], part[0]))
        return total._replace(heaviest=tuple(part for part in parts[:_HEAVIEST] if part[1]))

    def _inside(self, top: os.DirEntry[str]) -> Iterator[Size]:
        """Every regular file at or under `top`. Links are not followed, so no loop can trap us."""
        waiting = [top]
        while waiting and time.monotonic() <= self._stop_listing:
            entry = waiting.pop()
            try:
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    with os.scandir(entry.path) as entries:
                        waiting.extend(entries)
                elif stat.S_ISREG(status.st_mode):
                    hurried = time.monotonic() > self._stop_reading
                    yield _guess(status.st_size) if hurried else self._file(entry.path)
            except OSError:
                yield NOTHING._replace(exact=False)


def kind_of(start: bytes) -> Kind:
    """What a file is, by its first bytes. Its name may lie."""
    bitmap = start.startswith(b"BM") and start[6:10] == bytes(4)
    if start.startswith(_IMAGES) or bitmap or (start[8:12] in _IMAGE_BRANDS and b"\0" in start):
        return "image"
    if start.startswith(GZIP_MAGIC):
        return "gzip"
    encoding, _ = sniff(start)
    if encoding != "utf-8":
        start = start.decode(encoding, "replace").encode()
    controls = len(start) - len(start.translate(None, _CONTROLS))
    odd = b"\0" in start or controls * 10 > len(start) or start.startswith(b"%PDF-")
    return "binary" if odd else "text"


def _sample(data: bytes) -> bytes:
    if len(data) <= 4 * _SAMPLE:
        return data
    return b"".join(data[at : at + 512] for at in range(0, len(data), len(data) // 32))


def _guess(stored: int) -> Size:
    lines, tokens = stored // _LINE_BYTES, round(stored / _TOKEN_BYTES)
    return Size("text", stored, stored, lines, tokens, exact=False)
