"""Say whether files and folders are cheap enough to read, before anybody reads them."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from budget.advice import cheaper
from budget.limits import DEFAULTS, Limits, Verdict
from budget.measuring import NOTHING, Measurer, Size
from pulse_io.files import StrPath
from pulse_io.quoting import Shell, quote

_WORST_FIRST = ("BLOCK", "WARN", "OK")


class PathCheck(NamedTuple):
    path: str
    size: Size
    verdict: Verdict
    reason: str
    cheaper: list[str]

    def to_json(self) -> dict[str, object]:
        parts = [{"path": path, "size_bytes": size} for path, size in self.size.heaviest]
        return {
            "path": self.path,
            "kind": self.size.kind,
            "verdict": self.verdict,
            "reason": self.reason,
            **_figures(self.size),
            "heaviest": parts,
            "cheaper": self.cheaper,
        }

    def to_text(self) -> list[str]:
        return [
            _headline(self.verdict, quote(self.path), self.size, self.reason),
            *(f"  holds: {quote(path)} ({_count(n, 'byte')})" for path, n in self.size.heaviest),
            *(f"  instead: {command}" for command in self.cheaper),
        ]


class Check(NamedTuple):
    """The verdict on reading all of `items` at once."""

    verdict: Verdict
    reason: str
    total: Size
    #: The worst first, and of those the largest.
    items: list[PathCheck]
    limits: Limits

    @property
    def next(self) -> str | None:
        """The best cheaper command, if one is called for."""
        return next((item.cheaper[0] for item in self.items if item.cheaper), None)

    def to_json(self) -> dict[str, object]:
        import json  # A hook that finds the size OK never gets here.

        def showing(count: int) -> dict[str, object]:
            return {
                "verdict": self.verdict,
                "reason": self.reason,
                **_figures(self.total),
                "paths": [item.to_json() for item in self.items[:count]],
                "paths_left_out": len(self.items) - count,
                "next": self.next,
            }

        return showing(self.limits.most_that_fit(len(self.items), lambda n: json.dumps(showing(n))))

    def to_text(self) -> list[str]:
        def showing(count: int) -> list[str]:
            lines = [line for item in self.items[:count] for line in item.to_text()]
            if left := len(self.items) - count:
                lines.append(f"... and {left:,} more, none worse; check fewer paths to see them")
            if len(self.items) > 1:
                paths = f"all {len(self.items):,} paths"
                lines.append(_headline(self.verdict, paths, self.total, self.reason))
            return lines

        return showing(self.limits.most_that_fit(len(self.items), lambda n: "\n".join(showing(n))))


def check(
    paths: StrPath | Iterable[StrPath], *, limits: Limits = DEFAULTS, shell: Shell = "bash"
) -> Check:
    """Measure files or folders. Raises OSError for one that is missing, a FIFO or a device."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    measurer, total, items = Measurer(), NOTHING, []
    for path in dict.fromkeys(os.fspath(each) for each in given):
        size = measurer.measure(path)
        verdict, reason = _judge(size, limits)
        advice = [] if verdict == "OK" else cheaper(path, size, shell)
        items.append(PathCheck(path, size, verdict, reason, advice))
        total = total.plus(size)
    items.sort(key=lambda item: (_WORST_FIRST.index(item.verdict), -item.size.size_bytes))
    verdict, reason = limits.judge(total.text_bytes, total.lines, total.images)
    if items and _WORST_FIRST.index(items[0].verdict) <= _WORST_FIRST.index(verdict):
        verdict, reason = items[0].verdict, items[0].reason
    elif verdict != "OK":
        reason = f"together {reason}; read fewer at a time"
    return Check(verdict, reason, total, items, limits)


def _judge(size: Size, limits: Limits) -> tuple[Verdict, str]:
    if size.kind == "binary":
        return "BLOCK", "not text"
    if size.kind == "gzip":
        return "BLOCK", "compressed"
    weight = max(size.size_bytes, size.text_bytes) if size.kind == "folder" else size.text_bytes
    return limits.judge(weight, size.lines, size.images)


def _figures(size: Size) -> dict[str, object]:
    readable = size.kind not in ("binary", "image")
    return {
        "size_bytes": size.size_bytes,
        "lines": size.lines if readable else None,
        "tokens": size.tokens if readable else None,
        "files": size.files,
        "images": size.images,
        "exact": size.exact,
    }


def _headline(verdict: Verdict, name: str, size: Size, reason: str) -> str:
    facts = []
    if size.kind == "folder":
        facts.append(("" if size.exact else "at least ") + _count(size.files, "file"))
    facts.append(_count(size.size_bytes, "byte"))
    if size.kind in ("binary", "image"):
        facts.append(size.kind)
    else:
        facts.append(("" if size.exact else "about ") + _count(size.lines, "line"))
        facts.append("about " + _count(size.tokens, "token"))
    return f"{verdict:<5} {name}: {', '.join(facts)}" + (f" ({reason})" if verdict != "OK" else "")


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
