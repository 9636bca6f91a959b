"""A command line that runs a script: which file that is, and how a person would type it."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pulse.base import secrets
from pulse.runs.named_files import RUNNERS
from pulse.runs.step_store import is_under
from pulse_io import quoting

_SHELL = r"(ba|da|z|k|a|fi)?sh|pwsh|powershell"
_INTERPRETER = r"python[\d.]*|node|ruby|perl|Rscript|R|julia"
_SUFFIX = r"(?i).*\.(py|[mc]?js|rb|pl|r|jl)"
#: What may stand between a script and its step.
_BETWEEN = r"env|timeout|time|nice|nohup|xargs|flock|sudo|uv|pulse"
_OURS = ("pulse", "pulse-shell", "--pulse-role")
_LONGEST = 190


class ScriptCall(NamedTuple):
    words: list[str]
    folder: str

    @classmethod
    def parse(cls, line: str, root: str) -> "ScriptCall":
        """From what `spelled` gave. Raises ValueError."""
        words = shlex.split(line)
        folder, words = (words[1], words[3:]) if words[:3:2] == ["cd", "&&"] else (".", words)
        return cls(words, os.path.join(root, folder))

    @property
    def program(self) -> str:
        name = os.path.basename(self.words[0] if self.words else "").removesuffix(".exe")
        name = name.removeprefix("-")  # A login shell.
        return "python3" if name == "Python" else name  # As macOS shows it.

    @property
    def is_shell(self) -> bool:
        return bool(re.fullmatch(_SHELL, self.program))

    @property
    def passes_on(self) -> bool:
        """Whether it only runs what its own parent gave it, as `timeout` and `sh -c` do."""
        if self.is_shell:
            return any(re.fullmatch(r"-[a-z]*c", word) for word in self.words[1:3])
        ours = any(os.path.basename(word) in _OURS for word in self.words[1:4])
        in_python = ours and self.program.startswith("python")
        return in_python or bool(re.fullmatch(_BETWEEN, self.program))

    @property
    def file(self) -> str | None:
        folder = self.folder
        names: Sequence[str] = RUNNERS.get(self.program, ())
        if self.program == "make":
            flags = dict(pairwise(self.words))
            names = [flags["-f"]] if "-f" in flags else names
            folder = os.path.join(folder, flags.get("-C", ""))
        elif at := self._position():
            names = [self.words[at]]
        # Its own name is not resolved: `/dev/fd/3` would lead to one of our open files.
        places = (os.path.split(os.path.join(folder, name)) for name in names)
        paths = (os.path.join(os.path.realpath(place), name) for place, name in places)
        return next(filter(os.path.isfile, paths), None)

    def spelled(self, root: str) -> str | None:
        """As typed at `root`, and without its secrets. None unless the script is under `root`."""
        root, folder, script = os.path.realpath(root), os.path.realpath(self.folder), self.file
        if not (script and is_under(script, [root])) or "node_modules" in script:
            return None
        if not (is_under(folder, [root]) or self._position()):
            return None
        folder = folder if is_under(folder, [root]) else root
        return self._line(os.path.relpath(folder, root), os.path.relpath(script, folder))

    def spelled_anywhere(self) -> str | None:
        """The same with whole paths, for a script that is no part of the project."""
        return (script := self.file) and self._line(os.path.realpath(self.folder), script)

    def _line(self, folder: str, script: str) -> str | None:
        at = self._position()
        arguments = [script if n == at else word for n, word in enumerate(self.words[1:], 1)]
        line = quoting.join([self.program, *secrets.masked_words(arguments)])
        line = line if folder == "." else f"cd {quoting.quote(folder)} && {line}"
        return line if line.isprintable() and len(line) <= _LONGEST else None

    def _position(self) -> int | None:
        """Which word is the script, for a shell or an interpreter."""
        if not (self.is_shell or re.fullmatch(_INTERPRETER, self.program)):
            return None
        inline_code = r"-[a-z]*[cm]|-Command" if self.is_shell else r"-[a-zA-Z]*[cmep]|--eval.*"
        for at, (before, word) in enumerate(pairwise(self.words), 1):
            if re.fullmatch(inline_code, word):
                return None
            if not (word.startswith(("-", "+")) or (at > 1 and re.fullmatch(r"[-+]\w*o", before))):
                return at if self.is_shell or re.fullmatch(_SUFFIX, word) else None
        return None
