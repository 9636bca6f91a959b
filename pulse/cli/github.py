"""GitHub Actions: annotations and a step summary for a run that failed or was flaky."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from pulse.base import git
from pulse.base.secrets import masked
from pulse.cli import output
from pulse.runs import summary
from pulse.runs.result import Result, title_of
from pulse_io.text import one_line

_LONGEST_MESSAGE = 3500
#: The runner keeps ten errors for a step, and adds one of its own for the exit code.
_MOST_ERRORS = 9


def annotations(result: Result) -> str:
    return "".join(_annotations(Result(masked(result))))


def add_step_summary(result: Result) -> None:
    result = Result(masked(result))
    words = summary.summarize(result, with_tail=True)
    lines = [f"$ {summary.subject(result)}", *words.tail, "", words.headline, *words.details]
    text = "\n".join(lines)
    # Inside a fence longer than any run of backticks in it, nothing is Markdown or HTML.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        # A summary that cannot be written must not change how the step ends.
        with suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"\n### pulse: exit {result.exit_code}\n\n{fence}text\n{text}\n{fence}\n")


def _annotations(result: Result) -> Iterator[str]:
    subject = summary.subject(result)
    title = f"{subject}: {summary.headline(result)}"
    lines = [line["text"] for line in result.digest] or result.tail[-20:] or [result.reason]
    if result.flaky:
        earlier = (each for tried in result.earlier_attempts for each in tried.get("failures", []))
        place = _place(result.cwd, map(_where, earlier))
        yield _command("warning", place, f"{subject}: flaky", [summary.flakiness(result)])
    elif result.diagnosis:
        place = _place(result.cwd, _named_in(result.diagnosis["stack"]))
        advice = [f"next: {result.next}"] if result.next else []
        yield _command("error", place, title, [result.cause, *advice])
        yield from _of_failures(result, title, _MOST_ERRORS - 1)
    elif any(each["file"] or title_of(each) for each in result.failures):
        yield from _of_failures(result, title, _MOST_ERRORS)
    else:
        # A warning's place is not the failure's.
        likeliest = sorted(lines, key=lambda line: "warning" in line.lower())
        place = _place(result.cwd, _named_in(likeliest)) if result.ending == "exited" else {}
        yield _command("error", place, title, lines)


def _of_failures(result: Result, title: str, most: int) -> Iterator[str]:
    shown, rest = result.failures[:most], result.failures[most:]
    for failure in shown:
        told = [failure["message"] + summary.repeats(failure)]
        if failure is shown[-1] and rest:
            told += ["", "Also failed:", *(each["name"] for each in rest)]
        place = _place(result.cwd, [_where(failure)])
        yield _command("error", place, title_of(failure) or title, told)


def _command(level: str, place: dict[str, str], title: str, lines: list[str]) -> str:
    spelled = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in (place | {"title": one_line(title, 150)}).items()
    )
    message = _escaped("\n".join(lines)[:_LONGEST_MESSAGE])
    return f"::{level} {spelled}::{message}\n"


def _where(failure: dict[str, Any]) -> tuple[str | None, int | None]:
    return failure["file"], failure["line"]


def _named_in(lines: list[str]) -> Iterator[tuple[str, int]]:
    import budget

    return filter(None, map(budget.locate, lines))


def _place(cwd: str, places: Iterable[tuple[str | None, int | None]]) -> dict[str, str]:
    """The first of `places` that is in the repository's own source, as GitHub wants its path."""
    top = os.path.join(os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or cwd), "")
    for file, line in places:
        if file and (path := _in_repository(top, cwd, file)):
            return {"file": path} | ({"line": str(line)} if line else {})
    return {}


def _in_repository(top: str, cwd: str, file: str) -> str | None:
    path = os.path.realpath(os.path.join(cwd, file))
    if os.path.isfile(path):
        return path.removeprefix(top).replace(os.sep, "/") if path.startswith(top) else None
    # Go and Java give a file's bare name, and other tools a path from some folder of their own.
    alike = [name for name in _files(top) if f"/{name}".endswith("/" + file.lstrip("./"))]
    return alike[0] if len(alike) == 1 else None


@cache
def _files(top: str) -> list[str]:
    found = git.files(top, timeout=2)
    return [] if isinstance(found, git.Unknown) else found


def _escaped(text: str) -> str:
    return output.inert(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
