"""One item of a checkpoint, and its spelling in Markdown.

    [step `build`] passed in 12s (file: `dist/app` sha256:9f86d081884c7d65) (port: 8080)
    '--- key ----' '-- text ---' '------------------- evidence -----------------------'

Text is escaped, so that it can never be read as a key, as evidence, or as a heading or list.
"""

import re
from typing import Literal, NamedTuple, cast

from pulse_io.text import plain

TEXT_LIMIT = 10_000
_KEY_WIDTH = 200

EvidenceKind = Literal["file", "commit", "port"]
KeyKind = Literal["step", "command"]

_KEY = r"\[(step|command) `([^`\n]+)`\]:? *"
_EVIDENCE = (
    r"(?i) ?(?<!\\)\((file|commit|port): *+"
    r"(?:`([^`\n]+)`(?: +sha256:([0-9a-f]{8,64}))?|([^()`\n]+))\)"
)

# Each pattern matches the backslashes, often none, before a character with a meaning we must avoid.
_HAZARDS = (
    # Inline HTML and links. A code span is matched whole and left alone, as it is already inert.
    r"(?<![`\\])`[^`\n]+`(?!`)|(?<!\\)(?P<slashes>\\*+)(?=<[A-Za-z!/?]|\][(:])",
    r"(?i)(?<!\\)(?P<slashes>\\*+)(?=\((?:file|commit|port):)|(?<=--)(?P<end>\\*+)(?=>)",
    r"(?m)^(?P<slashes>\\*+)(?=[-#>+*=_|\[\u2022]|```|~~)|^\d++(?P<end>\\*+)(?=[.)](?!\S))",
)


class Key(NamedTuple):
    """What a program knows its own item by: a step's name, or a plain run's command line."""

    kind: KeyKind
    name: str

    @property
    def label(self) -> str:
        """The key as it is written. Two keys are the same if their labels are."""
        name = self.name
        if len(name) > _KEY_WIDTH:
            from zlib import crc32

            mark = crc32(name.encode("utf-8", "surrogatepass"))
            name = f"{name[: _KEY_WIDTH - 12]}... {mark:08x}"
        return f"[{self.kind} {_code(name)}]"


class Evidence(NamedTuple):
    kind: EvidenceKind
    value: str
    #: The start of a file's SHA-256. Without it, the file only has to be there and not be empty.
    sha256: str | None = None


class Item(NamedTuple):
    text: str
    key: Key | None = None
    evidence: tuple[Evidence, ...] = ()

    @property
    def title(self) -> str:
        """The item on one line, for a person to read."""
        lead = f"{self.key.kind} {self.key.name}: " if self.key else ""
        return " ".join(f"{lead}{self.text}".split())


def tidy(text: str) -> str:
    """Text as it will read back: no control characters, blank lines or indentation."""
    if len(text) > TEXT_LIMIT:
        raise ValueError(
            f"the text has {len(text):,} characters, and the limit is {TEXT_LIMIT:,};"
            " save it in a file and name that instead"
        )
    lines = (plain(line).strip() for line in text.splitlines())
    if tidied := "\n".join(filter(None, lines)):
        return tidied
    raise ValueError("the text is empty")


def write(item: Item) -> list[str]:
    """The item's lines, without a bullet or indentation."""
    text = tidy(item.text)
    # A keyed item takes one line, so that whatever stands under it is known to be a person's.
    words = [item.key.label, escape(text.replace("\n", " "))] if item.key else [escape(text)]
    return " ".join([*words, *map(_write_evidence, item.evidence)]).split("\n")


def parse(markdown: str) -> Item:
    key = None
    if match := markdown.startswith("[") and re.match(_KEY, markdown):
        key = Key(cast(KeyKind, match[1]), _uncode(match[2]))
        markdown = markdown[match.end() :]
    evidence: tuple[Evidence, ...] = ()
    if "(" in markdown and ":" in markdown:
        evidence = tuple(map(_parse_evidence, re.finditer(_EVIDENCE, markdown)))
        markdown = re.sub(_EVIDENCE, "", markdown)
    return Item(unescape(markdown).strip(), key, evidence)


def is_keyed(markdown: str) -> bool:
    return markdown.startswith(("[step `", "[command `"))


def escape(text: str) -> str:
    for hazard in _HAZARDS:
        text = re.sub(hazard, lambda match: _with_slashes(match, escaped=True), text)
    return text


def unescape(text: str) -> str:
    if "\\" in text:
        for hazard in reversed(_HAZARDS):
            text = re.sub(hazard, lambda match: _with_slashes(match, escaped=False), text)
    return text


def _with_slashes(match: re.Match[str], *, escaped: bool) -> str:
    if match.lastgroup is None:
        return match[0]
    count = len(match[match.lastgroup])
    if escaped:
        return match[0] + "\\" * (count + 1)
    # An even number escapes nothing, so a person typed it.
    return match[0].rstrip("\\") + "\\" * (count // 2 if count % 2 else count)


def _write_evidence(evidence: Evidence) -> str:
    value = evidence.value if evidence.value.isdigit() else _code(evidence.value)
    if evidence.sha256:
        value = f"{_code(evidence.value)} sha256:{evidence.sha256}"
    return f"({evidence.kind}: {value})"


def _parse_evidence(match: re.Match[str]) -> Evidence:
    value = _uncode(match[2]) if match[2] else match[4].strip()
    return Evidence(cast(EvidenceKind, match[1].lower()), value, match[3] and match[3].lower())


def _code(name: str) -> str:
    """A code span that holds any name exactly: as it is if it can, else as a JSON string."""
    if name and name.isprintable() and name[0] != '"' and "`" not in name and "-->" not in name:
        return f"`{name}`"
    import json

    return "`" + json.dumps(name).replace("`", r"\u0060").replace("-->", r"--\u003e") + "`"


def _uncode(spelled: str) -> str:
    if not spelled.startswith('"'):
        return spelled
    import json

    try:
        return str(json.loads(spelled))
    except ValueError:
        return spelled
