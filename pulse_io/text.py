"""Turn bytes into text the way their author meant, and text into something safe to show."""

import codecs
import re
from collections.abc import Callable, Iterable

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
_WORD = r"[!#-&(-_a-~]"  # ASCII but for blanks and quotes.
_LONGEST_TOKEN = 100

HIDDEN = "***"
#: How a job tells GitHub Actions to hide a value.
ADD_MASK = r"(?m)^([^\S\n]*(?:::add-mask::|##\[add-mask\]))(.*)"
_declared: list[str] = []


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
        return "".join(_mixed(line, code_page) for line in data.splitlines(keepends=True))


def _mixed(line: bytes, code_page: str) -> str:
    """A line that is mostly UTF-8 has only stray bytes mended. Any other is all in `code_page`."""

    def mended(stray: re.Match[str]) -> str:
        return stray[0].encode("utf-8", "surrogateescape").decode(code_page, "replace")

    text, valid = line.decode("utf-8", "surrogateescape"), line.decode("utf-8", "ignore")
    strays, wide = len(text) - len(valid), len(valid) - len(valid.encode("ascii", "ignore"))
    if strays > wide:
        return line.decode(code_page, "replace")
    return re.sub("[\udc80-\udcff]+", mended, text)


def for_editing(data: bytes) -> tuple[str, Callable[[str], bytes]]:
    """A file's text, and what saves it again with every untouched byte as it was.

    Raises UnicodeDecodeError for UTF-16 or UTF-32 that is cut short.
    """
    encoding, mark = sniff(data)
    how = encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    return data[mark:].decode(*how), lambda text: data[:mark] + text.encode(*how)


def plain(text: str) -> str:
    """What a terminal would be left showing, with nothing in it that could drive one.

    Newlines and tabs stay. Of a line redrawn with carriage returns, the last drawing stays.
    What a job has asked to have masked is hidden.
    """
    if not text.replace("\n", "").replace("\t", "").isprintable():
        text = _as_drawn(text)
    if "add-mask" in text:
        text = re.sub(ADD_MASK, rf"\1{HIDDEN}", text)
    for secret in _declared:
        text = text.replace(secret, HIDDEN)
    return text


def hide_from_now_on(masks: Iterable[str]) -> None:
    """Have `plain` hide the values of these `::add-mask::` lines, as they were written."""
    spelled = (re.sub("%0[AD]", "\n", mask).replace("%25", "%") for mask in masks)
    # To hide every `1` or `on` would leave nothing to read, and the runner still does it.
    values = {value for text in spelled for line in text.split("\n") if (value := line.strip())[3:]}
    _declared[:] = sorted(values.union(_declared), key=len, reverse=True)


def _as_drawn(text: str) -> str:
    text = re.sub(_ESCAPES, "", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    # Lone surrogates stand for bytes that were not text, and cannot be printed.
    return re.sub(_INVISIBLE, "", text).encode("utf-8", "replace").decode("utf-8")


def one_line(text: str, width: int = 200) -> str:
    """`text` as one plain line of at most `width` characters."""
    line = " ".join(plain(text).split())
    return line if len(line) <= width else start_of(line, width - 3) + "..."


def fitted(
    entries: list[str], rest: str = "more, with --json", *, lines: int = 180, size: int = 7000
) -> list[str]:
    """The first entries, as far as they fit in a summary, and then a count of the `rest`."""
    for count, entry in enumerate(entries):
        lines -= entry.count("\n") + 1
        size -= len(entry.encode(errors="replace")) + 1
        if lines < 0 or size < 0:
            return [*entries[:count], f"and {len(entries) - count:,} {rest}"]
    return entries


def start_of(text: str, width: int) -> str:
    """At most `width` characters, and no half word: no masker knows half of a secret."""
    start, rest = text[:width], text[width : width + 1]
    half = _half_word(start[::-1], rest)
    if start[len(start) - half :].startswith(("/", "./", "../", "~/")):
        half = start[::-1].index("/")  # Half a path is worth more than none.
    return start[: len(start) - half]


def end_of(text: str, width: int) -> str:
    """The same from the other end."""
    cut = max(len(text) - width, 0)
    return text[cut + _half_word(text[cut:], text[max(cut - 1, 0) : cut]) :]


def _half_word(kept: str, dropped: str) -> int:
    """The length of a word at the start of `kept` that the character `dropped` belonged to."""
    found = re.match(_WORD, dropped) and re.match(f"{_WORD}{{,{_LONGEST_TOKEN + 1}}}", kept)
    return found.end() if found and found.end() < min(len(kept), _LONGEST_TOKEN + 1) else 0


def short_hash(text: str) -> str:
    """Eight hex digits that tell texts apart. Not for secrets: hashlib takes too long to load."""
    import zlib

    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The hint for an unknown `word`: the known one that is closest, or else all of them."""
    import difflib

    near = difflib.get_close_matches(word[:100], known := list(known), n=1)
    return f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}"
