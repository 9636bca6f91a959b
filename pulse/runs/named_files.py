"""The files and variables that a command names, as arguments or inside a line of shell or code."""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

#: Programs that find their script by themselves, each with the files that it looks for.
RUNNERS = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "npm": ("package.json",),
}
_PLAIN = r"""[^\s'"`;|&()<>=,:@]+"""
_QUOTED = r"""'[^']*'|"[^"]*\""""
_WORD = f"{_QUOTED}|{_PLAIN}"
#: What a line of shell writes to, with a group for each way: appending, and replacing.
_REDIRECTED = rf"(?:>>|\btee -a ) *({_WORD})|(?:>\|?|\btee ) *({_WORD})"
#: What a tool adds to a name, as in `node build` and `pdflatex paper`.
_IMPLIED_SUFFIXES = (".js", ".ts", ".tex", ".class")
_VARIABLE = r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}"
_MODULE = r"(?:(?<!\S)-m|\bimport|\bfrom(?= \S+ import)) +(\w[\w.]*)"
_LONGEST_WORD, _LONGEST_GLOB, _MOST_PLACES, _MOST_CHOICES = 1 << 16, 500, 10, 200


def named_paths(command: Sequence[str], cwd: str) -> list[str]:
    """The files and folders that exist, each from `cwd` or absolute."""
    lines = _lines(command, cwd)
    words = dict.fromkeys([*_program(command[0], cwd), *_candidates(lines), *_modules(lines)])
    runners = (os.path.basename(word) for word in (command[0], *words))
    scripts = [name for runner in runners for name in RUNNERS.get(runner, ())]
    bare = (word for word in words if re.fullmatch(r"[\w./-]*\w", word))
    scripts += [word + suffix for word in bare for suffix in _IMPLIED_SUFFIXES]
    return _found([*words, *scripts], [command[0], *lines], cwd)


def redirected_paths(command: Sequence[str], cwd: str) -> tuple[list[str], list[str]]:
    """The files that its lines of shell append to, and those that they replace."""
    lines = _lines(command, cwd)
    targets = [found for line in lines for found in re.findall(_REDIRECTED, line)]
    appended = [word.strip("'\"") for word, _ in targets if word]
    replaced = [word.strip("'\"") for _, word in targets if word]
    return _found(appended, lines, cwd), _found(replaced, lines, cwd)


def says_it_writes(command: Sequence[str], path: str) -> bool:
    """As `cc -o app`, `--output-dir runs`, `sed -i ... notes` and `rsync ... backup/` do."""
    name = rf"(\S*/)?{re.escape(os.path.basename(path))}/?"
    flag = r"-[oB] |--(out(put)?(.?(dir|file|path))?|dest|(save|log).?dir)[ =]"
    option = rf"{flag}|sed -i[^;&|]{{0,500}} |zip (-\S+ ){{0,9}}"
    last_word = rf"(cp|mv|scp|rsync|install) [^;&|]{{0,500}} {name} *($|[;&|])"
    writes = rf"(?<!\S)(({option}){name}(?![^\s;])|{last_word})"
    return bool(re.search(writes, " ".join(command)[:_LONGEST_WORD]))


def named_variables(command: Sequence[str]) -> list[str]:
    found = (re.findall(_VARIABLE, word) for word in command if "$" in word)
    return [plain or braced for each in found for plain, braced, _ in each]


def matching(pattern: str, cwd: str, *, recursive: bool = True) -> list[str]:
    """What a glob finds. As in a shell, `{a,b}` is either."""
    patterns = [pattern]
    for each in patterns:
        if len(patterns) < _MOST_CHOICES and (braces := re.search(r"\{([^{},]*,[^{}]*)\}", each)):
            patterns += [each.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
    return [
        name for each in patterns for name in glob.glob(each, root_dir=cwd, recursive=recursive)
    ]


def _lines(command: Sequence[str], cwd: str) -> list[str]:
    """Its arguments, with their variables filled in."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return cwd if name == "PWD" else os.environ.get(name) or found[3] or found[0]

    return [re.sub(_VARIABLE, value, word) for word in command[1:] if len(word) <= _LONGEST_WORD]


def _found(words: list[str], lines: list[str], cwd: str) -> list[str]:
    """What the words name, from `cwd` or from any folder that the lines enter."""
    entered = re.findall(
        rf"(?:\bcd +|(?<!\S)(?:-C +|--(?:directory|cwd|chdir)[= ]))({_WORD})", " ".join(lines)
    )
    places = ["", *(to.strip("'\"") for to in entered[:_MOST_PLACES])]
    paths = (os.path.join(place, word) for place in places for word in words if word not in places)
    return [name for path in paths for name in _existing(path, cwd)]


def _program(program: str, cwd: str) -> list[str]:
    """From PATH, only a script of the project's own counts, and no installed tool."""
    if os.path.dirname(program):
        return [program]
    folders = (os.path.normpath(os.path.join(cwd, each)) for each in os.get_exec_path())
    near = (each.removeprefix(cwd + os.sep) for each in folders if each.startswith(cwd + os.sep))
    own = (each for each in near if not re.search(r"^\.|env|conda|node_modules", each))
    return [os.path.join(each, program) for each in own]


def _candidates(lines: list[str]) -> Iterator[str]:
    for line in lines:
        read = re.sub(_REDIRECTED, " ", line)
        yield from (line, read.partition("=")[2])
        yield from (quoted[1:-1] for quoted in re.findall(_QUOTED, read))
        for word in re.findall(_PLAIN, read):
            # Also as in `-fprog.awk` and `sqlite:///app.db`.
            yield from (word, re.sub(r"^(-\w(?=.*[./])|///)", "", word))
        if "\\" in read or "{" in read:
            with suppress(ValueError):
                yield from (word.rstrip(";") for word in shlex.split(read))


def _modules(lines: list[str]) -> Iterator[str]:
    for module in re.findall(_MODULE, " ".join(lines)):
        for stem in (path := module.replace(".", os.sep), os.path.join("src", path)):
            yield from (f"{stem}.py", stem, os.path.join(stem, "__main__.py"))


def _existing(path: str, cwd: str) -> list[str]:
    if path.startswith(("/dev/", "/proc/")):  # Such as /dev/stdout, which is a new file each time.
        return []
    whole = os.path.join(cwd, path := os.path.expanduser(path))
    if os.path.isfile(whole) or os.path.isdir(whole):
        return [path]
    may_be_glob = len(path) <= _LONGEST_GLOB and " " not in path and re.search(r"[*?[{]", path)
    # Not a bare `*` or `[a-z]*`, which is as often a product or a regex as it is every file.
    if not (may_be_glob and re.search(r"\w(?![^[]*\])", path)):
        return []
    found = matching(path, cwd, recursive=path[0].isalnum())
    return [name for name in found if os.path.isfile(os.path.join(cwd, name))]
