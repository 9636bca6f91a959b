"""Tell a program's own timers from its runtime's.

The JVM, Go and Node all keep timers running while the program does nothing. Taken at face value,
these would make every deadlock look like sleep. Whatever is not recognised here counts as the
program's own timer, which is the safe mistake: such a process is never called stuck.
"""

import os
import signal
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

from pulse.platform.evidence.linux import procfs
from pulse.platform.evidence.linux.syscalls import Syscall, as_int
from pulse.platform.evidence.model import Thread

Runtime = Literal["jvm", "go", "node", "other"]

# As the kernel keeps them, cut to 15 characters.
_JVM_THREADS = (
    *("VM Thread", "VM Periodic", "GC Thread", "G1 ", "ZDirector", "ZStat", "ZUncommitter"),
    *("C1 Compiler", "C2 Compiler", "Sweeper thread", "Service Thread", "Monitor Deflati"),
    *("Common-Cleaner", "Signal Dispatch", "Notification Th", "Reference Handl"),
    "idle-timeout-ta",  # The JDK's HTTP server, which sweeps its idle connections.
)
_JVM_SIGNALS = (signal.SIGHUP, signal.SIGUSR2, signal.SIGTERM, signal.SIGRTMAX - 2)
#: A reaper polls this often, at the least, for the end of a process that is not its child.
_REAPER_POLL_S = 5.0
_GO_MONITOR_SLEEP_S = 60.0
_NODE_SWEEP_S, _V8_SHRINKS_S = 30.0, 8.0
_UV_CHECK, _UV_TIMER, _UV_SIGNAL = 2, 13, 16
_UV_ACTIVE, _UV_REFERENCED = 0x4, 0x8


def identify(pid: int, elf_start: bytes, thread_names: list[str]) -> Runtime:
    if "VM Thread" in thread_names:
        return "jvm"
    if b"\x04\x00\x00\x00Go\x00\x00" in elf_start:  # The note that holds Go's build id.
        return "go"
    if os.path.basename(procfs.link(f"/proc/{pid}/exe")) in ("node", "nodejs"):
        return "node"
    return "other"


def refine(runtime: Runtime, pid: int, thread: Thread, call: Syscall | None) -> Thread:
    if thread.name.startswith("iou-"):  # The kernel's helpers for io_uring.
        return thread._replace(housekeeping=True)
    if runtime == "jvm":
        return _jvm(pid, thread, call)
    if runtime == "go" and call:
        return _go(pid, thread, call)
    if runtime == "node" and call and call.name.startswith("epoll") and thread.timed:
        return _node(pid, thread, call)
    return thread


def own_signals(runtime: Runtime, pid: int, caught: int, calls: Iterable[Syscall]) -> int:
    """Of the signals that it handles, as bits from 1 up, those that the program asked for."""
    if runtime == "go":
        return max((_go_notified(pid, call) for call in calls if call.name == "futex"), default=0)
    if runtime == "node":
        loops = (_handles(pid, call) for call in calls if call.name.startswith("epoll"))
        handles = (one for loop in loops for one in loop if one.kind == _UV_SIGNAL)
        numbers = {one.signal for one in handles if one.flags & _UV_ACTIVE}
        return caught & sum(1 << number - 1 for number in numbers if 0 < number <= 64)
    taken = _JVM_SIGNALS if runtime == "jvm" else ()
    return caught & ~sum(1 << number - 1 for number in taken)


def _go(pid: int, thread: Thread, call: Syscall) -> Thread:
    """The program's own timers are the timeout of the thread that sits in epoll."""
    if not thread.timeout_s:
        return thread
    if call.name == "futex":
        # The runtime's monitor sleeps for a minute, or until the next timer if that is sooner.
        return thread._replace(housekeeping=thread.timeout_s == _GO_MONITOR_SLEEP_S)
    # The scheduler has on its stack both the time at which it began to wait, and the deadline.
    now, length = time.monotonic_ns(), int(thread.timeout_s * 1e9)
    times = [word for word in procfs.words(pid, call.stack, 400) if abs(word - now) <= length]
    ends = [end for end in times if any(abs(end - start - length) < 2e6 for start in times)]
    return thread._replace(due_s=(min(ends) - now) / 1e9 if ends else None)


def _go_notified(pid: int, call: Syscall) -> int:
    """What was given to `signal.Notify`. Its thread waits on the first field of `runtime.sig`."""
    fields = procfs.record(pid, call.args[0], "QI8xI32xIIB")  # note, mask, wanted, state, in use
    receiving = fields and fields[:2] == (0, 0) and fields[3:] == (1, 0, 1)
    return fields[2] >> 1 if fields and receiving else 0


