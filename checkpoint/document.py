"""A text file as lines that can be replaced, while every other byte stays as it was saved."""

import re
from collections.abc import Iterable
from contextlib import suppress

from pulse_io.text import LEGACY, decode, for_editing, sniff

#: Replace the lines from `start` up to `end` with these.
Splice = tuple[int, int, list[str]]


class Document:
    def __init__(self, data: bytes) -> None:
        """Raises UnicodeDecodeError for UTF-16 or UTF-32 that is cut short."""
        text, self._encode = for_editing(data)
        self._narrow = sniff(data)[0] == "utf-8"
        self._saved: list[str] = re.findall(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+", text)
        endings = {"\r\n": (both := text.count("\r\n"))}
        endings = {"\n": text.count("\n") - both, "\r": text.count("\r") - both, **endings}
        self._newline = max(endings, key=endings.__getitem__)
        # Every byte beyond ASCII is invalid as UTF-8: an old Windows editor saved this.
        self._legacy = not text.isascii() and self._narrow and _only_legacy(text)
        #: For reading: without line endings or trailing blanks.
        self.lines = list(map(self._readable, self._saved))

    def to_bytes(self) -> bytes:
        return self._encode("".join(self._saved))

    def splice(self, splices: Iterable[Splice]) -> None:
        """Make all these changes in one pass. Their ranges must not overlap."""
        saved: list[str] = []
        lines: list[str] = []
        at = 0
        for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
            saved += self._saved[at:start]
            if new and saved and not saved[-1].endswith(("\n", "\r")):
                saved[-1] += self._newline
            saved += map(self._savable, new)
            lines += self.lines[at:start] + new
            at = max(at, end)
        self._saved, self.lines = saved + self._saved[at:], lines + self.lines[at:]

    def _readable(self, line: str) -> str:
        if not line.isascii() and self._narrow:
            line = decode(line.encode("utf-8", "surrogateescape").replace(b"\0", b""))
        # PowerShell's `>>` appends UTF-16 to a file of any encoding.
        return line.replace("\0", "").rstrip()

    def _savable(self, line: str) -> str:
        if self._legacy:
            with suppress(UnicodeEncodeError):
                line = line.encode(LEGACY).decode("utf-8", "surrogateescape")
        return line + self._newline


def _only_legacy(text: str) -> bool:
    return text.encode("utf-8", "ignore").isascii()
