"""Text for a console, out of bytes from programs that each have their own idea of an encoding.

This module makes no Windows calls, so it can be tested anywhere.
"""

import codecs

from pulse_io.text import sniff


class Decoder:
    """Reads one stream, chunk by chunk, as UTF-16, as UTF-8 or else in the console's code page."""

    def __init__(self, code_page: str) -> None:
        self._code_page = code_page
        self._wide: codecs.IncrementalDecoder | None = None
        self._unfinished = b""

    def decode(self, chunk: bytes) -> str:
        encoding, skip = sniff(chunk)
        if not self._wide and encoding != "utf-8":
            self._wide, chunk = codecs.getincrementaldecoder(encoding)("replace"), chunk[skip:]
        # A wide program's output is over once a whole line comes with no zero byte in it.
        elif self._wide and chunk.endswith(b"\n") and len(chunk) > 2 and b"\0" not in chunk:
            self._wide = None
        if self._wide:
            return self._wide.decode(chunk)
        lines, self._unfinished = (self._unfinished + chunk).splitlines(keepends=True), b""
        return "".join(map(self._line, lines))

    def _line(self, line: bytes) -> str:
        try:
            text, used = codecs.utf_8_decode(line, "strict", False)
        except UnicodeDecodeError:
            return line.decode(self._code_page, "replace")
        self._unfinished = line[used:]  # A character that the pipe cut in two.
        return text
