"""Is this checkpoint fit to hand over? The questions that need nothing but its text."""

import re

from checkpoint.blocks import MarkdownBlock, blocks
from checkpoint.state import State

#: More lines of program output than this, in one place, belong in a log file.
PASTE_LIMIT = 40
_LINE_LIMIT = 12_000

_OUTPUT = (
    r"\d\d:\d\d:\d\d|\x1b\[|\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASSED|FAILED|ERR!)"
    r"|\w:\d+[:)]|File \"|^at |^\[ *\d|^(?:E|ok|not ok|Compiling|Downloading|Collecting) "
)


def problems(state: State) -> list[str]:
    """What the next reader would trip over, each as a phrase that follows the file's name."""
    found = []
    if not state.complete and not state.items("next"):
        found.append("has no next step and is not marked complete")
    found += [
        f"has what looks like a pasted log at lines {start + 1} to {end}"
        for start, end in _pastes(state.lines)
    ]
    return found


def _pastes(lines: list[str]) -> list[tuple[int, int]]:
    return [
        (run[0].start, run[-1].end)
        for run in _runs(lines)
        if _is_paste(lines[run[0].start : run[-1].end], run)
    ]


def _runs(lines: list[str]) -> list[list[MarkdownBlock]]:
    """Each item and fenced block alone, and the stretches of other text between them."""
    runs: list[list[MarkdownBlock]] = []
    in_prose = False
    for block in blocks(lines):
        alone = block.kind in ("item", "heading") or _is_fenced(block, lines)
        if alone or not in_prose:
            runs.append([])
        runs[-1].append(block)
        in_prose = not alone
    return runs


def _is_fenced(block: MarkdownBlock, lines: list[str]) -> bool:
    return block.kind == "verbatim" and lines[block.start].lstrip().startswith(("```", "~~~"))


def _is_paste(lines: list[str], run: list[MarkdownBlock]) -> bool:
    lines = [line.strip() for line in lines if line]
    if any(len(line) > _LINE_LIMIT for line in lines):
        return True
    if len(lines) <= PASTE_LIMIT:
        return False
    if run[0].kind in ("item", "verbatim") and any(
        line.startswith(("```", "~~~")) for line in lines
    ):
        return True
    lines = [line[:300] for line in lines if not line.startswith(("|", "- ", "* "))]
    # People do not write dozens of lines that differ only in their numbers.
    shapes = {re.sub(r"\d+", "", line) for line in lines}
    marked = sum(bool(re.search(_OUTPUT, line)) for line in lines)
    return len(lines) > PASTE_LIMIT and (marked * 3 >= len(lines) or len(shapes) * 2 < len(lines))
