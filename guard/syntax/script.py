"""What a piece of shell text would do, in terms that bash and PowerShell share.

Every position is an index into the text that was parsed.
"""

import os
from collections.abc import Mapping

from pulse_io.hints import Literal, NamedTuple

#: Constructs nested deeper than this are not looked into, so no text can exhaust the stack.
MAX_DEPTH = 24


class Word(NamedTuple):
    #: With its quotes removed. Expansions such as `$name` stay as they were written.
    text: str
    start: int
    end: int


class Job(NamedTuple):
    """A statement sent to the background."""

    start: int
    end: int
    ampersand: int


class Context(NamedTuple):
    """What surrounds a command: where its streams lead, and what would end it."""

    tty: bool = True
    #: None is the caller's own input; otherwise a file's name, or "" for a pipe or a heredoc.
    stdin: str | None = None
    stdout: Literal["caller", "pipe", "file", "value"] = "caller"
    #: The commands further down the pipeline, as the words of each.
    readers: tuple[tuple[str, ...], ...] = ()
    #: Whether the caller's stdout and stderr stay open for as long as the command runs.
    holds_stdout: bool = True
    holds_stderr: bool = True
    job: Job | None = None
    looping: bool = False
    env: Mapping[str, str] = {}
    #: None when it is unknown, or on another machine.
    folder: str | None = None
    depth: int = 0

    def deeper(self) -> "Context":
        return self._replace(depth=self.depth + 1)


class Call(NamedTuple):
    """One simple command."""

    words: tuple[Word, ...]
    context: Context
    #: Where the pipeline that it is part of starts and ends, redirects included.
    pipeline: tuple[int, int]
    heredoc: Word | None = None


class Loop(NamedTuple):
    """A loop that runs on a condition rather than over a list."""

    start: int
    end: int
    context: Context
    #: The condition can never end it.
    constant: bool
    #: It goes on while the condition fails, as `until` and `while !` do.
    negated: bool
    #: It holds a `break`, an `exit` or the like.
    leaves: bool
    condition: list[Call]
    body: list[Call]


class Script:
    def __init__(self, text: str) -> None:
        self.text = text
        self.calls: list[Call] = []
        self.loops: list[Loop] = []
        #: The rule and the place of something that is opened and never closed.
        self.unclosed: tuple[str, int] | None = None


def change_folder(folder: str | None, target: str | None) -> str | None:
    """Where `cd target` leads, if that can be known without running anything."""
    if folder is None or not target or target[0] in "~-" or "$" in target or "`" in target:
        return None
    return os.path.join(folder, target) if len(folder) < 4096 else None
