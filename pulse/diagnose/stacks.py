"""A Python process's stack, through py-spy, which the `stacks` extra installs."""

import json
import os
import shutil
import subprocess
import sys
from typing import Any

from pulse_io.text import one_line

_MOST_THREADS, _MOST_FRAMES = 4, 12
#: Below these come forty frames of the test runner, which say nothing about the test.
_RUNNER_FOLDERS = ("/_pytest/", "/pluggy/")


def py_spy() -> str | None:
    # Beside our interpreter first: pipx and uv put only pulse's own command on PATH.
    folders = [os.path.dirname(sys.executable), *os.get_exec_path()]
    return shutil.which("py-spy", path=os.pathsep.join(filter(os.path.isabs, folders)))


def python_stack(program: str, pid: int, within: float) -> list[str]:
    """Empty if py-spy is refused or is too slow."""
    # Without --nonblocking it would stop the process while it reads.
    words = [program, "dump", "--nonblocking", "--json", "--pid", str(pid)]
    try:
        # The supervisor may collect this child first, so its exit status means nothing.
        dump = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=within)
        return stack_lines(json.loads(dump.stdout))
    except (OSError, subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        return []


def stack_lines(threads: list[dict[str, Any]]) -> list[str]:
    """The main thread first, and in each the innermost call first."""
    threads = [thread for thread in threads if thread["frames"]]
    threads.sort(key=lambda thread: (thread["thread_name"] != "MainThread", not thread["active"]))
    lines = []
    for thread in threads[:_MOST_THREADS]:
        if len(threads) > 1:
            lines.append(f"thread {thread['thread_name'] or thread['thread_id']}:")
        frames = [frame for frame in thread["frames"] if not _is_runner(frame["filename"])]
        for frame in (frames or thread["frames"])[:_MOST_FRAMES]:
            path = frame["short_filename"] or frame["filename"]
            lines.append(f"{frame['name']} ({path}:{frame['line']})")
    return [one_line(line, 120) for line in lines]


def _is_runner(path: str) -> bool:
    return any(folder in path.replace("\\", "/") for folder in _RUNNER_FOLDERS)
