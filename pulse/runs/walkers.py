"""Commands that go through whole folders, and so would come upon their own run's files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pulse.runs.recipes import RECIPES
from pulse_io.files import read_text
from pulse_io.hints import NamedTuple

_RECURSIVE, _FOLLOWS = r" -[a-zA-Z]*[rR]| --(dereference-)?recursive", r" -[a-zA-Z]*L| --follow"
#: For each program: the arguments with which it walks, and with which it also follows links.
#: None is for one that reads no file.
WALKERS = {
    "tar": (r"^ [a-zA-Z]*c| -[a-zA-Z]*c| --create", r"^ [a-zA-Z]*h| -[a-zA-Z]*h| --dereference"),
    "zip": (_RECURSIVE, ""),
    "cp": (rf"{_RECURSIVE}| -[a-zA-Z]*a| --archive", rf"{_FOLLOWS}| --dereference"),
    "scp": (_RECURSIVE, ""),
    "rsync": ("", rf"{_FOLLOWS}| --copy-(unsafe-)?links"),
    "diff": (_RECURSIVE, ""),
    **dict.fromkeys(("grep", "egrep"), (_RECURSIVE, r" -[a-zA-Z]*R| --dereference-recursive")),
    "rg": ("", _FOLLOWS),
    **dict.fromkeys(("find", "fd", "ls", "tree", "du"), ("", None)),
    "build": ("", None),
    **dict.fromkeys(("uv", "hatch"), (r"^ build", None)),
    "cargo": (r"^ (package|publish)", None),
    "git": (r"^ (clean|ls-files|status)", None),
}
SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;|&()`'"\\])+"""
_TOKEN = rf"#[^\n]*|\d*[<>]+&?\s*{_WORD}|{_WORD}|\|\||[;|&()`\n]"
#: What may stand before a program's name.
_WRAPPER = r"(.*/)?(env|sudo|nice|ionice|nohup|setsid|stdbuf|time|timeout|python[\d.]*)"
_PREFIX = rf"{_WRAPPER}|exec|command|if|then|else|do|[!{{]|\w+=.*|[-\d].*"
#: What a script may do beside its walk, and still count as one: nothing that anyone would follow.
_TRIVIAL = (
    r"|cd|dirname|set|export|echo|printf|test|[][]+|exit|true|fi|\}"
    r"|mkdir|rm|mv|cp|cat|cmp|diff|grep|sort|wc|tar|gzip|unzip|sha\d*sum"
)
_LONGEST_SCRIPT = 1 << 15


class Walk(NamedTuple):
    """The folders that a command goes through."""

    #: Empty for a script that also does other work. Hiding its log would cost more than a name.
    listed: list[str]
    #: Those whose files it reads, and those in which it also follows links.
    read: list[str]
    followed: list[str]


def walk_of(command: Sequence[str], cwd: str) -> Walk:
    words = _without_prefix(command)
    script = "" if is_walker(command) else _script(words, cwd)
    calls = _calls(script) if script else [(words, False)]
    walk, does_more = Walk([], [], []), False
    for call, piped in calls:
        if (folders := _folders(call, cwd, piped)) is None:
            does_more |= not (piped or re.fullmatch(_TRIVIAL, _program(call)))
            continue
        walk.listed.extend(folders)
        if (follows := WALKERS[_program(call)][1]) is not None:
            walk.read.extend(folders)
            walk.followed.extend(folders if _has(call, follows) else ())
    return walk._replace(listed=[]) if does_more else walk


def is_walker(command: Sequence[str]) -> bool:
    """Whether it is one of those programs itself, and no script."""
    return _program(_without_prefix(command)) in WALKERS


def _folders(call: list[str], cwd: str, piped: bool) -> list[str] | None:
    """None unless it is a walk."""
    program = _program(call)
    if program not in WALKERS or not _has(call, WALKERS[program][0]):
        return None
    names = [word for word in call[1:] if not word.startswith("-")]
    copies, searches = program in ("cp", "scp", "rsync"), program in ("grep", "egrep", "rg", "fd")
    paths = [_path(name, cwd) for name in (names[:-1] if copies else names[searches:])]
    if program in ("build", "uv", "hatch", "cargo"):
        return [cwd]
    if not (copies or program in ("tar", "zip") or any(map(os.path.exists, paths))):
        return [] if piped and program == "rg" else [cwd]
    return list(filter(os.path.isdir, paths))


def _has(call: list[str], option: str) -> bool:
    """Whether its arguments, each after a space, have this option."""
    arguments = "".join(f" {word}" for word in call[1:])
    return bool(re.search(option, arguments))


def _path(name: str, cwd: str) -> str:
    name = re.sub(r"^\$(\{PWD\}|PWD)|(?<![^/])\*$", ".", name).replace("\0", "")
    return os.path.normpath(os.path.join(cwd, os.path.expanduser(os.path.expandvars(name))))


def _script(words: list[str], cwd: str) -> str:
    """The shell code that the command runs, if it has a walker's name in it."""
    text, in_shell = "", _program(words) in SHELLS
    operands = [word for word in words[in_shell:] if not re.match(r"[-+]|pipefail$", word)]
    if _program(words) in RECIPES:
        text = RECIPES[_program(words)](words[1:], cwd)
    elif operands and in_shell and _has(words, r"^( -\w+| pipefail)*? -[a-z]*c"):
        text = operands[0]
    elif operands and (in_shell or os.sep in operands[0]):
        # To open a pipe, or `/dev/stdin`, would be noticed.
        if os.path.isfile(path := os.path.join(cwd, operands[0])) and not path.startswith("/dev/"):
            with suppress(OSError):
                text = read_text(path, limit=_LONGEST_SCRIPT)
        text = text if in_shell or re.match(r"#!.*sh\b", text) else ""
    return text if WALKERS.keys() & re.findall(r"\w+", text) else ""


def _calls(script: str) -> Iterator[tuple[list[str], bool]]:
    """Each simple command, and whether a pipe feeds it. The guard's parser loads too slowly."""
    words: list[str] = []
    piped = False
    script = script.replace("\\\n", " ").replace("$(pwd)", ".")
    for token in re.findall(_TOKEN, re.sub(r'"\$(\([^()]*\))"', r"\1", script) + "\n"):
        if token in ("||", *";|&()`\n"):
            yield _without_prefix(words), piped
            words, piped = [], token == "|"
        elif not re.match(r"#|\d*[<>]", token):
            words.append(re.sub(r"""['"]""", "", token))


def _without_prefix(words: Sequence[str]) -> list[str]:
    own = (at for at, word in enumerate(words) if not re.fullmatch(_PREFIX, word))
    return list(words[next(own, len(words)) :])


def _program(words: list[str]) -> str:
    first = words[0] if words else ""
    # Only `python -m build` is known. Any project may have a `./build`.
    return first if first.endswith("/build") else os.path.basename(first)
