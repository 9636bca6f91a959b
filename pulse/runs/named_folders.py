"""The folders that a step's command names: which may be inputs, and what they hold."""

import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from pulse.platform import user_folders
from pulse.runs import step_store
from pulse.runs.step_store import FileVersion, is_cache, is_under

#: To read a folder that is larger would hold up the job.
_MOST_FILES, _MOST_BYTES = 10_000, 1 << 30
_MOST_LISTED = 100_000
#: Outside a project these hold tools and caches, which are no step's inputs.
_NOT_DATA = (
    r"^/(usr|etc|bin|lib\w*|opt|proc|dev|sys|run|nix|var(/lib|/log|/cache|$))(/|$)|[/\\]\.\w"
)


def may_be_input(root: str, folder: str) -> bool:
    if is_under(folder, ["."]) and folder != os.pardir:
        return True
    path = os.path.abspath(os.path.join(root, folder))
    everyones = (root, os.path.expanduser("~"), *user_folders())
    holds_more = path == os.path.dirname(path) or any(is_under(n, [path]) for n in everyones)
    return not (holds_more or re.search(_NOT_DATA, path))


def files_in(root: str, folder: str) -> list[str] | None:
    """None if it is too large."""
    found, size = [], 0
    for name in step_store.files(root, folder, is_cache):
        if os.path.isfile(path := os.path.join(root, name)):
            found.append(name)
            with suppress(OSError):
                size += os.path.getsize(path)
        if len(found) > _MOST_FILES or size > _MOST_BYTES:
            return None
    return found


def listing(root: str, folder: str, leave_out: Callable[[str], bool]) -> FileVersion:
    """What stands for the content of a large folder: its files' names, sizes and times."""
    checksum = 0
    for name in islice(step_store.files(root, folder, leave_out), _MOST_LISTED):
        with suppress(OSError):
            info = os.stat(os.path.join(root, name))
            line = f"{name}\0{info.st_size}\0{info.st_mtime_ns}\n"
            checksum = zlib.crc32(os.fsencode(line), checksum)
    return FileVersion(f"listing {checksum:08x}")
