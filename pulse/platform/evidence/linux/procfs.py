"""Reading /proc, where any file may be refused or vanish. What cannot be read is empty."""

import os
import struct
import time
from collections.abc import Iterator
from typing import NamedTuple


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    path: str


def read(path: str, limit: int = 1 << 24) -> bytes:
    chunks: list[bytes] = []
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        while limit > 0 and (chunk := os.read(fd, min(limit, 1 << 16))):
            chunks.append(chunk)
            limit -= len(chunk)
    except OSError:
        return b""
    finally:
        os.close(fd)
    return b"".join(chunks)


def text(path: str) -> str:
    return read(path).decode("utf-8", "replace")


def field(table: str, name: str) -> str:
    """The value in a file of `name: value` lines."""
    return f"\n{table}".partition(f"\n{name}:")[2].partition("\n")[0].strip()


def stat_field(pid: int, number: int) -> str:
    """One that `platform.linux.inspect` has no use for, by its number in proc_pid_stat(5)."""
    return "".join(text(f"/proc/{pid}/stat").rpartition(")")[2].split()[number - 3 : number - 2])


def age_s(pid: int) -> float:
    born = int(stat_field(pid, 22) or 0) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(time.CLOCK_BOOTTIME) - born


def link(path: str) -> str:
    try:
        return os.readlink(os.fsencode(path)).decode("utf-8", "replace")
    except OSError:
        return ""


def numbers(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


def mappings(pid: int) -> Iterator[Mapping]:
    for line in text(f"/proc/{pid}/maps").splitlines():
        span, permissions, _, _, _, *path = line.split(None, 5)
        start, end = span.split("-")
        yield Mapping(int(start, 16), int(end, 16), permissions, "".join(path))


def memory(pid: int, address: int, size: int) -> bytes:
    """Up to `size` bytes of a process's memory. It goes on running meanwhile."""
    try:
        fd = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.pread(fd, size, address)
    except (OSError, OverflowError):
        return b""
    finally:
        os.close(fd)


def record(pid: int, address: int, layout: str) -> tuple[int, ...] | None:
    """The integers that lie at `address`, laid out as `struct` spells it."""
    data = memory(pid, address, size := struct.calcsize(layout))
    return struct.unpack(layout, data) if len(data) == size else None


def words(pid: int, address: int, count: int) -> list[int]:
    """Up to `count` 64-bit words."""
    data = memory(pid, address, count * 8)
    return list(memoryview(data[: len(data) // 8 * 8]).cast("Q"))


def string(pid: int, address: int) -> str:
    return memory(pid, address, 4096).partition(b"\0")[0].decode("utf-8", "replace")
