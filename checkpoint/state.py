"""A checkpoint in memory: questions about it, and edits that touch only the lines they must."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from checkpoint import items
from checkpoint.blocks import MarkdownBlock
from checkpoint.document import Document, Splice
from checkpoint.items import Item, Key
from checkpoint.outline import TITLES, Outline, Part, Section, is_placeholder, outline

_TASKS = ("done", "next", "blockers")
# A ticked box outranks the heading above it.
_BY_CHECKBOX = {("next", True): "done", ("done", False): "next", ("blockers", True): ""}


class _PlacedItem(NamedTuple):
    section: str
    item: Item
    block: MarkdownBlock


class State:
    def __init__(self, data: bytes) -> None:
        self._document = Document(data)

    def to_bytes(self) -> bytes:
        return self._document.to_bytes()

    @property
    def lines(self) -> list[str]:
        return self._document.lines

    @property
    def goal(self) -> str:
        return "\n".join(item.text for item in self.items("goal"))

    @property
    def complete(self) -> bool:
        return bool(self._outline.completions)

    def has(self, section: Section) -> bool:
        """Whether the file has a heading for this section."""
        return section in self._outline.parts

    def items(self, section: Section) -> list[Item]:
        return [entry.item for entry in self._entries if entry.section == section]

    def find(self, key: Key, section: Section) -> Item | None:
        """The item with this key, if it is in this section."""
        label = key.label
        if not self._mentions(label):
            return None
        keyed = (item for item in self.items(section) if item.key and item.key.label == label)
        return next(keyed, None)

    def put(self, section: Section, item: Item) -> None:
        """Record an item, in place of any other with its key or, if it has none, its text.

        So a task is under only one of Done, Next and Blockers, and this also moves it, with the
        notes written under it. Adding to Next reopens a complete checkpoint.
        """
        written = items.write(item)
        item = items.parse("\n".join(written))
        if section == "next":
            self.reopen()
        old = self._same_as(item, section)
        if old and old[0].section == section and not (item.key or item.evidence):
            return  # Nothing new, so the spelling and the evidence that are there stay.
        notes = [line for entry in old for line in self._notes(entry.block)]
        place = next((e.block for e in old if e.section == section and e.block.bullet), None)
        changes = [self._removal(entry.block) for entry in old if entry.block is not place]
        if place:
            changes.append((place.start, place.end, _listed(written, notes, place, place.checked)))
        else:
            changes += self._addition(section, written, notes, [entry.block for entry in old])
        self._change(changes)

    def remove(self, key: Key) -> None:
        """Drop the item with this key, if there is one."""
        label = key.label
        if self._mentions(label):
            self._retire(lambda item, _: item.key is not None and item.key.label == label)

    def unblock(self, text: str) -> Item:
        """Drop the one blocker that is `text`, or else has its words. Or raise LookupError."""
        wanted = _gist(items.tidy(text))
        words, blockers = rf"(?<!\w){re.escape(wanted)}(?!\w)", self.items("blockers")
        matches = [item for item in blockers if wanted in _names(item)][:1] or [
            item for item in blockers if re.search(words, _gist(item.title))
        ]
        if len(matches) != 1:
            raise LookupError(f"{len(matches)} blockers match" if matches else "no blocker matches")
        self._retire(lambda item, section: section == "blockers" and item == matches[0])
        return matches[0]

    def set_goal(self, text: str) -> None:
        """Give a goal to a checkpoint that has none."""
        if self.goal:
            raise ValueError("the checkpoint has a goal already")
        written = items.escape(items.tidy(text)).split("\n")
        # As a paragraph `Next: ...` would be a heading, so such a goal goes into a list item.
        trial = State("\n".join(["## Goal", *written]).encode())
        if trial.goal == items.tidy(text):
            self._change(self._insertion("goal", written))
        else:
            self.put("goal", Item(text))

    def mark_complete(self) -> None:
        if not self.complete:
            self._change(self._insertion("next", ["Status: complete"]))

    def reopen(self) -> None:
        """Undo `mark_complete`. The finished round's steps leave Done, so that none is skipped."""
        if self.complete:
            self._change([self._removal(block) for block in self._outline.completions])
            self._retire(lambda item, section: section == "done" and item.key is not None)

    @cached_property
    def _outline(self) -> Outline:
        return outline(self.lines)

    @cached_property
    def _entries(self) -> list[_PlacedItem]:
        return [
            _PlacedItem(_standing(section, block), items.parse(block.text), block)
            for section, block in self._outline.entries
            if section != "notes" and not is_placeholder(block)
        ]

    def _mentions(self, label: str) -> bool:
        # Every run looks for its key, and nearly always in vain. That answer needs no parsing.
        return any(label in line for line in self.lines)

    def _change(self, splices: list[Splice]) -> None:
        if splices:
            self._document.splice(splices)
            for stale in ("_outline", "_entries"):
                vars(self).pop(stale, None)

    def _same_as(self, item: Item, section: str) -> list[_PlacedItem]:
        """The entries that `item` outdates, those already in `section` first."""
        rivals = _TASKS if section in _TASKS else (section,)
        identity = _identity(item, section)
        same = [
            entry
            for entry in self._entries
            if entry.section in rivals and _identity(entry.item, section) == identity
        ]
        return sorted(same, key=lambda entry: entry.section != section)

    def _retire(self, outdated: Callable[[Item, str], bool]) -> None:
        blocks = [entry.block for entry in self._entries if outdated(entry.item, entry.section)]
        # What a person wrote under an item is not ours to delete, and means little without it.
        kept = [
            line for block in blocks if block.notes for line in self.lines[block.start : block.end]
        ]
        self._change([self._removal(block) for block in blocks])
        if kept:
            self._change(self._insertion("notes", kept))

    def _notes(self, block: MarkdownBlock) -> list[str]:
        from textwrap import dedent

        notes = self.lines[block.end - block.notes : block.end]
        return dedent("\n".join(notes)).split("\n") if notes else []

    def _removal(self, block: MarkdownBlock) -> Splice:
        line = self.lines[block.start]
        if block.start in self._outline.headings:
            # `**Next:** write the tests` loses its entry and stays a heading.
            title = line.partition(":")[0]
            return block.start, block.start + 1, [title + ":" + "**" * (title.count("**") % 2)]
        between_blanks = not any(self.lines[max(block.start - 1, 0) : block.start]) and (
            self.lines[block.end : block.end + 1] == [""]
        )
        return block.start, block.end + between_blanks, []

    def _addition(
        self, section: str, written: list[str], notes: list[str], leaving: list[MarkdownBlock]
    ) -> list[Splice]:
        """Add an item to the end of a section's list, in that list's own style."""
        part = self._outline.parts.get(section)
        gone = {block.start for block in leaving}
        blocks = [block for block in part.blocks if block.start not in gone] if part else []
        last = next((block for block in reversed(blocks) if block.bullet), None)
        if last is None:
            return self._insertion(section, _listed(written, notes))
        box = None if last.checked is None else section == "done"
        if is_placeholder(last):
            return [(last.start, last.end, _listed(written, notes, last, box))]
        lines = _listed(written, notes, last._replace(bullet=_bullet_after(last.bullet)), box)
        return [(last.end, last.end, lines + self._gap(last.end))]

    def _insertion(self, section: str, lines: list[str]) -> list[Splice]:
        """Add a block of its own to a section, and the section to the file if it is missing."""
        part = self._outline.parts.get(section)
        if part is None:
            return [self._new_section(section, lines)]
        if spare := next(filter(is_placeholder, part.blocks), None):
            return [(spare.start, spare.end, lines + self._gap(spare.end))]
        at = _end_of(part, self.lines)
        return [(at, at, ["", *lines, *self._gap(at)])]

    def _new_section(self, section: str, lines: list[str]) -> Splice:
        parts, order = self._outline.parts, list(TITLES)
        later = (parts[name] for name in order[order.index(section) :] if name in parts)
        at = next((part.heading.start for part in later), len(self.lines))
        level = next((p.heading.level for p in parts.values() if p.heading.kind == "heading"), 2)
        above = [""] if at and self.lines[at - 1] else []
        return at, at, [*above, f"{'#' * level} {TITLES[section]}", "", *lines, *self._gap(at)]

    def _gap(self, at: int) -> list[str]:
        """A blank line, if the line at `at` would otherwise run on from what is put before it."""
        return [""] if any(self.lines[at : at + 1]) else []


