"""What the text of a script says about its steps. Pure."""

import re
import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

_STEP_NAME = r"""\s--step[ =](['"]?)([\w$][\w.:/${}-]*)\1\s"""
#: A line that runs pulse whenever it is reached. In a Makefile it may begin with `@`.
_RUNS_PULSE = r"\s*@?((?!PULSE_)\w+=\S* +)*pulse "
_ASSIGNMENT = r"\s*(?:(?:export|local|readonly) +)?(\w+) ?[:?]?="
_VARIABLE = r"(?:\$[{(]?|--env[ =])(\w+)"
_LOOP = r"\s*for (\w+) in ([\w. -]+)(?:; *do)?\s*$"
_MOST_STEPS = 1000


class StepLine(NamedTuple):
    """Where a script spells out a step's name."""

    #: Of the line, and of those above it that set its variables.
    checksum: int
    #: The number of the line that opens its function, branch, loop or rule; 0 if none does.
    #: None if the line itself has a condition.
    block: int | None


def steps_in(lines: list[str]) -> dict[str, StepLine]:
    """By name, in order."""
    found: dict[str, StepLine] = {}
    #: For each variable, a checksum of the lines that have set it so far.
    variables: dict[str, int] = {}
    #: The lines that enclose this one, each with its indentation.
    around: list[tuple[int, int]] = []
    for number, line in enumerate(lines, 1):
        if not line.strip() or len(found) > _MOST_STEPS:
            continue
        indent = len(line) - len(line.lstrip())
        around = [each for each in around if each[0] < indent]
        if named := re.search(_STEP_NAME, line.partition(" -- ")[0] + " "):
            block = around[-1][1] if around else 0
            block_if_sure = block if re.match(_RUNS_PULSE, line) else None
            for name in _names(named[2], lines[block - 1] if block else ""):
                before = found.get(name, StepLine(0, None))
                checksum = _checksum(line, variables, before.checksum)
                found[name] = StepLine(checksum, 0 if before.block == 0 else block_if_sure)
        elif assigned := re.match(_ASSIGNMENT, line):
            variables[assigned[1]] = _checksum(line, variables, variables.get(assigned[1], 0))
        around.append((indent, number))
    return found


def due(lines: dict[str, StepLine], ran: Collection[str]) -> list[str]:
    """The steps that a script runs if it ends well, given that it ran these."""
    entered = {0, *(line.block for name, line in lines.items() if name in ran)} - {None}
    return [name for name, line in lines.items() if line.block in entered]


def _names(spelling: str, opening: str) -> Iterator[str]:
    """`load-$region` stands for several names, inside a loop over plain words."""
    loop = re.match(_LOOP, opening[:1000])
    for word in loop[2].split() if loop else [""]:
        name = re.sub(rf"\${loop[1]}\b|\$\{{{loop[1]}\}}", word, spelling) if loop else spelling
        if "$" not in name:
            yield name


def _checksum(line: str, variables: dict[str, int], before: int) -> int:
    used = [variables[name] for name in re.findall(_VARIABLE, line) if name in variables]
    return zlib.crc32(ascii([*line.split(), *used]).encode(), before)
