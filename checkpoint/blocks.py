"""Cut Markdown, as people type it, into headings, list items, paragraphs and the rest.

A full parser would cost more to load than a whole `pulse run`, and would be too strict: to
CommonMark, `#Next` and `**Next:**` are no headings, and a fence that someone forgot to close
hides the remainder of the file.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from checkpoint.items import is_keyed

Kind = Literal["heading", "underlined", "label", "item", "paragraph", "verbatim"]

#: A bold or `Name:` line ranks below every real heading.
LABEL_LEVEL = 7

_BULLET = r"([ \t]*(?:[-*+\u2022]|\d{1,9}[.)]))(?:[ \t]+|$)(?:\[([ xX])\](?:[ \t]+|$))?"
_LABEL = r"(\*\*|__)[^*_]{1,60}\1|\w[\w ]{0,30}:(?!\S)"


class MarkdownBlock(NamedTuple):
    kind: Kind
    start: int
    end: int
    #: Without its bullet, hashes or indentation.
    text: str = ""
    level: int = 0
    #: An item's indentation and marker, as typed.
    bullet: str = ""
    #: None if the item has no checkbox.
    checked: bool | None = None
    #: How many lines at the end of an item are notes: nested lists, code and further paragraphs.
    notes: int = 0


def blocks(lines: list[str]) -> Iterator[MarkdownBlock]:
    """The blocks of `lines`, which have no trailing blanks. Takes linear time."""
    return _Scanner(lines).blocks()


class _Scanner:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.bullet = re.compile(_BULLET).match
        self.label = re.compile(_LABEL).match
        # Searching again for a closer that is known to be absent would take quadratic time.
        self.unclosed: set[str] = set()

    def blocks(self) -> Iterator[MarkdownBlock]:
        at = self._front_matter_end()
        while at < len(self.lines):
            if self.lines[at]:
                block = self._block(at)
                yield block
                at = block.end
            else:
                at += 1

    def _front_matter_end(self) -> int:
        lines = self.lines
        if len(lines) > 2 and lines[0] in ("---", "+++") and re.match(r"[\w-]+ *[:=]", lines[1]):
            ends = (at + 1 for at in range(2, len(lines)) if lines[at] in (lines[0], "..."))
            return next(ends, 0)
        return 0

    def _block(self, at: int) -> MarkdownBlock:
        text = self.lines[at].lstrip()
        if _is_rule(text) or _opener(text):
            return MarkdownBlock("verbatim", at, self._verbatim_end(at, text))
        if level := _hashes(text):
            return MarkdownBlock("heading", at, at + 1, text.strip("# \t"), level)
        if bullet := self.bullet(self.lines[at]):
            return self._item(at, bullet)
        if level := self._underline(at):
            return MarkdownBlock("underlined", at, at + 2, text, level)
        if self.label(text):
            return MarkdownBlock("label", at, at + 1, text, LABEL_LEVEL)
        end = at + 1
        while end < len(self.lines) and self._is_prose(end):
            end += 1
        return MarkdownBlock("paragraph", at, end, "\n".join(map(str.strip, self.lines[at:end])))

    def _item(self, start: int, bullet: re.Match[str]) -> MarkdownBlock:
        lines = self.lines
        first, depth = lines[start][bullet.end() :], _indent(lines[start])
        text_end = self._verbatim_end(start, first)
        while text_end < len(lines) and not is_keyed(first) and self._continues(text_end, depth):
            text_end += 1
        end = at = text_end
        while at < len(lines) and (not lines[at] or _indent(lines[at]) >= depth + 2):
            if lines[at]:
                end = at = self._verbatim_end(at, lines[at].lstrip())
            else:
                at += 1
        text = "\n".join([first, *map(str.strip, lines[start + 1 : text_end])])
        checked = None if bullet[2] is None else bullet[2] != " "
        return MarkdownBlock("item", start, end, text, 0, bullet[1], checked, end - text_end)

    def _continues(self, at: int, depth: int) -> bool:
        line = self.lines[at]
        if _indent(line) < depth + 2:
            return self._is_prose(at)
        return not self.bullet(line) and not _opener(line.lstrip())

    def _is_prose(self, at: int) -> bool:
        """Whether this line goes on with the text above it, rather than start something new."""
        text = self.lines[at].lstrip()
        return bool(text) and not (
            self.bullet(text)
            or _hashes(text)
            or _is_rule(text)
            or _opener(text)
            or self.label(text)
            or self._underline(at)
        )

    def _underline(self, at: int) -> int:
        below = self.lines[at + 1].lstrip() if at + 1 < len(self.lines) else ""
        if len(below) < 2:
            return 0
        return 1 if not below.strip("=") else 2 if not below.strip("-") else 0

    def _verbatim_end(self, start: int, text: str) -> int:
        """Where the fence or comment that `text` opens ends. Anything else is one line long."""
        opener = _opener(text)
        if opener and opener not in self.unclosed:
            comment = opener == "<!--"
            for at in range(start if comment else start + 1, len(self.lines)):
                line = self.lines[at].lstrip()
                if "-->" in line if comment else line.startswith(opener) and len(set(line)) == 1:
                    return at + 1
            self.unclosed.add(opener)
        return start + 1


def _opener(text: str) -> str:
    if text.startswith(("```", "~~~")):
        info = text.lstrip(text[0])
        return "" if "`" in info else text[: min(len(text) - len(info), 8)]
    return "<!--" if text.startswith("<!--") else ""


def _hashes(text: str) -> int:
    title = text.lstrip("#")
    level = len(text) - len(title)
    # `#Next` is a heading typed in haste. `#42 is fixed` is not.
    return level if level <= 6 and not title[:1].isdigit() else 0


def _is_rule(text: str) -> bool:
    return text[0] in "-*_=" and not text.strip(text[0] + " ") and text.count(text[0]) >= 3


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))
