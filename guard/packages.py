"""Look up what a package.json script really runs."""

import json
import os

from guard.arguments import Arguments
from guard.syntax.script import change_folder
from pulse_io.files import read_text

_LIMIT = 1 << 20
_ELSEWHERE = ("--workspace", "--workspaces", "-w", "-ws", "--filter", "-F", "--recursive", "-r")


class Packages:
    """Remembers what it has read, so make one for each check."""

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, str]] = {}

    def scripts(self, folder: str) -> dict[str, str]:
        """The scripts of the nearest package.json, as npm finds it. Empty if it cannot be read."""
        if folder not in self._by_folder:
            self._by_folder[folder] = _nearest(folder) if os.path.isdir(folder) else {}
        return self._by_folder[folder]


def folder_of(runner: Arguments, folder: str | None) -> str | None:
    """Where a package manager looks for its package. None if that is more than we can tell."""
    if any(name in runner.options for name in _ELSEWHERE) or runner.operand(0) == "workspace":
        return None
    target = runner.value("--prefix", "--cwd", "--dir", "-C")
    return folder if target is None else change_folder(folder, target)


def _nearest(folder: str) -> dict[str, str]:
    folder = os.path.abspath(folder)
    while not os.path.lexists(path := os.path.join(folder, "package.json")):
        folder, child = os.path.split(folder)
        if not child:
            return {}
    try:
        scripts = json.loads(read_text(path, limit=_LIMIT))["scripts"]
        return {name: text for name, text in scripts.items() if isinstance(text, str)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}  # The package manager will say what is wrong with it, and return.
