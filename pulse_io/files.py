"""Read files without hanging, and write them so that a crash leaves the old or the new."""

import errno
import os
import stat
import sys
import time
from contextlib import suppress

from pulse_io.text import decode

StrPath = str | os.PathLike[str]

_BINARY = getattr(os, "O_BINARY", 0)
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)


def open_regular(path: StrPath, flags: int = os.O_RDONLY) -> int:
    """Open a regular file. A FIFO or device is an OSError, and so is writing through a link."""
    if flags & (os.O_WRONLY | os.O_RDWR):
        refuse_link(path)
        flags |= _NO_FOLLOW
    fd = _open(path, flags | _BINARY | _NO_WAIT)
    kind = (info := os.fstat(fd)).st_mode
    if not stat.S_ISREG(kind):
        os.close(fd)
        what = "is a folder" if stat.S_ISDIR(kind) else "is not a regular file"
        raise OSError(errno.EINVAL, what, os.fspath(path))
    if flags & os.O_CREAT and (info.st_uid, info.st_size, info.st_nlink) == (0, 0, 1):
        hand_over(fd, like=os.path.dirname(path))
    return fd


def touch(path: StrPath) -> None:
    """Make an empty file, unless there is one of that name."""
    os.close(open_regular(path, os.O_WRONLY | os.O_CREAT))


def hand_over(made: int | str, *, like: StrPath) -> None:
    """What root makes in a user's folder, under sudo or in a container, must not lock them out."""
    if sys.platform != "win32" and os.geteuid() == 0:
        with suppress(OSError):
            if (owner := os.stat(like or ".")).st_uid:
                os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=isinstance(made, int))


def _open(path: StrPath, flags: int) -> int:
    # Windows also refuses for the moment in which a file is being replaced.
    deadline = time.monotonic() + 0.5
    while os.name == "nt" and time.monotonic() < deadline and not os.path.isdir(path):
        with suppress(PermissionError):
            return os.open(path, flags, 0o600)
        time.sleep(0.005)
    return os.open(path, flags, 0o600)


def refuse_link(path: StrPath) -> None:
    """A cloned repository can bring links that point at any of the user's files."""
    if os.path.islink(path):
        raise OSError(errno.ELOOP, "is a symbolic link, which is not written through", str(path))


def read_bytes(path: StrPath, *, limit: int) -> bytes:
    """A whole regular file, or an OSError at once if it holds more than `limit` bytes."""
    with open(open_regular(path), "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"is over the limit of {limit:,} bytes", os.fspath(path))
        return file.read()


def read_text(path: StrPath, *, limit: int) -> str:
    """A file that a person wrote, in whatever encoding and line endings they saved it."""
    return decode(read_bytes(path, limit=limit))


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


def replace_file(
    path: StrPath, data: bytes, *, mode: int = 0o600, durable: bool = True, mine: bool = False
) -> None:
    """Give `path` this content in one step. An existing file keeps its permissions.

    `durable` also waits for the disk, so that the content survives a power cut. `mine`
    keeps root from handing the file over.
    """
    refuse_link(path)
    folder, name = os.path.split(os.fspath(path))
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
        try:
            if not mine:
                hand_over(fd, like=path if os.path.exists(path) else folder)
            write_all(fd, data)
            if durable:
                os.fsync(fd)
        finally:
            os.close(fd)
        with suppress(FileNotFoundError):
            os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
        _rename(draft, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


def remove_drafts(path: StrPath) -> None:
    """Remove what writers of `path` left when they were killed. None may be at work now."""
    folder, name = os.path.split(os.path.abspath(path))
    with suppress(OSError):
        for draft in os.listdir(folder):
            if draft[:-12] == f".{name}." and draft.endswith(".tmp"):
                os.unlink(os.path.join(folder, draft))


def _rename(source: str, target: StrPath) -> None:
    # Windows refuses while a reader or a virus scanner has the target open, which soon passes.
    deadline = time.monotonic() + (2.0 if os.name == "nt" else 0.0)
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)


def append_line(path: StrPath, line: str) -> None:
    """Add one line in one write, so that lines from several writers never mix."""
    fd = open_regular(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
    try:
        data = line.encode("utf-8", "replace") + b"\n"
        if os.fstat(fd).st_size:
            os.lseek(fd, -1, os.SEEK_END)
            # A full disk may have cut the last line short; it must not spoil this one too.
            if os.read(fd, 1) != b"\n":
                data = b"\n" + data
        write_all(fd, data)
    finally:
        os.close(fd)


def explain(error: Exception) -> str:
    """An error as a person would say it: the file, if there is one, then what is wrong."""
    if not isinstance(error, OSError):
        return str(error)
    reason = error.strerror or str(error)
    name = str(error.filename or "")
    with suppress(OSError):  # The current folder may be gone.
        name = name.removeprefix(os.getcwd() + os.sep)
    return f"{name}: {reason}" if name else reason


def free_space(path: StrPath) -> int:
    """The bytes that an ordinary user may still write on the disk of `path`. Raises OSError."""
    if sys.platform == "win32":
        import shutil

        return shutil.disk_usage(path).free
    info = os.statvfs(path)
    # Some network and virtual disks report no size at all.
    return info.f_bavail * info.f_frsize if info.f_blocks else sys.maxsize


def installed_program(name: str) -> str | None:
    """Its path. Windows, and a PATH with `.` in it, would prefer one that came with the project."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        path = os.path.join(folder, f"{name}.exe" if os.name == "nt" else name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None
