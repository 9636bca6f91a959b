"""Turn bytes into text the way their author meant, and text into something safe to show."""

import codecs
import re
from collections.abc import Iterable

_BOMS = (
    # UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE = 4096
LEGACY = "cp1252"

# Patterns stay uncompiled until used: this module loads in front of every command.
_ESCAPES = (
    r"\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links and other strings
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?"  # colours and cursor movement
    r"|\x1b[ -/]*[0-~]?"
)
_INVISIBLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]"


def sniff(data: bytes) -> tuple[str, int]:
    """Name the encoding of text that starts with `data`, and the length of its byte-order mark."""
    for mark, encoding in _BOMS:
        if data.startswith(mark):
            return encoding, len(mark)
    sample = data[:_SAMPLE]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    # Mostly Latin text in UTF-16 has a zero in every other byte, and hardly any between.
    if len(sample) >= 4 and max(even, odd) > len(sample) // 4 and min(even, odd) * 20 < even + odd:
        return ("utf-16-le" if odd > even else "utf-16-be"), 0
    return "utf-8", 0


def decode(data: bytes) -> str:
    """Read a file's bytes as its author saved them, with every line ending as a newline."""
    encoding, mark = sniff(data)
    return decode_as(data[mark:], encoding).replace("\r\n", "\n").replace("\r", "\n")


def decode_as(data: bytes, encoding: str, code_page: str = LEGACY) -> str:
    """Any part of a text whose encoding `sniff` gave. What is not UTF-8 is in `code_page`."""
    try:
        return data.decode(encoding, "strict" if encoding == "utf-8" else "replace")
    except UnicodeDecodeError:
        # Line by line, because tools with different ideas append to the same file.
        if len(lines := data.splitlines(keepends=True)) > 1:
            return "".join(decode_as(line, encoding, code_page) for line in lines)
        return data.decode(code_page, "replace")


def plain(text: str) -> str:
    """What a terminal would be left showing, with nothing in it that could drive one.

    Newlines and tabs stay. Of a line redrawn with carriage returns, the last drawing stays.
    """
    if text.isprintable():
        return text
    text = re.sub(_ESCAPES, "", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    # Lone surrogates stand for bytes that were not text, and cannot be printed.
    return re.sub(_INVISIBLE, "", text).encode("utf-8", "replace").decode("utf-8")


def one_line(text: str, width: int = 200) -> str:
    """`text` as one plain line of at most `width` characters."""
    line = " ".join(plain(text).split())
    return line if len(line) <= width else line[: width - 3] + "..."


def short_hash(text: str) -> str:
    """Eight hex digits that tell texts apart. Not for secrets: hashlib takes too long to load."""
    import zlib

    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The hint for an unknown `word`: the known one that is closest, or else all of them."""
    import difflib

    near = difflib.get_close_matches(word[:100], known := list(known), n=1)
    return f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}"
