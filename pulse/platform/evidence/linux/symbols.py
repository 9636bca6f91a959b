"""Read a variable of a running program by its name, as bash exports some for its builtins."""

import struct

from pulse.platform.evidence.linux import procfs

_SECTION, _SYMBOL = struct.Struct("<4xI16xQQI20x"), struct.Struct("<I4xQ8x")
_SYMBOL_TABLES, _RELOCATABLE = (2, 11), 3


def integer(entry: int, name: str, offset: int) -> int | None:
    """None if it is not listed, or the process may not be read. `entry` is its name in /proc."""
    address = _loaded_at(entry, name)
    found = address and procfs.record(entry, address + offset, "i")
    return found[0] if found else None


def name_in(entry: int, name: str) -> str:
    """This variable points to a structure that begins with a string. Empty if it is null."""
    address = _loaded_at(entry, name)
    for _ in range(2):
        address = sum(procfs.words(entry, address, 1)) if address else 0
    return procfs.string(entry, address) if address else ""


def _loaded_at(entry: int, name: str) -> int:
    program = procfs.read(f"/proc/{entry}/exe")
    if not program.startswith(b"\x7fELF\x02\x01") or not (address := _address(program, name)):
        return 0
    if program[16] == _RELOCATABLE:
        path, maps = procfs.link(f"/proc/{entry}/exe"), procfs.text(f"/proc/{entry}/maps")
        starts = (row.partition("-")[0] for row in maps.splitlines() if row.endswith(path))
        address += int(next(starts, "0"), 16)
    return address


def _address(program: bytes, name: str) -> int | None:
    table, count = struct.unpack_from("<Q12xH", program, 40)
    sections = list(_SECTION.iter_unpack(program[table : table + count * _SECTION.size]))
    for kind, start, size, link in sections:
        if kind in _SYMBOL_TABLES:
            names, wanted = sections[link][1], name.encode() + b"\0"
            symbols = _SYMBOL.iter_unpack(program[start : start + size])
            if found := [at for n, at in symbols if program.startswith(wanted, names + n)]:
                return int(found[0])
    return None
