"""What the end of a job's output says about where the job stands."""

import re
from collections.abc import Sequence

#: How `unittest -v`, `pytest -v` and `cargo test` say that a test has begun.
_TEST_BEGUN = (
    r"test\w* \(([\w.]+)\) \.\.\.",
    r"(\S+\.py::\S+)",
    r"test (\S+) (?:\.\.\.|has been running for over \d+ seconds)",
)
_SERVING = (
    r"(?i)\b(listen(s|ing)|serving|accept(ing)? connections|(running|available|started) (on|at)"
    r"|server (is |has )?(started|running|ready|up)|ready (in|on)|local: +http|ctrl.?c"
    r"|watching|watch (mode|usage)|(for|file) changes)\b"
)
_WATCHING = r"(?i)\b(watch (mode|usage)|(for|file) changes|ctrl.?c)\b"
_EXPECTING = (
    r"(?i)\b(wait(ing|s)?|await(ing)?|expecting|listening) for (?!.*changes)"
    r"|\blistening .{0,100} for (the|an?|one|your)\b|(?<!/)\bcallback\b"
)
_CLOSING = (
    r"(?i)\b(done|finished|completed?|success(ful(ly)?)?|succeeded|passed|stopped|exiting|bye"
    r"|goodbye|closed|wrote|written|saved|built|seeded|migrated|imported|exported|processed"
    r"|created|compiled|uploaded|copied|generated|deployed|published|synced)\b"
)
_PART_WAY = r"(?i)\b(not|step|stage|phase|startup|setup|init\w*)\b|\b(\d+) ?(/|of) ?(?!\3\b)\d"
_UNDER_WAY = r"(?i)\w ?(\.\.\.|…)$|^\W*(?!exiting)[a-z]+ing\b|\bwaiting\b"
_RETRYING = r"(?i)\b(wait(ing)?|retry(ing)?|trying again|attempt|not (yet )?(ready|up)|refused)\b"
_SPINNER = r"[\u2800-\u28ff◐◓◑◒◴◷◶◵|/\\.-]|\b[\d:.]+m?s\b|\b\d+:\d\d\b|\s"


def last(tail: Sequence[str], count: int) -> list[str]:
    """The last lines that are not blank, cut to a length that any pattern can bear."""
    return [line.strip()[:300] for line in tail if line.strip()][-count:]


def is_prompt(line: str) -> bool:
    return bool(re.search(r"(?i)[?:>]$|[\[(]y(es)?/no?\b|^\? |\? \(y\)$", line))


def is_question(line: str) -> bool:
    """A prompt that could be nothing else, for where the wait itself cannot be read."""
    return bool(
        re.search(r"(?i)pass(word|phrase).*:$|\?( \(y\))?$|[\[(]y(es)?/no?\b.{0,20}$", line)
    )


def announced_test(line: str) -> str | None:
    matches = (re.fullmatch(pattern, line) for pattern in _TEST_BEGUN)
    return next((match[1] for match in matches if match), None)


def says_it_serves(tail: Sequence[str]) -> bool:
    """As `Listening on :3000` does, and `Waiting for the callback on :3000` does not."""
    lines = "\n".join(last(tail, 40))
    return bool(re.search(_SERVING, lines)) and not says_it_expects(tail)


def says_it_watches(tail: Sequence[str]) -> bool:
    return any(re.search(_WATCHING, line) for line in last(tail, 40))


def says_it_expects(tail: Sequence[str]) -> bool:
    return any(re.search(_EXPECTING, line) for line in last(tail, 40))


def is_closing(line: str) -> bool:
    """As `done` and `wrote 3 files` are, and `step 1 done` is not."""
    return bool(re.search(_CLOSING, line)) and not (
        re.search(_PART_WAY, line) or is_under_way(line)
    )


def is_under_way(line: str) -> bool:
    return bool(re.search(_UNDER_WAY, line))


def is_news(line: str) -> bool:
    """Neither `Waiting for the database...` once a second, nor a bare spinner, shows work."""
    return not (re.search(_RETRYING, line) or re.fullmatch(r"[\u2800-\u28ff|/\\-]", line))


def without_spinner(line: str) -> str:
    """What is left of a line when its animation and its clock are taken out."""
    return re.sub(_SPINNER, "", line)
