"""Print the stacks of a Python process as JSON, from its memory, as it runs on.

This is a script for that process's own interpreter, 3.11 or later:
`python -I -S THIS tasks|threads PID FD`, where FD reads its memory. Being the same program, it
learns the layout of a frame by looking at one of its own, and so needs no table of versions. It
imports nothing of pulse.
"""

import json
import os
import struct
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from types import AsyncGeneratorType, CoroutineType, coroutine
from typing import Any

_CHUNK, _MOST_BYTES, _MOST_COROUTINES = 1 << 18, 1 << 30, 5000
#: From 3.14 a reference on a frame carries flags in its lowest bits.
_ADDRESS = ~7
_MOST_THREADS, _MOST_CALLS = 200, 200
#: Which words of a thread's state, and of a frame, hold these.
_NEXT, _INTERPRETER = 1, 2
_CODE, _CALLER = (0, 1) if sys.version_info >= (3, 12) else (4, 6)


class ProcessMemory:
    def __init__(self, pid: str, fd: int) -> None:
        self._fd = fd
        with open(f"/proc/{pid}/maps", errors="replace") as maps:
            rows = [[*line.split(maxsplit=5), ""] for line in maps.read().splitlines()]
        spans = ([int(end, 16) for end in row[0].split("-")] for row in rows)
        self.regions = [(s[0], s[1], row[1], row[5]) for s, row in zip(spans, rows, strict=True)]

    def read(self, address: int, size: int) -> bytes:
        return os.pread(self._fd, size, address)

    def words(self, address: int, count: int) -> list[int]:
        data = self.read(address, 8 * count)
        return [word & _ADDRESS for word in struct.unpack(f"{count}Q", data)]

    def word(self, address: int, index: int) -> int:
        return self.words(address + 8 * index, 1)[0]

    def number(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), sys.byteorder)

    def contents(self, address: int, empty: str | bytes) -> bytes:
        """Of a bytes object, or of a string that is as narrow as `empty`."""
        header = empty.__sizeof__() - len(empty) - 1
        return self.read(address + header, min(self.number(address + 16), 1 << 20))

    def text(self, address: int) -> str:
        # The flags of a string: two bits, three for the width of a character, one, and "ASCII".
        flags = self.read(address + 32, 1)[0]
        if flags & 64:
            return self.contents(address, "a").decode("ascii")
        width, header = flags >> 2 & 7, (chr(233) * 2).__sizeof__() - 3
        data = self.read(address + header, min(self.number(address + 16), 4096) * width)
        return data.decode({1: "latin-1", 2: "utf-16", 4: "utf-32"}[width])

    def start_of(self, path: str) -> int:
        return next(start for start, _, _, name in self.regions if name == path)

    def pointers_to(self, targets: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Each as where it lies and which it points to."""
        room = _MOST_BYTES
        # Smallest first: what is huge holds data, and seldom objects.
        heaps = [r for r in self.regions if r[2] == "rw-p" and r[3] in ("", "[heap]")]
        for start, end, _, _ in sorted(heaps, key=lambda region: region[1] - region[0]):
            for at in range(start, min(end, start + room), _CHUNK):
                with suppress(OSError):
                    chunk = self.read(at, min(_CHUNK, end - at))
                    yield from ((at + n, to) for to in targets for n in _offsets(chunk, to))
            room -= end - start


def _offsets(chunk: bytes, word: int) -> Iterator[int]:
    whole, found = struct.pack("Q", word), -1
    # Most of a heap is zeros, and a needle that has some would be compared at every byte.
    while (found := chunk.find(whole.rstrip(b"\0"), found + 1)) >= 0:
        if chunk.startswith(whole, found):
            yield found


@coroutine
def _pause() -> Generator[None, None, None]:
    yield


async def _sample(awaited: Any, a: int = 0, b: int = 0) -> Any:
    await awaited
    cell = other = a  # Five slots, a count which no other field of its code has.
    return lambda: (cell, other)


class Layout:
    """Where the fields are, found by their values."""

    def __init__(self, own: ProcessMemory) -> None:
        inner = _pause()
        sample: Any = _sample(inner)
        code = self.code = sample.cr_code.replace(co_stacksize=77, co_firstlineno=7777)
        fresh = own.read(id(sample), 96)
        sample.send(None)
        paused, words = own.read(id(sample), 96), own.words(id(sample), 32)
        self.state = next(at for at in range(16, 96) if fresh[at] != paused[at])
        self.suspended = paused[self.state]
        first = id(sample.cr_code)
        last = first + sample.cr_code.__sizeof__()
        self.position = next(n for n, word in enumerate(words) if first < word < last)
        # 3.11 has the code twice, and the second is in the frame.
        self.code_at = max(n for n in range(self.position) if words[n] == first)
        pointer = own.number(id(sample) + 8 * self.position)
        self.first_instruction = (pointer - first - sample.cr_frame.f_lasti) % (1 << 32)
        self.locals = words.index(id(inner))
        fields = own.words(id(code), 20)
        self.name, self.file = fields.index(id(code.co_name)), fields.index(id(code.co_filename))
        self.lines = fields.index(id(code.co_linetable))
        numbers = [own.number(id(code) + at) for at in range(0, 96, 4)]
        self.first_line, self.depth, self.slots = (4 * numbers.index(n) for n in (7777, 77, 5))


def _describe(memory: ProcessMemory, layout: Layout, address: int) -> list[Any]:
    """The file, line and function of the coroutine at this address."""
    code = memory.word(address, layout.code_at)
    fields = memory.words(code, 20)
    offset = (memory.number(address + 8 * layout.position) - code) % (1 << 32)
    table = layout.code.replace(
        co_linetable=memory.contents(fields[layout.lines], b""),
        co_firstlineno=memory.number(code + layout.first_line),
    )
    offset -= layout.first_instruction
    line = next(line for start, end, line in table.co_lines() if start <= offset < end)
    return [memory.text(fields[layout.file]), line, memory.text(fields[layout.name])]


def _operands(memory: ProcessMemory, layout: Layout, address: int) -> list[int]:
    """What is on a coroutine's stack, which includes what it awaits."""
    code = memory.word(address, layout.code_at)
    slots, depth = (memory.number(code + at) for at in (layout.slots, layout.depth))
    return memory.words(address + 8 * (layout.locals + slots), min(depth, 64))


def _shift(theirs: ProcessMemory, own: ProcessMemory) -> int:
    """From the address of a static object here to its address there."""
    home = next(r[3] for r in own.regions if r[0] <= id(CoroutineType) < r[1])
    return theirs.start_of(home) - own.start_of(home)


def _follow(memory: ProcessMemory, address: int, steps: tuple[int, ...]) -> int:
    for step in steps:
        address = memory.word(address, step)
    return address


def _way_to_frame(own: ProcessMemory, state: int) -> tuple[int, ...]:
    """The words that lead from a thread's state to its innermost frame: one, or before 3.13 two."""
    for way in ((first, *rest) for first in range(20) for rest in ((), (0,), (1,))):
        with suppress(OSError, OverflowError):
            if _follow(own, state, (*way, _CODE)) == id(ProcessMemory.read.__code__):
                return way
    raise LookupError


def threads(theirs: ProcessMemory, own: ProcessMemory) -> Iterator[tuple[int, list[list[Any]]]]:
    """For each its id and its calls, innermost first."""
    import ctypes

    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    layout, state = Layout(own), ctypes.pythonapi.PyThreadState_Get()
    interpreter = own.word(state, _INTERPRETER)
    id_at = struct.unpack("40Q", own.read(state, 320)).index(os.getpid())
    steps = _way_to_frame(own, state)
    newest = own.words(interpreter, 2000).index(state)
    state = theirs.word(interpreter + _shift(theirs, own), newest)
    for _ in range(_MOST_THREADS):
        calls, frame = [], _follow(theirs, state, steps)
        for _ in range(_MOST_CALLS):
            with suppress(Exception):  # Between those of Python are frames that have no code.
                # A frame is the tail of a coroutine, whether or not it belongs to one.
                calls.append(_describe(theirs, layout, frame - 8 * (layout.code_at - _CODE)))
            if not (frame and (frame := theirs.word(frame, _CALLER))):
                break
        named = [call for call in calls if call[0] != "<shim>"]
        yield theirs.number(state + 8 * id_at), named
        if not (state := theirs.word(state, _NEXT)):
            break


def tasks(theirs: ProcessMemory, own: ProcessMemory) -> Iterator[list[list[Any]]]:
    """For each its awaits, innermost first."""
    layout, shift = Layout(own), _shift(theirs, own)
    found: dict[int, tuple[list[Any], list[int]]] = {}
    plain, generator = id(CoroutineType) + shift, id(AsyncGeneratorType) + shift
    for pointer, kind in theirs.pointers_to((plain, generator)):
        # Whatever goes wrong here means that this was no coroutine, or is none any more.
        with suppress(Exception):
            at = pointer - 8
            # The byte before the state tells a generator that awaits from one that yielded.
            awaiting, state = theirs.read(at + layout.state - 1, 2)
            suspended = state == layout.suspended and (awaiting or kind == plain)
            if suspended and len(found) < _MOST_COROUTINES:
                found[at] = _describe(theirs, layout, at), _operands(theirs, layout, at)
    awaits = {a: next((b for b in stack if b in found), 0) for a, (_, stack) in found.items()}
    for outermost in sorted(found.keys() - awaits.values()):
        chain: list[list[Any]] = []
        address = outermost
        while address and len(chain) < 100:
            chain.insert(0, found[address][0])
            address = awaits[address]
        yield chain


if __name__ == "__main__":
    _own = ProcessMemory("self", os.open("/proc/self/mem", os.O_RDONLY))
    _read = {"tasks": tasks, "threads": threads}[sys.argv[1]]
    print(json.dumps(list(_read(ProcessMemory(sys.argv[2], int(sys.argv[3])), _own))))
