"""Where a new folder called `work` would change what a project's own commands do."""

import os
import re

from pulse_io.files import read_text

_LIMIT = 1 << 20


def name_is_taken(root: str) -> bool:
    return _setuptools_would_package_it(root) or _is_a_make_target(root)


def _setuptools_would_package_it(root: str) -> bool:
    """With no packages listed and no `src`, setuptools takes every folder for a package."""
    project, setup = _text(root, "pyproject.toml"), _text(root, "setup.cfg", "setup.py")
    backend = re.search(r"""(?m)^build-backend\s*=\s*["'](\w+)""", project)
    builds = setup or re.search(r"(?m)^\[project\]", project)
    if not builds or (backend and backend[1] != "setuptools"):
        return False
    listed = re.search(
        r"(?m)\b(packages|py[-_]modules|package[-_]dir)\s*=|^\[tool\.setuptools\.package(s|-dir)",
        project + setup,
    )
    return not listed and not os.path.isdir(os.path.join(root, "src"))


def _is_a_make_target(root: str) -> bool:
    rules = _text(root, "GNUmakefile", "Makefile", "makefile")
    return bool(re.search(r"(?m)^(?:[\w./-]+ +)*work(?: +[\w./-]+)* *:(?!=)", rules))


def _text(root: str, *names: str) -> str:
    found = []
    for name in names:
        try:
            found.append(read_text(os.path.join(root, name), limit=_LIMIT))
        except OSError:
            continue
    return "\n".join(found)