def _jvm(pid: int, thread: Thread, call: Syscall | None) -> Thread:
    idle_reaper = thread.name.startswith("process reaper") and (thread.due_s or 0) > _REAPER_POLL_S
    if idle_reaper or thread.name.startswith(_JVM_THREADS):
        return thread._replace(housekeeping=True)
    if thread.name == "HTTP-Dispatcher":  # It checks every second whether to shut down.
        return thread._replace(timed=False, timeout_s=None, ticking=True)
    if call and call.name == "futex" and thread.timed and _enters_monitor(pid, call):
        return thread._replace(state="parked", timed=False, ticking=True)
    return thread


def _enters_monitor(pid: int, call: Syscall) -> bool:
    """Whether this is `synchronized`, which before JDK 24 waits in slices of up to a second.

    HotSpot queues such a thread through an ObjectWaiter on its stack. That holds the event it
    parks on, which is aligned to 256 bytes, followed by a flag and the waiter's state.
    """
    event, entering = call.args[0] & ~0xFF, (4, 5)  # TS_ENTER, TS_CXQ
    stack = procfs.words(pid, call.stack, 256)
    return any(
        word == event and after >> 32 in entering and after & 0xFFFFFFFF <= 1
        for word, after in pairwise(stack)
    )


class _Handle(NamedTuple):
    kind: int
    flags: int
    #: For a signal handler, its number.
    signal: int
    #: For a timer, how long until it is due.
    left_s: float


def _node(pid: int, thread: Thread, call: Syscall) -> Thread:
    """Ask libuv whether any timer keeps the program alive. An HTTP server's own do not."""
    handles = _handles(pid, call)
    if not handles:
        return thread
    if thread.id != pid and not any(handle.kind == _UV_CHECK for handle in handles):
        return thread._replace(housekeeping=True)  # No JavaScript runs here: V8's delayed tasks.
    # All of JavaScript's timers share the one handle that Node makes just before its check handle.
    scripts = next((one for one, after in pairwise(handles) if after.kind == _UV_CHECK), None)
    if not scripts or scripts.kind != _UV_TIMER:
        return thread
    active = [one for one in handles if one.kind == _UV_TIMER and one.flags & _UV_ACTIVE]
    timers = [one for one in active if one.flags & _UV_REFERENCED]
    # A timer that keeps nothing alive can still end the wait, as AbortSignal.timeout() does.
    for one in active:
        if not (_is_sweep(pid, thread, one) if one is scripts else _shrinks_heap(pid, one)):
            timers.append(one)
    if timers:
        return thread._replace(due_s=min(one.left_s for one in timers))
    return thread._replace(timed=False, timeout_s=None, ticking=True)


def _shrinks_heap(pid: int, timer: _Handle) -> bool:
    """Whether this could be V8's own. That of `Atomics.waitAsync` differs only in its length."""
    return timer.left_s <= _V8_SHRINKS_S + 0.2 <= procfs.age_s(pid) + timer.left_s + 0.2


def _is_sweep(pid: int, thread: Thread, timer: _Handle) -> bool:
    """Whether this looks like an HTTP server's check of its connections, none from outside."""
    links = [target for target in thread.targets if target.kind in ("accepted", "connection")]
    listens = any(target.kind == "listener" for target in thread.targets)
    if not (listens or links) or any(pid not in link.peers for link in links):
        return False
    left = timer.left_s
    # In its first seconds V8's timer is the sooner one, and hides the length of this one.
    first = _NODE_SWEEP_S <= procfs.age_s(pid) + left <= _NODE_SWEEP_S * 4 / 3
    later = (thread.timeout_s or 0) >= _NODE_SWEEP_S * 2 / 3 and procfs.age_s(pid) > _NODE_SWEEP_S
    return left <= _NODE_SWEEP_S and (first or later)


def _handles(pid: int, call: Syscall) -> list[_Handle]:
    """The handles of the loop that is in this call. Their layout is part of libuv 1's ABI."""
    # The events buffer is on the stack of the function that polls; its callers know the loop.
    events, epoll = call.args[1] + 12 * as_int(call.args[2]), as_int(call.args[0])
    nearby = procfs.words(pid, call.stack, 64) + procfs.words(pid, events, 1536)
    for loop in dict.fromkeys(word for word in nearby if word > 0xFFFF and word % 8 == 0):
        fields = procfs.record(pid, loop, "16xQ40xi")  # handle_queue, backend_fd
        if fields and fields[1] == epoll and (handles := _walk(pid, loop, fields[0])):
            return handles
    return []


def _walk(pid: int, loop: int, link: int) -> list[_Handle]:
    handles: list[_Handle] = []
    while link != loop + 16:
        # loop, type, handle_queue, flags, a signal's number, a timer's timeout
        fields = procfs.record(pid, link - 32, "8xQi12xQ48xI12xi20xQ")
        if not fields or fields[0] != loop or len(handles) > 2000:
            return []
        _, kind, link, flags, number, due = fields
        handles.append(_Handle(kind, flags, number, due / 1000 - time.monotonic()))
    return handles
