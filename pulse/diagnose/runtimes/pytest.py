"""pytest: know it by its command line, and name its test."""

import os
from collections.abc import Sequence

from pulse.platform.evidence import reader

#: pytest keeps `node id (setup|call|teardown)` here, and a test's children inherit it.
_VARIABLE = "PYTEST_CURRENT_TEST"
_PYTEST = ("pytest", "py.test")
_LAUNCHERS = ("python", "pypy", "coverage")
_PYTHON_OPTIONS_WITH_VALUE = ("-W", "-X", "--check-hash-based-pycs")


def current_test(pid: int) -> str | None:
    value = reader.live_variable(pid, _VARIABLE)
    # The test that is running pulse is not one of its run's.
    return value.removesuffix(" (call)") if value and value != os.environ.get(_VARIABLE) else None


def is_pytest(argv: Sequence[str]) -> bool:
    """Whether this is pytest itself, and not a `uv run` or a `sh -c` that started it."""
    program = _program(argv[0]) if argv else ""
    if not program.startswith(_LAUNCHERS):
        return program in _PYTEST
    words = list(argv[1:])
    while words:
        word = words.pop(0)
        if word in _PYTHON_OPTIONS_WITH_VALUE and program != "coverage":
            del words[:1]
        elif word.startswith("-m") and len(word) > 2:
            words.insert(0, word[2:])
        elif word == "-c":
            return False
        elif not word.startswith("-"):
            if program != "coverage" and _program(word) != "coverage":
                return _program(word) in _PYTEST
            # coverage's own options take values, so look for the first thing that it could run.
            runs = (w for w in words if w.endswith(".py") or _program(w) in _PYTEST)
            return _program(next(runs, "")) in _PYTEST
    return False


def _program(word: str) -> str:
    name = os.path.basename(word.replace("\\", "/")).lower().removesuffix(".exe")
    return name.removesuffix("-3")  # Debian's pytest-3.
