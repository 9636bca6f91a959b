"""The files that a command names, as arguments or inside a line of shell or code."""

import glob
import os
import re
from collections.abc import Iterator, Sequence

_PLAIN = r"""[^\s'"`;|&()<>=,:@]+"""
_WORD = rf"""'[^']*'|"[^"]*"|{_PLAIN}"""
#: What a line of shell only writes to.
_WRITTEN = rf"(?:>\|?|\btee(?: -a)? ) *(?:{_WORD})"
_LONGEST_WORD = 1 << 16


def named_files(command: Sequence[str], cwd: str) -> list[str]:
    """Those that exist, each from `cwd` or absolute."""
    words = dict.fromkeys(_candidates(command))
    lines = (word for word in command if "cd " in word)
    folders = [
        "",
        *(to.strip("'\"") for line in lines for to in re.findall(rf"\bcd +({_WORD})", line)),
    ]
    paths = (os.path.join(folder, word) for folder in folders[:10] for word in words)
    return [name for path in paths for name in _files(path, cwd)]


def _candidates(command: Sequence[str]) -> Iterator[str]:
    if os.path.dirname(command[0]):  # Otherwise it is found on PATH, and not here.
        yield command[0]
    for word in (word for word in command[1:] if len(word) <= _LONGEST_WORD):
        read = re.sub(_WRITTEN, " ", word)
        yield from (word, read.partition("=")[2], *re.findall(_PLAIN, read))
        yield from (quoted[1:-1] for quoted in re.findall(r"""'[^']*'|"[^"]*\"""", read))
    for module in re.findall(r"(?<!\S)-m +([\w.]+)", " ".join(command)):
        stem = module.replace(".", os.sep)
        yield from (f"{stem}.py", os.path.join(stem, "__main__.py"))


def _files(path: str, cwd: str) -> list[str]:
    if path.startswith(("/dev/", "/proc/")):  # Such as /dev/stdout, which is a new file each time.
        return []
    path = os.path.expanduser(path)
    # Not a bare `*`, which is as often a product or a SELECT as it is every file.
    is_glob = "*" in path and re.search(r"\w/\*|\*\.\w", path) and " " not in path
    found = glob.glob(path, root_dir=cwd) if is_glob else [path]
    return [name for name in found if os.path.isfile(os.path.join(cwd, name))]
