"""The statistics of a unified diff, which say more about it than any twenty of its lines."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from budget.lines import clip

_OPENING = r"\s*(?:diff |--- |Index: |Only in |commit [0-9a-f]{7}|From [0-9a-f]{40} )"
_BODY = r"(?m)^(?:diff --git |--- .*\n\+\+\+ .*\n@@ )"
_HUNK = r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@"
_PATH_WIDTH = 160


class FileChange(NamedTuple):
    path: str
    added: int
    removed: int


class DiffStat(NamedTuple):
    files: int
    added: int
    removed: int
    #: The files with the most changed lines.
    largest: list[FileChange]

    def to_json(self) -> dict[str, object]:
        return {**self._asdict(), "largest": [change._asdict() for change in self.largest]}

    def to_text(self) -> list[str]:
        files = f"{self.files:,} file" + "s" * (self.files != 1)
        lines = [f"{files} changed, +{self.added:,} -{self.removed:,}"]
        lines += [f"{f'+{c.added:,}':>8} {f'-{c.removed:,}':>8}  {c.path}" for c in self.largest]
        if left := self.files - len(self.largest):
            lines.append(f"... and {left:,} with fewer changes")
        return lines


def is_diff(start: str) -> bool:
    """Whether text that starts like this is a diff, and not a log that quotes one."""
    return bool(re.match(_OPENING, start) and re.search(_BODY, start))


def diff_stat(lines: Iterable[str], named: int) -> DiffStat:
    """Count a diff's changes, and name at most `named` of its files."""
    counts: dict[str, list[int]] = {}
    path, old, new, announced = "", 0, 0, False
    for line in lines:
        # Inside a hunk, `--- a` is a removed line, so its lengths are counted down.
        if (old > 0 or new > 0) and line[:1] in ("+", "-", " ", ""):
            added, removed = line.startswith("+"), line.startswith("-")
            old, new = old - (not added), new - (not removed)
            counts[path][0] += added
            counts[path][1] += removed
        elif line.startswith("diff --git "):
            path, old, new, announced = _new_name(line), 0, 0, True
            counts.setdefault(path, [0, 0])
        elif line.startswith(("--- ", "+++ ")) and not announced:
            name = line[4:].partition("\t")[0]
            path = path if name == "/dev/null" else name
        elif hunk := re.match(_HUNK, line):
            old, new, announced = int(hunk[1] or 1), int(hunk[2] or 1), False
            counts.setdefault(path, [0, 0])
    changes = [FileChange(clip(name, _PATH_WIDTH), *n) for name, n in counts.items()]
    changes.sort(key=lambda change: -change.added - change.removed)
    totals = sum(c.added for c in changes), sum(c.removed for c in changes)
    return DiffStat(len(changes), *totals, changes[:named])


def _new_name(header: str) -> str:
    names = header.removeprefix("diff --git ")
    second = re.search(r' "?[bwi]/(.*?)"?$', names)
    return second[1] if second else names[len(names) // 2 :].strip()
