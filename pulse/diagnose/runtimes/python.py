"""Python. Its stack comes through py-spy, which the `stacks` extra installs."""

import json
import os
import re
import shutil
import sys
from typing import Any

from pulse.diagnose.runtimes import pytest
from pulse.diagnose.runtimes.model import Runtime
from pulse.diagnose.tools import output_of
from pulse.diagnose.tree import program
from pulse_io.text import one_line

_MOST_THREADS, _MOST_FRAMES = 4, 12
_STANDARD_LIBRARY = r"^<frozen |/(lib(64)?/python3[^/]*|Lib)/(?!(site|dist)-packages/)"
_TEST_RUNNER = r"/(_pytest|pluggy)/"


def py_spy() -> str | None:
    # Beside our interpreter first: pipx and uv put only pulse's own command on PATH.
    folders = [os.path.dirname(sys.executable), *os.get_exec_path()]
    return shutil.which("py-spy", path=os.pathsep.join(filter(os.path.isabs, folders)))


def _stack(pid: int, within: float) -> list[str] | None:
    """Empty if py-spy is refused or is too slow."""
    if not (tool := py_spy()):
        return None
    # Without --nonblocking it would stop the process while it reads.
    words = [tool, "dump", "--nonblocking", "--json", "--pid", str(pid)]
    try:
        return stack_lines(json.loads(output_of(words, within))) if within > 0 else []
    except (ValueError, LookupError, TypeError):
        return []


def stack_lines(threads: list[dict[str, Any]]) -> list[str]:
    """The main thread first, and in each the innermost call first."""
    threads = [thread for thread in threads if thread["frames"]]
    threads.sort(key=lambda thread: (thread["thread_name"] != "MainThread", not thread["active"]))
    lines: list[str] = []
    for thread in threads[:_MOST_THREADS]:
        if lines:
            lines.append(f"thread {thread['thread_name'] or thread['thread_id']}:")
        for frame in _telling(thread["frames"])[:_MOST_FRAMES]:
            path = frame["short_filename"] or frame["filename"]
            lines.append(f"{frame['name']} ({path}:{frame['line']})")
    return [one_line(line, 120) for line in lines]


def _telling(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """From the program's call into the standard library, out to the test runner if there is one."""
    paths = [frame["filename"].replace("\\", "/") for frame in frames]
    own = next((n for n, path in enumerate(paths) if not re.search(_STANDARD_LIBRARY, path)), 0)
    runner = (n for n, path in enumerate(paths) if n > own and re.search(_TEST_RUNNER, path))
    return frames[max(own - 1, 0) : next(runner, None)]


RUNTIME = Runtime(
    matches=lambda process: program(process).lower().startswith(("python", "pypy", "pytest")),
    test=lambda process, tree, context: pytest.current_test(process.pid),
    stack=_stack,
    # pytest tears its fixtures down and writes its report on INT, and on TERM does neither.
    stop_signal=lambda argv: "INT" if pytest.is_pytest(argv) else None,
)
