"""Output that a program has printed, and that its own buffer still holds.

On a pipe, C's `printf` writes nothing until it has 4 KB. Making it write sooner would mean
changing the program, so its buffer is read where it lies, which it cannot notice.
"""

import os
import re
import struct
import sys
from collections.abc import Collection, Iterable, Iterator

from pulse.platform import processes
from pulse.platform.evidence.linux import procfs
from pulse.platform.model import Process, ProcessId

_READABLE = sys.platform == "linux" and not processes.TRACES
#: A `FILE` on a 64-bit machine, as far as its descriptor. See `_unwritten` for the fields.
_GLIBC, _MUSL = struct.Struct("=2xH28xQQ64xi"), struct.Struct("=I36xQ8xQ32xQ16xi")
_GLIBC_MARK, _MUSL_FLAGS, _MUSL_BUFFER_BYTES = 0xFBAD, 0b101, 1024
#: A program that has only just started has no library yet.
_SEARCHES = 2
_MOST_DATA, _MOST_HELD, _MOST_PROCESSES = 1 << 20, 1 << 16, 64
#: These keep buffers of their own, which cannot be read.
_OWN_BUFFERS = re.compile(r"perl|ruby|guile|sbcl|ocaml|tclsh|racket")
#: So may a program in C++, and one in Haskell, which gives itself away by its arithmetic.
_BUFFERING_LIBRARY = r"/lib(stdc\+\+|c\+\+|HS|gmp)"
#: And these are known to hold nothing back.
_PROMPT = re.compile(r"(?i)(ba|da|z)?sh$|sleep|python|node|java|npm")


class Buffers:
    def __init__(self, inodes: Collection[int]) -> None:
        """`inodes` are those of the pipes that we read."""
        self._pipes = {f"pipe:[{inode}]" for inode in inodes}
        #: Where each program's `stdout` lies, or 0, and how often that was searched for.
        self._streams: dict[tuple[ProcessId, str], tuple[int, int]] = {}

    def held(self, members: Iterable[Process]) -> dict[ProcessId, bytes]:
        """What each has printed for us and not yet written. Those with nothing are left out."""
        found, streams = {}, {}
        for process in self._writers(members) if _READABLE else ():
            entry, key = processes.proc_entry(process.pid), (process.identity, process.name)
            address, searches = self._streams.get(key, (0, 0))
            address = address or (_find_stdout(entry) if searches < _SEARCHES else 0)
            streams[key] = address, searches + 1
            start, end = _unwritten(procfs.memory(entry, address, _MUSL.size)) or (0, 0)
            if 0 < end - start <= _MOST_HELD and (data := procfs.memory(entry, start, end - start)):
                found[process.identity] = data
        self._streams = streams
        return found

    def suspects(self, members: Iterable[Process], *, silent: bool) -> list[Process]:
        """Those that may hold output which `held` cannot see. `silent`: none has come at all."""
        return [each for each in self._writers(members) if _may_hold(each, silent=silent)]

    def is_direct(self, process: Process) -> bool:
        """Whether it writes to us, and not to the next command of a pipeline."""
        return not _READABLE or _link(process, "fd/1") in self._pipes

    def _writers(self, members: Iterable[Process]) -> list[Process]:
        """Those whose output comes to us, the ends of pipelines last."""
        live = [each for each in members if not each.zombie]
        if not _READABLE:  # A daemon has left the command's family, and its pipes.
            return processes.with_descendants(live[:1], live)[-_MOST_PROCESSES:]
        writers: dict[str, list[Process]] = {}
        for each in live:
            writers.setdefault(_link(each, "fd/1"), []).append(each)
        found, pipes = list[Process](), list(self._pipes)
        for pipe in pipes:
            found[:0] = (its := writers.pop(pipe, []))
            pipes += (end for each in its if (end := _link(each, "fd/0")).startswith("pipe:"))
        return found[-_MOST_PROCESSES:]


def reads_in_blocks(process: Process) -> bool:
    """mawk, which is Debian's awk, looks at no line from a pipe until it has a buffer full."""
    interactive = re.search(r"-W ?i", " ".join(processes.command_line(process.pid)))
    piped = _link(process, "fd/0").startswith("pipe:")
    return _program(process) == "mawk" and piped and not interactive


def _may_hold(process: Process, *, silent: bool) -> bool:
    program = _program(process)
    if _OWN_BUFFERS.match(program) or reads_in_blocks(process):
        return True
    if _PROMPT.match(program):
        return program.lower().startswith("python") and _is_buffered_python(process)
    maps = f"/proc/{processes.proc_entry(process.pid)}/maps"
    return silent and (not _READABLE or bool(re.search(_BUFFERING_LIBRARY, procfs.text(maps))))


def _program(process: Process) -> str:
    """A script's process goes by the script's name, and not by its interpreter's."""
    return os.path.basename(_link(process, "exe")) or process.name


def _link(process: Process, name: str) -> str:
    return procfs.link(f"/proc/{processes.proc_entry(process.pid)}/{name}") if _READABLE else ""


def _is_buffered_python(process: Process) -> bool:
    flags = "".join(w for w in processes.command_line(process.pid)[1:3] if re.match(r"-\w+$", w))
    environment = processes.environment(process.pid)
    deaf = "I" in flags or "E" in flags or not environment.get("PYTHONUNBUFFERED")
    return deaf and "u" not in flags


def _unwritten(stream: bytes) -> tuple[int, int] | None:
    """None unless this is the stream of descriptor 1."""
    if len(stream) < _MUSL.size:
        return None
    mark, start, end, fd = _GLIBC.unpack_from(stream)
    if (mark, fd) == (_GLIBC_MARK, 1):
        return start, end
    flags, end, start, size, fd = _MUSL.unpack_from(stream)
    return (start, end) if (flags, size, fd) == (_MUSL_FLAGS, _MUSL_BUFFER_BYTES, 1) else None


def _find_stdout(entry: int) -> int:
    for start, end in _library_data(entry):
        data = procfs.memory(entry, start, min(end - start, _MOST_DATA))
        for descriptor in re.finditer(struct.pack("=i", 1), data):
            for at in (descriptor.end() - _GLIBC.size, descriptor.end() - _MUSL.size):
                if at >= 0 and at % 8 == 0 and _unwritten(data[at : at + _MUSL.size]):
                    return start + at
    return 0


def _library_data(entry: int) -> Iterator[tuple[int, int]]:
    """The C library's variables, and then the program's, which may have the library built in."""
    program = procfs.link(f"/proc/{entry}/exe")
    rows = [line.split(None, 5) for line in procfs.text(f"/proc/{entry}/maps").splitlines()]
    for wanted in (r".*/(libc[.-]|ld-musl)[^/]*", re.escape(program)):
        for span, access, *_, path in rows:
            if access.startswith("rw") and re.fullmatch(wanted, path):
                start, end = span.split("-")
                yield int(start, 16), int(end, 16)
