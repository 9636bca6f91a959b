"""The lines of shell that `make TARGET` or `npm run SCRIPT` stands for, at a glance."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from pulse_io.files import read_text

_LARGEST = 1 << 17


def _of_make(arguments: list[str], cwd: str) -> str:
    targets = [word for word in arguments if re.fullmatch(r"\w[\w.-]*", word)]
    if len(targets) != 1 or any(re.match(r"-[Cf]|--(dir|file)", word) for word in arguments):
        return ""
    rule = rf"(?m)^{re.escape(targets[0])} *:(?!=)(.*)\n((?:\t.*\n?)+)"
    if not (found := re.search(rule, _text(cwd, "Makefile"))):
        return ""
    recipe = re.sub(r"(?m)^\t[@+-]*", "", found[2])
    # What it depends on is other work, whatever that is. And `$(OUT)` runs no command here.
    return "prerequisites\n" * bool(found[1].strip()) + re.sub(r"\$\((\w+)\)|\$\$", r"$\1", recipe)


def _of_npm(arguments: list[str], cwd: str) -> str:
    names = [word for word in arguments if word != "run" and not word.startswith("-")]
    script = names and rf'"{re.escape(names[0])}"\s*:\s*"((?:\\.|[^"\\])*)"'
    found = script and re.search(script, _text(cwd, "package.json"))
    return found[1].replace('\\"', '"') if found else ""


def _text(folder: str, name: str) -> str:
    with suppress(OSError):
        return read_text(os.path.join(folder, name), limit=_LARGEST)
    return ""


RECIPES: dict[str, Callable[[list[str], str], str]] = {
    "make": _of_make,
    **dict.fromkeys(("npm", "pnpm", "yarn"), _of_npm),
}
