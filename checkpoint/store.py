"""STATE.md on disk. Readers take no lock: every write replaces the file in one step."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from checkpoint.state import State
from pulse_io.files import StrPath, read_bytes, refuse_link, remove_drafts, replace_file

VERSION = 1
SIZE_LIMIT = 16 * 1024 * 1024

_BLANK = f"""\
<!-- checkpoint version {VERSION}. Edit freely: your text and extra sections are kept. -->

## Goal

## Done

## Next

## Blockers

## Key paths
""".encode()


def read(path: StrPath) -> State | None:
    """The checkpoint, or None if there is no such file.

    Raises OSError if it is unreadable, too large, damaged, or of a newer version.
    """
    try:
        state = State(read_bytes(path, limit=SIZE_LIMIT))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError as error:
        reason = f"is damaged ({error.encoding}: {error.reason}); save it again as UTF-8"
        raise OSError(errno.EILSEQ, reason, os.fspath(path)) from None
    stamp = re.search(r"(?m)^<!-- checkpoint version (\d{1,9})", "\n".join(state.lines[:50]))
    if stamp and int(stamp[1]) > VERSION:
        reason = f"is checkpoint version {stamp[1]}, and this is version {VERSION}; upgrade pulse"
        raise OSError(errno.EINVAL, reason, os.fspath(path))
    return state


@contextmanager
def edit(path: StrPath, *, lock: StrPath, timeout: float = 30.0) -> Iterator[State]:
    """Read, change and write a checkpoint while holding `lock`, creating it if there is none.

    Nothing is written if the block raises or changes nothing. Raises OSError as `read` does, if
    the file cannot be written, and if the lock is not free within `timeout` seconds.
    """
    with _locked(lock, timeout):
        refuse_link(path)
        state = read(path) or State(_BLANK)
        before = state.to_bytes()
        yield state
        if (after := state.to_bytes()) != before:
            _write(os.fspath(path), after)


@contextmanager
def _locked(path: StrPath, timeout: float) -> Iterator[None]:
    import filelock

    refuse_link(path)
    try:
        held = filelock.FileLock(path).acquire(timeout, poll_interval=0.01)
    except filelock.Timeout:
        reason = f"another update has held this lock for {round(timeout, 1):g}s; try again"
        raise OSError(errno.EBUSY, reason, os.fspath(path)) from None
    with held:
        yield


def _left_by_root(path: str) -> bool:
    """One that nobody made read-only: a run under sudo merely wrote it last."""
    info = os.stat(path)
    return info.st_uid == 0 and bool(info.st_mode & 0o200)


def _write(path: str, data: bytes) -> None:
    if len(data) > SIZE_LIMIT:
        raise OSError(errno.EFBIG, f"would grow past the limit of {SIZE_LIMIT:,} bytes", path)
    # Replacing a file asks only its folder for permission.
    if os.path.exists(path) and not os.access(path, os.W_OK) and not _left_by_root(path):
        raise OSError(errno.EACCES, "is read-only", path)
    replace_file(path, data, mode=0o666)
    remove_drafts(path)
