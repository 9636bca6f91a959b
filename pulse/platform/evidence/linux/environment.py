"""A process's environment as it is now. /proc/PID/environ shows only how it began."""

from pulse.platform.evidence.linux import procfs, symbols
from pulse.platform.linux import entry
from pulse.platform.posix.locale import first_environment

_C_LIBRARIES = ("libc.so", "libc-", "ld-musl")
_MOST_VARIABLES = 4096


def live_variable(pid: int, name: str) -> str | None:
    """Follow the C library's `environ`. Searching the heap would find old values as well."""
    pid, prefix = entry(pid), f"{name}=".encode()
    for address in symbols.addresses(pid, "__environ", _C_LIBRARIES):
        if (array := procfs.record(pid, address, "Q")) and array[0]:
            entries = [*procfs.words(pid, array[0], _MOST_VARIABLES), 0]
            for pointer in reversed(entries[: entries.index(0)]):
                if procfs.memory(pid, pointer, len(prefix)) == prefix:
                    return procfs.string(pid, pointer + len(prefix))
            return None
    return first_environment(pid).get(name)
