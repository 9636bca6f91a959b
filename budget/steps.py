"""Find the steps that failed in a CI log, which also holds set-up and clean-up."""

import re
from collections.abc import Sequence

FAILED = re.compile(
    r'(?:The command ".*)?" (?:failed and )?exited with [1-9]\d*(?:\.| during .*)$'
    r'|The command ".*" (?:failed and )?exited with [1-9]'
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


def failed_steps(texts: Sequence[str]) -> list[range]:
    """The lines of each step that failed, in order. One command's output is all one step."""
    steps, start = [], 0
    stop = len(texts)
    for index, text in enumerate(texts):
        if FAILED.match(text):
            steps.append(range(start, index))
            start = index + 1
        elif _STARTED.match(text):
            start = index
        elif _CLEAN_UP.match(text):
            stop = min(stop, index)
    return [step for step in steps if step] or [range(stop or len(texts))]
