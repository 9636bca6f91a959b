"""The processes of one sample, with their family ties and their names."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from pulse.platform.evidence.model import ProcessSample
from pulse_io.text import one_line

PAGERS = ("less", "more", "most", "pager")
EDITORS = ("vi", "vim", "nvim", "nano", "pico", "emacs", "editor", "vim.basic", "vim.tiny")
_INTERPRETERS = ("python", "node", "perl", "ruby", "php", "bash", "dash", "zsh")


class SampleTree:
    def __init__(self, processes: Iterable[ProcessSample]) -> None:
        self.by_pid = {process.pid: process for process in processes}
        self._children: dict[int, list[ProcessSample]] = defaultdict(list)
        for process in self:
            if process.parent != process.pid:
                self._children[process.parent].append(process)

    def __iter__(self) -> Iterator[ProcessSample]:
        return iter(self.by_pid.values())

    def __len__(self) -> int:
        return len(self.by_pid)

    @property
    def roots(self) -> list[ProcessSample]:
        return [process for process in self if not next(self.ancestors(process), None)]

    @cached_property
    def orphans(self) -> set[int]:
        """Those whose starter has exited, and all below them. The oldest root is the command."""
        roots = self.roots
        oldest = max((root.age_s for root in roots), default=0)
        # Ages are not exact. Among those born together, the command has the lowest pid.
        first = min((root.pid for root in roots if root.age_s > oldest - 0.25), default=0)
        others = (root for root in roots if root.pid != first)
        return {each.pid for root in others for each in (root, *self.below(root))}

    def children(self, process: ProcessSample) -> list[ProcessSample]:
        return self._children.get(process.pid, [])

    def ancestors(self, process: ProcessSample) -> Iterator[ProcessSample]:
        """Nearest first. A reused pid can make a loop of them, which is cut."""
        seen = {process.pid}
        while (parent := self.by_pid.get(process.parent)) and parent.pid not in seen:
            seen.add(parent.pid)
            yield (process := parent)

    def below(self, top: ProcessSample) -> list[ProcessSample]:
        found = [top]
        for process in found:
            found += [child for child in self.children(process) if child.pid != top.pid]
        return found[1:]

    def starter(self, process: ProcessSample) -> ProcessSample | None:
        """The nearest ancestor that tells a person something, which `sh -c` does not."""
        telling = (p for p in self.ancestors(process) if p.argv[1:2] != ("-c",))
        return next((p for p in telling if name(p) != name(process)), None)


def program(process: ProcessSample) -> str:
    word = process.argv[0] if process.argv else ""
    if "/" in word and " " in word.partition("/")[0]:  # A title, as `npm exec tape test/*.js`.
        return word.partition(" ")[0]
    return os.path.basename(word) or process.name


def name(process: ProcessSample) -> str:
    """`less`, or `python3 migrate.py`, since an interpreter's own name says little."""
    words = [program(process)]
    if words[0] == "sh" or words[0].startswith(_INTERPRETERS):
        first, second, *_ = (*process.argv[1:3], "", "")
        if first == "-m":
            words += [first, second]
        elif "/" in first and "." not in os.path.basename(first) and first[0] != "-":
            words = [os.path.basename(first)]  # A command that happens to be a script.
        elif not first.startswith("-"):
            words.append(os.path.basename(first))
    elif words[0] == "java":
        words.append(_java_main(process.argv[1:]))
    return one_line(" ".join(words), 60)


def _java_main(words: Sequence[str]) -> str:
    valued = ("-cp", "-classpath", "--class-path", "-p", "--module-path", "--add-opens")
    pairs = pairwise(("", *words))
    mains = (word for before, word in pairs if before not in valued and not word.startswith("-"))
    return os.path.basename(next(mains, ""))


def label(process: ProcessSample) -> str:
    return f"{name(process)} (pid {process.pid})"


def command(process: ProcessSample, width: int = 300) -> str:
    return one_line(" ".join(process.argv) or process.name, width)


def brief(process: ProcessSample) -> str:
    """`git log`: the name, and as many arguments as read well in a sentence."""
    whole = one_line(" ".join([program(process), *process.argv[1:]]))
    if len(whole) <= 40:
        return whole
    verb = "".join(process.argv[1:2])
    return f"{program(process)} {verb}" if verb.isalpha() and len(verb) < 20 else name(process)
