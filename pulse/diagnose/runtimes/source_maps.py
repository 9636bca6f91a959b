"""From a position in JavaScript that was compiled, as jest and tsc do, to the line as written."""

import base64
import json
import os
import re
import string
from collections.abc import Iterator
from urllib.parse import unquote

from pulse_io.files import read_bytes

_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def path_of(url: str) -> str:
    return unquote(url.removeprefix("file://")) if url.startswith("file://") else url


def original(path: str, map_url: str, line: int, column: int) -> tuple[str, int]:
    """Lines count from 0 here. Without a map that can be read, the position stays as it is."""
    try:
        if map_url.startswith("data:"):
            data = base64.b64decode(map_url.partition(",")[2])
        else:
            path_of_map = os.path.join(os.path.dirname(path), path_of(map_url))
            data = read_bytes(path_of_map, limit=1 << 24)
        table = json.loads(data)
        on_line = [each for each in _segments(table["mappings"], line) if each[0] == line]
        *_, source, written = ([each for each in on_line if each[1] <= column] or on_line[:1])[-1]
        name = os.path.join(table.get("sourceRoot") or "", path_of(table["sources"][source]))
    except (OSError, ValueError, LookupError, TypeError):
        return path, line
    found = os.path.normpath(os.path.join(os.path.dirname(path), name))
    return found if os.path.isfile(found) else path, written


def _segments(mappings: str, last_line: int) -> Iterator[tuple[int, int, int, int]]:
    """Each as its line and column, and the source and line that it came from."""
    source = written = 0
    for line, text in enumerate(mappings.split(";")[: last_line + 1]):
        column = 0
        for segment in filter(None, text.split(",")):
            steps = [_number(digits) for digits in re.findall(r"[g-z0-9+/]*[A-Za-f]", segment)]
            column += steps[0]
            if len(steps) > 2:
                source, written = source + steps[1], written + steps[2]
                yield line, column, source, written


def _number(digits: str) -> int:
    """Five bits to a digit, the lowest first. The very lowest bit is the sign."""
    value = sum((_DIGITS.index(digit) & 31) << 5 * place for place, digit in enumerate(digits))
    return -(value >> 1) if value & 1 else value >> 1
