"""The user's own code: which files are theirs, and what stands on a line of one."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from pulse.diagnose.answers import Frame
from pulse_io.files import read_text

_DEPENDENCY = (
    r"/(site-packages|dist-packages|node_modules|vendor|pkg/mod|\.?cargo/(registry|git)|\.yarn)/"
)
_INSTALLED = (
    rf"{_DEPENDENCY}|/\.rustup/|/lib(64)?/(python|pypy)\d[^/]*/|(?i:/python[^/]*/Lib/)|/\.?venv/(bin|Scripts)/"
    r"|^/(usr/(local/)?(s?bin|lib\w*|share|include|go)|s?bin|lib\w*|nix/store|opt/homebrew)/"
)
_TEST_RUNNER = (
    r"/(site-packages|dist-packages|node_modules)/"
    r"(_?pytest|pluggy|xdist|execnet|@?jest[\w-]*|mocha|@?vitest)/|^node:internal/test_runner/"
)
_NOT_SEARCHED = ("node_modules", "venv", "vendor", "__pycache__")
_OUTPUT = ("target", "build", "work")
_MOST_FOLDERS, _MOST_FILES, _LARGEST = 3000, 300, 1 << 20
_MOST_GUESSES = 3
_IMPORTING = {"import", "from", "as", "require", "const", "let", "var", "static"}
_COMMENT = r"\s*(#|//|/?\*\s)"


def is_own(path: str) -> bool:
    """Whether this is there to be edited, and is no part of a runtime or a dependency."""
    installed = re.search(_INSTALLED, path.replace("\\", "/"))
    return not installed and os.path.isfile(path) and not _is_launcher(path)


def _is_launcher(path: str) -> bool:
    """Whether pip wrote it, as `bin/pytest`. Its first two lines then name the Python beside it."""
    folder = os.path.dirname(path)
    return folder.endswith("/bin") and f"{folder}/python" in "".join(lines_of(path)[:2])


def is_dependency(path: str) -> bool:
    return bool(re.search(_DEPENDENCY, path.replace("\\", "/")))


def is_runner(path: str) -> bool:
    return bool(re.search(_TEST_RUNNER, path.replace("\\", "/")))


def is_library(path: str) -> bool:
    return is_dependency(path) and not is_runner(path)


def frame(file: str, line: int, function: str = "", folder: str = "") -> Frame:
    """`folder` is what a relative `file` is relative to."""
    path = os.path.normpath(os.path.join(folder, file))
    return Frame(path if os.path.isfile(path) else file, line, function, line > 0 and is_own(path))


def lines_of(path: str) -> list[str]:
    try:
        return read_text(os.path.realpath(path), limit=_LARGEST).split("\n")
    except (OSError, ValueError):
        return []


def text_at(place: Frame) -> str:
    return "".join(lines_of(place.file)[place.line - 1 : place.line]).strip()


def code_in(files: Iterable[str], having: str = "") -> Iterator[tuple[Frame, str]]:
    """Each line that has this pattern, and is not a comment."""
    search = re.compile(having).search
    for path in islice(files, _MOST_FILES):
        for number, text in enumerate(lines_of(path), 1):
            if search(text[:500]) and not re.match(_COMMENT, text):
                yield Frame(path, number, own=True), text[:500]


def lines_with(files: Sequence[str], *patterns: str) -> tuple[Frame, ...]:
    """The lines that have the first of these patterns that occurs, unless they are many."""
    found = ([place for place, _ in islice(code_in(files, p), _MOST_GUESSES + 1)] for p in patterns)
    return guesses(next(filter(None, found), []))


def uses_of(files: Sequence[str], importing: str) -> tuple[Frame, ...]:
    """Of a dependency: the calls of what these lines import or, if those are many, the lines."""
    imports = list(code_in(files, importing))
    unquoted = " ".join(re.sub(r"['\"].*", "", text) for _, text in imports)
    names = set(re.findall(r"\w+", unquoted)) - _IMPORTING
    calling = rf"^(?!.*{importing}).*(?<![\w.])(?=\w)({'|'.join(names)})(\.\w+)*\("
    places = [place for place, _ in imports]
    return lines_with(list(dict.fromkeys(p.file for p in places)), calling) or guesses(places)


def lines_in_block(start: Frame, pattern: str) -> list[Frame]:
    """Those that have this pattern, from a line that opens a brace to the one that closes it."""
    found, depth = [], 0
    for number, text in enumerate(lines_of(start.file)[start.line - 1 :], start.line):
        if not re.match(_COMMENT, text):
            found += [start._replace(line=number)] if re.search(pattern, text[:500]) else []
            depth += sum(map(text.count, "({")) - sum(map(text.count, ")}"))
        if depth <= 0:
            break
    return found


def guesses(found: Sequence[Frame]) -> tuple[Frame, ...]:
    marked = tuple(place._replace(guessed=len(found) > 1) for place in found)
    return marked if len(found) <= _MOST_GUESSES else ()


def lines_that_run(code: Iterable[tuple[Frame, str]], argv: Sequence[str]) -> tuple[Frame, ...]:
    """Those that share the most words with this command, unless they are many."""
    first, *others = " ".join(argv[:30]).split() or [""]  # npm and others make it all one word.
    program = _words(os.path.basename(first))[:1]
    wanted = {*program, *_words(" ".join(others))}
    scores: dict[Frame, int] = {}
    for place, text in code:
        shared = wanted.intersection(_words(text))
        # A program may be named through a variable, as in `$(CC) -c main.c`.
        score = len(shared) + 2 * bool(shared.intersection(program))
        telling = score > 1 or any(len(word) > 5 for word in shared)
        if telling and (program == ["echo"] or not re.fullmatch(r"\s*@?echo [^|;&`(]*", text)):
            scores[place] = score
    best = max(scores.values(), default=0)
    return guesses([place for place, score in scores.items() if score == best])


def _words(text: str) -> list[str]:
    return re.findall(r"\w[\w.+-]*", text)


class SourceIndex:
    """The files under a folder, for runtimes that give a file's name but not its path."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for folder, below, names in islice(os.walk(self._folder), _MOST_FOLDERS):
            # Among the sources, `build` or `target` is only the name of a package.
            in_sources = "src" in folder.removeprefix(self._folder).split(os.sep)
            skipped = _NOT_SEARCHED if in_sources else (*_NOT_SEARCHED, *_OUTPUT)
            below[:] = sorted(n for n in below if n not in skipped and n[0] != ".")
            for name in names:
                files.setdefault(name, []).append(os.path.join(folder, name))
        return files

    def named(self, name: str) -> list[str]:
        return self._files.get(name, [])

    def ending_in(self, *suffixes: str) -> list[str]:
        return [p for name, paths in self._files.items() if name.endswith(suffixes) for p in paths]
