"""Read a variable of a running program by its name, as bash exports some for its builtins."""

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress

from pulse.platform.evidence.linux import procfs

_SECTION, _SYMBOL = struct.Struct("<4xI16xQQI20x"), struct.Struct("<I4xQ8x")
_SYMBOL_TABLES, _RELOCATABLE = (2, 11), 3


def integer(entry: int, name: str, offset: int) -> int | None:
    """None if it is not listed, or the process may not be read. `entry` is its name in /proc."""
    address = next(addresses(entry, name), 0)
    found = address and procfs.record(entry, address + offset, "i")
    return found[0] if found else None


def name_in(entry: int, name: str) -> str:
    """This variable points to a structure that begins with a string. Empty if it is null."""
    address = next(addresses(entry, name), 0)
    for _ in range(2):
        address = sum(procfs.words(entry, address, 1)) if address else 0
    return procfs.string(entry, address) if address else ""


def addresses(entry: int, name: str, libraries: tuple[str, ...] = ()) -> Iterator[int]:
    """Where it lies in the program, and then in the libraries whose names begin so."""
    program = procfs.link(f"/proc/{entry}/exe")
    bases = {each.path: each.start for each in reversed(list(procfs.mappings(entry)))}
    files = {program: f"/proc/{entry}/exe"} | {
        path: f"/proc/{entry}/root{path}"
        for path in bases
        if os.path.basename(path).startswith(libraries)
    }
    for path, readable in files.items():
        with (
            suppress(OSError, ValueError, LookupError, struct.error),
            open(readable, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
        ):
            if image[:6] == b"\x7fELF\x02\x01" and (address := _listed(image, name)):
                yield address + (bases[path] if image[16] == _RELOCATABLE else 0)


def _listed(image: mmap.mmap, name: str) -> int:
    table, count = struct.unpack_from("<Q12xH", image, 40)
    sections = list(_SECTION.iter_unpack(image[table : table + count * _SECTION.size]))
    for kind, start, size, link in sections:
        if kind in _SYMBOL_TABLES:
            _, first, length, _ = sections[link]
            names, wanted = image[first : first + length], name.encode() + b"\0"
            for at, address in _SYMBOL.iter_unpack(image[start : start + size]):
                if address and names.startswith(wanted, at):
                    return int(address)
    return 0