def _standing(section: str, block: MarkdownBlock) -> str:
    if block.text.startswith("~~") and block.text.endswith("~~"):
        return ""  # Struck out.
    return section if block.checked is None else _BY_CHECKBOX.get((section, block.checked), section)


def _identity(item: Item, section: str) -> tuple[bool, str]:
    if item.key:
        return True, item.key.label
    if section == "key_paths":
        return False, os.path.normpath(item.text.strip("`"))
    return False, _gist(item.text)


def _gist(text: str) -> str:
    return " ".join(text.replace("`", "").casefold().split()).rstrip(".") or text


def _names(item: Item) -> list[str]:
    return [_gist(item.text), *([_gist(item.key.name)] if item.key else [])]


def _end_of(part: Part, lines: list[str]) -> int:
    """The end of a section's content, short of any rule that divides it from the next."""
    content = (block for block in reversed(part.blocks) if lines[block.start].strip("-*_ "))
    return next(content, part.heading).end


def _bullet_after(bullet: str) -> str:
    number = bullet.strip()[:-1]
    return bullet.replace(number, str(int(number) % 10**8 + 1)) if number else bullet


def _listed(
    written: list[str], notes: list[str], like: MarkdownBlock | None = None, box: bool | None = None
) -> list[str]:
    bullet = like.bullet if like else "-"
    indent = " " * (len(bullet.expandtabs(4)) + 1)
    checkbox = "" if box is None else "[x] " if box else "[ ] "
    below = (indent + line if line else "" for line in written[1:] + notes)
    return [f"{bullet} {checkbox}{written[0]}", *below]
