"""GitHub Actions: an annotation and a step summary for a run that failed."""

import os
import re
from contextlib import suppress

from pulse.cli import output
from pulse.runs import summary
from pulse.runs.result import Result
from pulse_io import quoting
from pulse_io.text import one_line

_LONGEST_MESSAGE = 3500


def annotation(result: Result) -> str:
    lines = [line["text"] for line in result.digest] or result.tail[-20:]
    properties = _place(result.cwd, lines) if result.ending == "exited" else {}
    properties["title"] = one_line(f"{_subject(result)}: {summary.headline(result)}", 150)
    if result.diagnosis:
        lines = [result.cause, *([f"next: {result.next}"] if result.next else [])]
    message = _escaped("\n".join(lines or [result.reason])[:_LONGEST_MESSAGE])
    spelled = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::error {spelled}::{message}\n"


def add_step_summary(result: Result) -> None:
    words = summary.summarize(result, with_tail=True)
    text = "\n".join([f"$ {_subject(result)}", *words.tail, "", words.headline, *words.details])
    # Inside a fence longer than any run of backticks in it, nothing is Markdown or HTML.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        # A summary that cannot be written must not change how the step ends.
        with suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"\n### pulse: exit {result.exit_code}\n\n{fence}text\n{text}\n{fence}\n")


def _subject(result: Result) -> str:
    return one_line(result.name or result.step or quoting.join(result.command), 80)


def _place(cwd: str, lines: list[str]) -> dict[str, str]:
    """The first line of the repository's own source that is named, as GitHub wants its path."""
    import budget

    top = os.path.join(os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or cwd), "")
    # A warning's place is not the failure's.
    for line in sorted(lines, key=lambda line: "warning" in line.lower()):
        if place := budget.locate(line):
            path = os.path.realpath(os.path.join(cwd, place[0]))
            if path.startswith(top) and os.path.isfile(path):
                return {"file": path.removeprefix(top).replace(os.sep, "/"), "line": str(place[1])}
    return {}


def _escaped(text: str) -> str:
    return output.inert(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
