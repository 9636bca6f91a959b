"""Find the steps that failed in a CI log, which also holds set-up and clean-up."""

import re
from collections.abc import Sequence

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
_QUOTED = 'The command "'


def failed_steps(texts: Sequence[str]) -> list[range]:
    """The lines of each step that failed, in order. One command's output is all one step."""
    steps, start, stop = [], 0, len(texts)
    for index, text in enumerate(texts):
        if ("xited with" in text or "fail" in text or "##[e" in text) and _FAILED.match(text):
            steps.append(_output(texts, range(start, index + 1)))
            start = index + 1
        elif _STARTED.match(text):
            start = index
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
