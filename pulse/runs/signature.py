"""Whether two failures are the same error, once what differs from run to run is taken out."""

import io
import os
import re
from collections.abc import Iterable
from typing import Any

from pulse.base.sameness import same_error
from pulse.runs import excerpt
from pulse.runs.result import Result
from pulse_io.text import plain, short_hash

_WHOLE_OUTPUT_LINES = 24
_DIGEST_S = 1.0


def of_result(result: Result) -> str:
    if result.diagnosis:
        # How far the output had got when a limit came is chance.
        return of_lines([str(result.ending), result.diagnosis["test"] or ""])
    lines = (
        excerpt.last_lines_of(result.log, _WHOLE_OUTPUT_LINES + 1) if result.log else result.tail
    )
    if len(lines) > _WHOLE_OUTPUT_LINES and result.digest:
        lines = _telling(result.failures, [line["text"] for line in result.digest])
    # The project's own files keep their names, even if it lies in a temporary folder.
    own = rf"\b(?:{result.pid}|{result.run})\b|{re.escape(os.path.join(result.cwd, ''))}"
    return of_lines([f"exit {result.exit_code}", *(re.sub(own, "#", line) for line in lines)])


def of_output(exit_code: int | None, output: str) -> tuple[str, str]:
    """For a command that ran without pulse. With it comes the line that says the most."""
    lines = [line for line in plain(output).split("\n") if line.strip()]
    error = "".join(lines[-1:])
    if len(lines) > _WHOLE_OUTPUT_LINES:
        import budget

        found = budget.digest(io.BytesIO("\n".join(lines).encode()), within=_DIGEST_S)
        shown = [line.text for line in found.lines] or lines[-_WHOLE_OUTPUT_LINES:]
        lines = _telling([failure._asdict() for failure in found.failures], shown)
        error = found.failures[0].message if found.failures else error
    return of_lines([f"exit {exit_code}", *lines]), error


def _telling(failures: list[dict[str, Any]], digest: list[str]) -> list[str]:
    """Failures with a place were surely read aright, and are steadier than the lines around."""
    if failures and all(each["file"] for each in failures):
        return [f"{each['name']} {each['message']} {each['count']}" for each in failures]
    return digest


def of_lines(lines: Iterable[str]) -> str:
    # In no order, because parallel jobs print in any.
    text = "\n".join(sorted({same_error(line) for line in lines}))
    return short_hash(text)
