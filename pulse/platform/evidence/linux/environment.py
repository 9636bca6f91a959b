"""A process's environment as it is now. /proc/PID/environ shows only how it began."""

import mmap
import os
import struct
from collections.abc import Iterator

from pulse.platform.evidence.linux import procfs
from pulse.platform.linux import entry
from pulse.platform.posix.locale import first_environment

_DYNAMIC_SYMBOLS = 11  # SHT_DYNSYM
_MOST_VARIABLES = 4096


def live_variable(pid: int, name: str) -> str | None:
    """Follow the C library's `environ`. Searching the heap would find old values as well."""
    pid, prefix = entry(pid), f"{name}=".encode()
    for address in _environ_symbols(pid):
        if (array := procfs.record(pid, address, "Q")) and array[0]:
            entries = [*procfs.words(pid, array[0], _MOST_VARIABLES), 0]
            for pointer in reversed(entries[: entries.index(0)]):
                if procfs.memory(pid, pointer, len(prefix)) == prefix:
                    return procfs.string(pid, pointer + len(prefix))
            return None
    return first_environment(pid).get(name)


def _environ_symbols(pid: int) -> Iterator[int]:
    """Where `environ` may lie. A program that has a copy of its own overrides the library's."""
    program, bases = procfs.link(f"/proc/{pid}/exe"), dict[str, int]()
    for line in procfs.text(f"/proc/{pid}/maps").splitlines():
        span, _, _, _, _, *rest = line.split(None, 5)
        path = "".join(rest)
        if path == program or os.path.basename(path).startswith(("libc.so", "libc-", "ld-musl")):
            bases.setdefault(path, int(span.partition("-")[0], 16))
    for path in sorted(bases, key=lambda path: path != program):
        try:
            with (
                open(f"/proc/{pid}/root{path}", "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
            ):
                address = _symbol(image, bases[path])
        except (OSError, ValueError, IndexError, struct.error):
            continue
        if address:
            yield address


def _symbol(image: mmap.mmap, base: int) -> int | None:
    if image[:6] != b"\x7fELF\x02\x01":
        return None
    kind, table, entry_size, count = struct.unpack_from("<16xH22xQ10xHH", image)
    sections = [
        struct.unpack_from("<4xI16xQQI", image, table + n * entry_size) for n in range(count)
    ]
    for section_kind, offset, size, names in sections:
        if section_kind == _DYNAMIC_SYMBOLS:
            strings = image[sections[names][1] : sections[names][1] + sections[names][2]]
            symbols = struct.iter_unpack("<I2xHQ8x", image[offset : offset + size])
            for name, defined_in, value in symbols:
                if defined_in and strings.startswith((b"environ\0", b"__environ\0"), name):
                    return int(value if kind == 2 else base + value)  # ET_EXEC is not relocated.
    return None
