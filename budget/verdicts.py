"""What a runner or a CI service says has passed or failed, which outweighs any single line."""

import re
from collections.abc import Iterator, Sequence

from budget.places import locate
from budget.reading import LogLine
from budget.signs import CUT_OFF, STRICT, WEIGHTS, Kind

# How CI services mark their steps.
_FAILED = re.compile(
    r'(?:The command ".*|.{0,200})" (?:failed and )?exited with [1-9]\d*(?:\.| during .*)$'
    r"|##\[error\](?:Process completed with exit code|(?:Bash|Cmd.exe|PowerShell) exited with)"
    r"|Exited with code (?:exit status )?[1-9]"
    r"|Build step '.*' marked build as failure"
    r"|.{0,4}Error: The command exited with status [1-9]"
)
_STARTED = re.compile(r'##\[group\]Run |##\[section\]Starting: |The command ".*" exited with 0')
_CLEAN_UP = re.compile(
    r"Post job cleanup\.|Cleaning up (?:orphan processes|project directory)"
    r"|Running after_script|Uploading artifacts for failed job|Done\. Your build exited"
)
_CUT_OFF = re.compile(CUT_OFF)
_QUOTED = 'The command "'

# Runners that say when a test begins, so that what follows is known to be its output.
_BEGAN = re.compile(
    r"(?:=== (?:RUN|CONT|NAME)|\[ RUN +\]|thread '(?=.*panicked)|test (?=.* \.\.\.))"
    r" *([^\s']+)|(\S+) \(\S+\) \.\.\. |(\S+\.py::\S+)"
)
_ENDED = re.compile(
    r"(?:--- (?:PASS|SKIP):|\[ +(?:OK|SKIPPED) +\]|test (?=.* \.\.\. ok$)"
    r"|(?P<failed>--- FAIL:|\[  FAILED  \])) *(?P<name>[^\s,]+)|(?:ok|PASSED|XFAIL)$"
)
_UNNAMED_FAILURE = ("FAILED", "FAIL", "ERROR")

_TOTALS = re.compile(
    r"[\W\u2139]*(?:(?:Tests?|[Tt]est \w+|Found|Executed|Finished)\b\D{0,14})?"
    r"\d+%? (?:tests?,? )?(?:fail|pass|error|problem|examples?,|specs?,|runs,|total)"
    r"|Tests(?: run)?: \d+,|(?:FAILED|OK) \(|(?:Failed|Passed)! +-|[#\u2139] fail \d|Ran \d+ test"
)
_SOME_FAILED = re.compile(
    r"FAILED|(?<![\d.])[1-9]\d* (?:tests? )?(?:fail|error)"
    r"|(?i:fail(?:ures|ed)?|errors)[:= ] *[1-9]\d*\b(?! [a-z])"
)
#: A shell's or a package manager's echo of the command that it runs next.
_STAGE = re.compile(r"(?:\$|\++|==>) \S|> \S+@\S+ \S|=+ test session starts")
_PASS = re.compile(r"[✓✔√] |ok \d|\(pass\) ")
_GAVE_UP = re.compile(r": \*\*\* |[Ee]xit(?:ed)?(?: with)?(?: code| status)?:? [1-9]|ELIFECYCLE")
_ONLY_FAILED = re.compile(r"(?i)\b(?:command|task|run|script|job)\b.*\bfailed|exit")
_REASONS = (Kind.DIAGNOSTIC, Kind.EXCEPTION, Kind.COMPLAINT, Kind.FINDING)
_LATER_LINES = 8
_PARTING_LINES = 3  # In which a CI service says that it has ended a command.
_STRICT = re.compile(STRICT)


def failed_steps(texts: Sequence[str]) -> list[range]:
    """The lines of each step that failed, in order. One command's output is all one step."""
    steps, start, stop = [], 0, len(texts)
    for index, text in enumerate(texts):
        if ("xited with" in text or "fail" in text or "##[e" in text) and _FAILED.match(text):
            steps.append(_output(texts, range(start, index + 1)))
            start = index + 1
        elif _STARTED.match(text):
            start = index
        elif _CUT_OFF.match(text):
            # No exit code follows, and the command that was running is the last one echoed.
            prompts = (at for at in range(index, start, -1) if texts[at].startswith("$ "))
            steps.append(range(next(prompts, start), min(index + _PARTING_LINES, len(texts))))
            start = index + 1
        elif _CLEAN_UP.match(text):
            stop = min(stop, index)
    return [step for step in steps if step] or [range(stop or len(texts))]


def _output(texts: Sequence[str], step: range) -> range:
    """Trim a step to what its command printed. Travis quotes the command before and after."""
    if '" ' not in texts[step[-1]]:
        return step[:-1]
    stop = next((i for i in reversed(step[-80:]) if texts[i].startswith(_QUOTED)), step[-1])
    command = texts[stop].removeprefix(_QUOTED).removeprefix("eval ").partition('" ')[0]
    prompt = "$ " + command[:60].strip()
    start = next((i for i in range(step.start, stop) if texts[i].startswith(prompt)), step.start)
    return range(start, stop)


