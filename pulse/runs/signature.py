"""Whether two failures are the same error, once what differs from run to run is taken out."""

import os
import re
import zlib
from collections.abc import Iterable

from pulse.runs import excerpt
from pulse.runs.result import Result

_WHOLE_OUTPUT_LINES = 24
_WIDTH = 500
_VARYING = "|".join(
    (
        # Temporary paths
        r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm|\\Temp)[/\\][^\s'\":,)]*",
        r"\b(?:tmp|temp)[._-]?\w{6,}",
        # Dates, times and durations
        r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[-:_]\d\d[-:_]\d\d(?:[._,]\d+)?Z?)?",
        r"(?<![\w:])\d?\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?![\w:])",
        r"\d?\d:\d\d:\d\d(?:[.,]\d+)?",
        r"\b\d+(?:[.,]\d+)? ?(?:[nuµm]?s|secs?|seconds?|m|mins?|minutes?|h)(?![a-z])",
        r"\b(?:duration|elapsed|time|took)\w*\W{1,3}\d+(?:\.\d+)?",
        r"\b\d{10,}(?:\.\d+)?",
        # Process ids and ports
        r"\b(?:p?pid|tid|process|thread|worker|goroutine|port|seed)\W{0,3}\d+",
        r"\[\d{2,7}\]|==\d+==|\(node:\d+\)|' \(\d+\) panicked|\d+ (?=Killed|Segmentation|Aborted)",
        r"(?:localhost|\d+\.\d+\.\d+\.\d+|\]|::1?)(?::|', )\d{2,5}|(?<!\S):\d{4,5}",
        # Addresses and random ids
        r"\b0x[0-9a-f]{6,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}",
    )
)


def of_result(result: Result) -> str:
    if result.diagnosis:
        # How far the output had got when a limit came is chance.
        return of_lines([str(result.ending), result.diagnosis["test"] or ""])
    lines = (
        excerpt.last_lines_of(result.log, _WHOLE_OUTPUT_LINES + 1) if result.log else result.tail
    )
    if len(lines) > _WHOLE_OUTPUT_LINES and result.digest:
        lines = [line["text"] for line in result.digest]
    # The project's own files keep their names, even if it lies in a temporary folder.
    own = rf"\b(?:{result.pid}|{result.run})\b|{re.escape(os.path.join(result.cwd, ''))}"
    return of_lines([f"exit {result.exit_code}", *(re.sub(own, "#", line) for line in lines)])


def of_lines(lines: Iterable[str]) -> str:
    # In no order, because parallel jobs print in any.
    text = "\n".join(sorted({steady(line) for line in lines}))
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def steady(line: str) -> str:
    line = line[:_WIDTH]
    if len(temporary := os.environ.get("TMPDIR", "").rstrip("/")) > 1:
        line = line.replace(temporary, "/tmp")
    # A banner of `=====` is as long as the time inside it leaves room for.
    return " ".join(re.sub(r"([-=_#])\1+", r"\1", re.sub(_VARYING, "#", line, flags=re.I)).split())
