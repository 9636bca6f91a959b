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
_OPENS = r"(if|for|while|until|case)\b|[\w -]+(\(\))? *\{$"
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
    for number, indent, line in _indented(lines):
        if len(found) > _MOST_STEPS:
            break
        around = [each for each in around if each[0] < indent]
        if named := re.search(_STEP_NAME, line.partition(" -- ")[0] + " "):
            block = around[-1][1] if around else 0
            is_fallback = block and lines[block - 1].rstrip().endswith("||")
            block_if_sure = block if re.match(_RUNS_PULSE, line) and not is_fallback else None
            for name in _names(named[2], lines[block - 1] if block else ""):
                before = found.get(name, StepLine(0, None))
                checksum = _checksum(line, variables, before.checksum)
                found[name] = StepLine(checksum, 0 if before.block == 0 else block_if_sure)
        elif assigned := re.match(_ASSIGNMENT, line):
            variables[assigned[1]] = _checksum(line, variables, variables.get(assigned[1], 0))
        around.append((indent, number))
    return found


def _indented(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """Each line of code with its number, and as far in as a tidy script would have it."""
    depth, end_of_text, continued = 0, "", False
    for number, line in enumerate(lines, 1):
        word = line.strip()
        if end_of_text or word in ("", "do", "then"):
            end_of_text = "" if word == end_of_text else end_of_text
            continue
        depth = max(depth - bool(re.match(r"(fi|done|esac)\b|\}", word)), 0)
        inside = depth - bool(re.match(r"el(se|if)\b", word)) + continued
        yield number, len(line) - len(line.lstrip()) + inside, line
        depth += bool(re.match(_OPENS, word) and not re.search(r"\b(fi|done|esac)\b", word))
        continued = word.endswith("||")
        end_of_text = "".join(re.findall(r"(?<!<)<<-? ?['\"]?([A-Za-z_]\w*)", word)[:1])


def due(lines: dict[str, StepLine], ran: Collection[str]) -> list[str]:
    """The steps that a script runs if it ends well, given that it ran these."""
    entered = {0, *(line.block for name, line in lines.items() if name in ran)} - {None}
    return [name for name, line in lines.items() if line.block in entered and "$" not in name]


def has_dropped(lines: dict[str, StepLine], name: str) -> bool:
    """Whether a step that the script once spelled out can no longer come from it."""
    return bool(lines) and name not in lines and not any("$" in each for each in lines)


def _names(spelling: str, opening: str) -> Iterator[str]:
    """`load-$region` stands for several names, inside a loop over plain words."""
    loop = re.match(_LOOP, opening[:1000])
    for word in loop[2].split() if loop else [""]:
        name = re.sub(rf"\${loop[1]}\b|\$\{{{loop[1]}\}}", word, spelling) if loop else spelling
        yield name


def _checksum(line: str, variables: dict[str, int], before: int) -> int:
    used = [variables[name] for name in re.findall(_VARIABLE, line) if name in variables]
    return zlib.crc32(ascii([*line.split(), *used]).encode(), before)