def lead_up(entries: Sequence[LogLine], step: range) -> range:
    """The command before a step, if it gave up on something and CI has not said that it passed."""
    starts = (at for at in reversed(range(step.start)) if entries[at].text.startswith("$ "))
    lines = range(next(starts, step.start), step.start)
    texts = [entries[at].text for at in (*lines, step.start)] if lines else []
    doubtful = any(map(_GAVE_UP.search, texts)) and not any(map(_STARTED.match, texts))
    return lines if doubtful else range(0)


def is_total(entry: LogLine) -> bool:
    return bool(_TOTALS.match(entry.text, entry.indent))


def is_failed_total(entry: LogLine) -> bool:
    return is_total(entry) and bool(_SOME_FAILED.search(entry.text))


def test_outputs(entries: Sequence[LogLine]) -> Iterator[tuple[int, bool, list[int]]]:
    """Each verdict on a test: its line, whether the test failed, and the lines it printed."""
    printed: dict[str, list[int]] = {}
    current = ""
    for index, entry in enumerate(entries):
        if ended := _ENDED.match(entry.text, entry.indent):
            yield index, bool(ended["failed"]), printed.pop(ended["name"] or current, [])
            current = ""
        elif began := _BEGAN.match(entry.text, entry.indent):
            current = began[began.lastindex or 0]
            printed.setdefault(current, []).append(index)
        elif entry.body.startswith("test result: "):
            # Cargo's tests print over each other, but it ends with a list of those that failed.
            listed = {each.body for each in entries[max(index - len(printed), 0) : index]}
            while printed:
                name, lines = printed.popitem()
                if name not in listed and entries[lines[0]].body.startswith("thread '"):
                    yield index, False, lines[:1]
            current = ""
        elif entry.gap > 50 or entry.body in _UNNAMED_FAILURE or is_total(entry):
            printed.pop(current, None)
            current = ""
        elif current:
            printed[current].append(index)


def excused(entries: Sequence[LogLine]) -> Iterator[int]:
    """The lines of tests and of stages that passed: whatever they say did not fail the run."""
    for _, failed, lines in test_outputs(entries):
        if not failed:
            yield from lines
    yield from _tolerated(entries)
    # If a pass is the last word, what failed must be above it after all.
    last = len(entries) - _LATER_LINES
    last = max([last, *(at for at in range(max(last, 0), len(entries)) if _is_sign(entries[at]))])
    start: int | None = 0
    for index, entry in enumerate(entries[: max(last, 0)]):
        if is_total(entry):
            near = entries[max(index - 2, 0) : index + 4]
            if not any(is_failed_total(each) or _STRICT.search(each.text) for each in near):
                stage = range(index if start is None else start, index + 1)
                yield from (at for at in stage if not _is_compile_error(entries[at]))
            start = index + 1
        elif _STAGE.match(entry.text) or _STARTED.match(entry.text) or entry.gap > 50:
            start = index + 1
        elif entry.kind in (Kind.ECHO, Kind.TEST):
            start = None  # One suite may fail, and the next still pass.


def _tolerated(entries: Sequence[LogLine]) -> Iterator[int]:
    """pytest's section for what passing tests printed, and the report of a test marked TODO."""
    passes, todo = False, None
    for index, entry in enumerate(entries):
        if entry.text.startswith("==="):
            passes = bool(re.match("=+ (?:X?PASSES|XFAILURES) ", entry.text))
        if not todo or entry.indent <= todo.indent:
            todo = entry if entry.kind is Kind.TEST and "# TODO" in entry.text else None
        if passes or todo:
            yield index


def survived(entries: Sequence[LogLine]) -> Iterator[int]:
    """What came just before a pass. A runner that says nothing before a test still does after."""
    since: list[int] = []
    for index, entry in enumerate(entries):
        if entry.kind is Kind.ROUTINE and _PASS.match(entry.text, entry.indent):
            yield from since
            since = []
        elif entry.gap > 50 or entry.kind in (Kind.ECHO, Kind.TEST) or _STAGE.match(entry.text):
            since = []
        else:
            since.append(index)


def last_pass(entries: Sequence[LogLine], passed: set[int]) -> int:
    """Where the last stage that passed ends, if all before it were only advice. Otherwise 0.

    That takes a new reason after it, and no word that anything before it made a command fail.
    """
    end = next((index for index in sorted(passed, reverse=True) if is_total(entries[index])), 0)
    if not end or any(_GAVE_UP.search(entry.text) for entry in entries[:end]):
        return 0
    reasons = (entry for entry in entries[end:] if entry.kind in _REASONS)
    return end if any(not _ONLY_FAILED.search(entry.text) for entry in reasons) else 0


def _is_compile_error(entry: LogLine) -> bool:
    """Tasks that run side by side mix their lines, so this may be another's."""
    return entry.kind is Kind.DIAGNOSTIC and bool(locate(entry.body[: entry.at - entry.indent + 1]))


def _is_sign(entry: LogLine) -> bool:
    return WEIGHTS.get(entry.kind, 0) >= WEIGHTS[Kind.MENTION] and entry.kind is not Kind.ECHO
