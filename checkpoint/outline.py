"""Decide which section each block of a STATE.md belongs to, and which blocks are entries."""

import re
from typing import Literal, NamedTuple

from checkpoint.blocks import LABEL_LEVEL, MarkdownBlock, blocks

Section = Literal["goal", "done", "next", "blockers", "key_paths"]

#: The five sections in their usual order, then the place for remarks that outlive their item.
TITLES = {
    "goal": "Goal",
    "done": "Done",
    "next": "Next",
    "blockers": "Blockers",
    "key_paths": "Key paths",
    "notes": "Notes",
}
_NAMES = {title.lower().replace(" ", ""): name for name, title in TITLES.items()} | {
    "goals": "goal",
    "nextstep": "next",
    "nextsteps": "next",
    "blocker": "blockers",
    "keypath": "key_paths",
    "keyfiles": "key_paths",
}
_PLACEHOLDERS = {"none", "none yet", "nothing", "nothing yet", "no blockers", "n/a", "tbd"}


class Part(NamedTuple):
    """A section's heading, and its blocks up to the next heading of any level."""

    heading: MarkdownBlock
    blocks: list[MarkdownBlock]


class Outline(NamedTuple):
    #: Where each section first appears, which is where new items go.
    parts: dict[str, Part]
    #: Every item and paragraph with its section, from repeated sections and subsections too.
    entries: list[tuple[str, MarkdownBlock]]
    #: The lines that say `Status: complete`.
    completions: list[MarkdownBlock]
    #: The line numbers of the sections' headings.
    headings: set[int]


def outline(lines: list[str]) -> Outline:
    found = Outline({}, [], [], set())
    every = list(blocks(lines))
    headed = {_title(block.text)[0] for block in every if block.kind in ("heading", "underlined")}
    section, part = "", None
    opened = MarkdownBlock("heading", 0, 0)
    levels = {(_named(block, headed)[0], block.level) for block in every}
    foreign = None
    for block, following in zip(every, [*every[1:], None], strict=False):
        name, remainder = _named(block, headed)
        # `### Next` under `## Meeting notes` belongs to the notes, if the file has a `## Next`.
        if name and foreign and block.level > foreign.level and (name, foreign.level) in levels:
            continue
        if _is_completion(block):
            found.completions.append(block)
        elif name:
            section, opened, part, foreign = name, block, Part(block, []), None
            found.parts.setdefault(name, part)
            found.headings.add(block.start)
            if remainder:
                found.entries.append((name, block._replace(text=remainder)))
        elif _is_heading(block, opened, part):
            section, part = section if _is_subsection(block, section, opened) else "", None
            if not section and not (foreign and block.level > foreign.level):
                foreign = block
        else:
            if part:
                part.blocks.append(block)
            if _is_entry(block, section, following):
                found.entries.append((section, block))
    return found


def is_placeholder(block: MarkdownBlock) -> bool:
    """`(none)`, a lone dash and the like, which people write in an empty section."""
    if block.kind not in ("item", "paragraph") or len(block.text) > 20 or block.notes:
        return False
    words = block.text.strip("()*_").removesuffix(".").lower()
    return block.text in ("", "...", "\u2013", "\u2014") or words in _PLACEHOLDERS


def _named(block: MarkdownBlock, headed: set[str]) -> tuple[str, str]:
    if block.kind not in ("heading", "underlined", "label"):
        return "", ""
    name, remainder = _title(block.text)
    # In a file with a real Next heading, `Next: ask Sam` is only a sentence.
    if block.kind == "label" and (name in headed or name == "notes"):
        return "", ""
    return name, remainder


def _title(text: str) -> tuple[str, str]:
    """The section that a heading names, if any, and what follows its colon."""
    title, _, remainder = text.partition(":")
    if remainder.startswith(("**", "__")) or title.count("**") == 1:
        remainder = remainder.strip("*_")
    name = _NAMES.get(_letters(title.partition("(")[0][:60]), "")
    return name, remainder.strip()


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).lower()


def _is_completion(block: MarkdownBlock) -> bool:
    pattern = r"(?i)[*_]*status[*_]*:[*_ ]*completed?[*_.]*"
    return block.kind in ("label", "heading") and bool(re.fullmatch(pattern, block.text))


def _is_heading(block: MarkdownBlock, opened: MarkdownBlock, part: Part | None) -> bool:
    if block.kind == "label":
        # Among labels, another label starts a section. Under a real heading it is just text.
        return opened.level == LABEL_LEVEL and _stands_alone(block)
    if block.kind == "underlined":
        # A section's only sentence, followed by a `---` rule, is not meant as a heading.
        return opened.kind == "underlined" or not part or bool(part.blocks)
    return block.kind == "heading"


def _is_subsection(block: MarkdownBlock, section: str, opened: MarkdownBlock) -> bool:
    # A level-one heading is as likely to be the title of the whole file.
    return section != "goal" and 1 < opened.level < block.level


def _stands_alone(block: MarkdownBlock) -> bool:
    return block.text.endswith((":", "**", "__"))


def _is_entry(block: MarkdownBlock, section: str, following: MarkdownBlock | None) -> bool:
    if not section or block.kind == "verbatim":
        return False
    if block.kind == "item" or section == "goal":
        return True
    # `Still to do:` is not itself something to do, even once its list is empty. `Run this:` is.
    kind = following.kind if following else None
    if block.text.rstrip("*_").endswith(":"):
        return kind == "verbatim"
    return not (kind == "item" and _stands_alone(block))
