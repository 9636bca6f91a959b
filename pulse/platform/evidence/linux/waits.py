"""From the system call that a thread is in, to what it is waiting for."""

import os
import struct
import time
from collections.abc import Callable, Iterable
from select import POLLOUT

from pulse.platform.evidence.linux import procfs, timeouts
from pulse.platform.evidence.linux.descriptors import Descriptors, is_fifo
from pulse.platform.evidence.linux.syscalls import Syscall, as_int
from pulse.platform.evidence.model import Kind, State, Target, Thread

_MOST_POLLED = 4096
_SOCKETS: tuple[Kind, ...] = ("listener", "accepted", "connecting", "connection")
_AT_FDCWD = -100
_LOCK_COMMANDS = (7, 38)  # F_SETLKW, F_OFD_SETLKW
_FUTEX_PRIVATE, _FUTEX_OPERATION, _FUTEX_WAIT = 0x80, 0x7F, 0
_FUTEX_REALTIME = 0x100
#: The semaphores of multiprocessing and joblib have names, but only for their own workers.
_POOL_SEMAPHORES = ("/dev/shm/sem.mp-", "/dev/shm/sem.loky-")


class Waits:
    """Fills in the wait of each thread of one process."""

    def __init__(self, pid: int, files: Descriptors) -> None:
        self.pid, self.files = pid, files

    def of(self, thread: Thread, call: Syscall, wchan: str) -> Thread:
        thread = thread._replace(call=call.name, timed=False)
        if call.name == "restart_syscall":
            return self._restarted(thread, call, wchan)
        decode = _DECODERS.get(call.name)
        return decode(self, thread, call) if decode else thread._replace(timed=None)

    def guess(self, thread: Thread, wchan: str) -> Thread:
        """Go by the kernel function alone, for a process whose system calls we may not read.

        Where Yama restricts tracing, as Ubuntu has it, that is any but our own descendants.
        """
        thread = thread._replace(call=wchan, inferred=True)
        if "nanosleep" in wchan:
            return thread._replace(state="sleeping", timed=True)
        for part, state in _PLAIN_WCHANS:
            if part in wchan:
                return thread._replace(state=state)
        if "lock_inode_wait" in wchan or "setlk" in wchan:
            locked = tuple(self.files.contested(self.pid))
            return thread._replace(state="blocked", targets=locked or (Target("lock", "a file"),))
        if "wait_for_partner" in wchan or "fifo_open" in wchan:
            return thread._replace(state="blocked", targets=(Target("fifo", "a named pipe"),))
        if "epoll" in wchan or "ep_poll" in wchan:
            links = self.files.links(self.pid)
            sets = (fd for fd, link in links.items() if link.endswith("[eventpoll]"))
            return self._polling(thread, ((fd, False) for fd in sets))
        for parts, kinds in _OPEN_BY_WCHAN:
            if any(part in wchan for part in parts):
                return self._among_open(thread, kinds, writing="write" in wchan)
        return thread

    def _among_open(self, thread: Thread, kinds: Iterable[Kind], writing: bool = False) -> Thread:
        everything = (self.files.target(self.pid, fd) for fd in self.files.links(self.pid))
        found = [each for each in everything if each.kind in kinds and each.writing == writing]
        # Nearly every process has a terminal open, so that is the last resort.
        found = [target for target in found if target.kind != "terminal"] or found[:1]
        state: State = "polling" if found else "unknown"
        return thread._replace(state=state, targets=tuple(found), inferred=True, timed=None)

    def _restarted(self, thread: Thread, call: Syscall, wchan: str) -> Thread:
        """A wait resumed after a stop. Only poll and timed waits come back this way."""
        if "poll" in wchan:
            return self.poll(thread, call._replace(name="poll"))
        return thread._replace(state="sleeping", timed=True)

    def _timespec(self, thread: Thread, address: int, per_second: float = 1e9) -> Thread:
        length = procfs.record(self.pid, address, "qq") if address else None
        seconds = length[0] + length[1] / per_second if length else None
        return thread._replace(timed=bool(address), timeout_s=seconds)

    def _deadline(self, thread: Thread, address: int, realtime: bool) -> Thread:
        at = procfs.record(self.pid, address, "qq")
        now = time.time() if realtime else time.monotonic()
        return thread._replace(due_s=at[0] + at[1] / 1e9 - now if at else None)

    def _polling(self, thread: Thread, fds: Iterable[tuple[int, bool]]) -> Thread:
        targets = tuple(
            target for fd, writing in fds for target in self.files.polled(self.pid, fd, writing)
        )
        if not targets and thread.timed is not None:
            # select() with no descriptors is an old way to sleep, and arm64's way to pause().
            return thread._replace(state="sleeping" if thread.timed else "signal")
        one_pipe = [target.kind for target in targets] == ["pipe"]
        if one_pipe and thread.timed is False and "epoll" not in thread.call:
            return thread._replace(state="blocked", targets=targets)  # No event loop: a mere read.
        return thread._replace(state="polling", targets=targets)

    def read(self, thread: Thread, call: Syscall, writing: bool = False) -> Thread:
        target = self.files.target(self.pid, fd := as_int(call.args[0]), writing)
        timed: bool | None = target.mode == "timed" and not writing
        if self.files.links(self.pid).get(fd, "").startswith("socket:"):
            timed = timeouts.of_socket(self.pid, fd, writing)
            # Nobody sets a timeout on standard streams, which under Node are sockets.
            if timed is None and (fd <= 2 or target.kind == "listener"):
                timed = False
        return thread._replace(state="blocked", targets=(target,), timed=timed)

    def write(self, thread: Thread, call: Syscall) -> Thread:
        return self.read(thread, call, writing=True)

    def splice(self, thread: Thread, call: Syscall) -> Thread:
        ends = ((as_int(call.args[0]), False), (as_int(call.args[2]), True))
        return self._polling(thread, ends)._replace(inferred=True)

    def open(self, thread: Thread, call: Syscall) -> Thread:
        folder, name = (_AT_FDCWD, call.args[0]) if call.name == "open" else call.args[:2]
        base = "cwd" if as_int(folder) == _AT_FDCWD else f"fd/{as_int(folder)}"
        path = os.path.join(procfs.link(f"/proc/{self.pid}/{base}"), procfs.string(self.pid, name))
        kind: Kind = "fifo" if is_fifo(f"/proc/{self.pid}/root{path}") else "other"
        flags = {"open": call.args[1], "openat": call.args[2]}.get(call.name, 0)
        target = Target(kind, path, writing=flags & os.O_ACCMODE == os.O_WRONLY)
        return thread._replace(state="blocked", targets=(target,))

    def connect(self, thread: Thread, call: Syscall) -> Thread:
        target = self.files.target(self.pid, as_int(call.args[0]))
        if procfs.record(self.pid, call.args[1], "H") == (1,):  # AF_UNIX
            target = target._replace(name=procfs.string(self.pid, call.args[1] + 2) or target.name)
        return thread._replace(state="blocked", targets=(target._replace(kind="connecting"),))

    def lock(self, thread: Thread, call: Syscall) -> Thread:
        if call.name == "fcntl" and as_int(call.args[1]) not in _LOCK_COMMANDS:
            return thread
        target = self.files.lock(self.pid, as_int(call.args[0]))
        return thread._replace(state="blocked", targets=(target,))

    def semaphore(self, thread: Thread, call: Syscall) -> Thread:
        target = Target("lock", f"System V semaphore {as_int(call.args[0])}")
        return thread._replace(state="blocked", targets=(target,), timed=None)

    def poll(self, thread: Thread, call: Syscall) -> Thread:
        address, count, timeout = call.args[:3]
        thread = (
            _milliseconds(thread, timeout)
            if call.name == "poll"
            else self._timespec(thread, timeout)
        )
        size = 8 * min(as_int(count), _MOST_POLLED)
        if len(data := procfs.memory(self.pid, address, size)) < size:
            return thread
        entries = struct.iter_unpack("ih2x", data)
        return self._polling(
            thread, ((fd, bool(mask & POLLOUT)) for fd, mask in entries if fd >= 0)
        )

    def select(self, thread: Thread, call: Syscall) -> Thread:
        count = min(as_int(call.args[0]), _MOST_POLLED)
        fds = []
        for address, writing in ((call.args[1], False), (call.args[2], True)):
            size = (count + 7) // 8 if address else 0
            if len(data := procfs.memory(self.pid, address, size)) < size:
                return thread
            bits = int.from_bytes(data, "little")
            fds += [(fd, writing) for fd in range(count) if bits >> fd & 1]
        per_second = 1e6 if call.name == "select" else 1e9
        return self._polling(self._timespec(thread, call.args[4], per_second), fds)

    def epoll(self, thread: Thread, call: Syscall) -> Thread:
        fine = call.name == "epoll_pwait2"
        thread = (self._timespec if fine else _milliseconds)(thread, call.args[3])
        return self._polling(thread, [(as_int(call.args[0]), False)])

    def io_uring(self, thread: Thread, call: Syscall) -> Thread:
        """The ring does not show which descriptors its requests are for, nor its timeouts."""
        kinds: tuple[Kind, ...] = (*_SOCKETS, "watch")
        return self._among_open(thread, kinds)

    def futex(self, thread: Thread, call: Syscall) -> Thread:
        address, operation, _, timeout = call.args[:4]
        if timeout:
            if operation & _FUTEX_OPERATION == _FUTEX_WAIT:
                thread = self._timespec(thread, timeout)
            else:
                thread = self._deadline(thread, timeout, bool(operation & _FUTEX_REALTIME))
            return thread._replace(state="sleeping", timed=True)
        # Joining a thread does not set the private flag either, so ask where the word lies.
        shared = None if operation & _FUTEX_PRIVATE else self._shared_memory(address)
        if shared is None:
            return thread._replace(state="parked")
        named = shared.startswith("/SYSV") or (shared and not shared.endswith(" (deleted)"))
        if named and not shared.startswith(_POOL_SEMAPHORES):
            # It has a name, so the lock's holder could be any process on the machine.
            return thread._replace(state="blocked", targets=(Target("lock", shared),))
        return thread._replace(state="parked-shared")

    def _shared_memory(self, address: int) -> str | None:
        """The path of the shared mapping that holds this address, if one does."""
        shared = (each for each in procfs.mappings(self.pid) if each.permissions.endswith("s"))
        return next((each.path for each in shared if each.start <= address < each.end), None)

    def sleep(self, thread: Thread, call: Syscall) -> Thread:
        if call.name == "nanosleep":
            thread = self._timespec(thread, call.args[0])
        elif call.args[1] & 1:  # TIMER_ABSTIME
            thread = self._deadline(thread, call.args[2], call.args[0] == time.CLOCK_REALTIME)
        else:
            thread = self._timespec(thread, call.args[2])
        return thread._replace(state="sleeping", timed=True)

    def child(self, thread: Thread, call: Syscall) -> Thread:
        return thread._replace(state="child")

    def signal(self, thread: Thread, call: Syscall) -> Thread:
        if call.name == "rt_sigtimedwait" and call.args[2]:
            return self._timespec(thread, call.args[2])._replace(state="sleeping")
        return thread._replace(state="signal")


def _milliseconds(thread: Thread, register: int) -> Thread:
    timeout = as_int(register)
    return thread._replace(timed=True, timeout_s=timeout / 1000) if timeout >= 0 else thread


_DECODERS: dict[str, Callable[[Waits, Thread, Syscall], Thread]] = {
    name: decode
    for names, decode in {
        "read readv recvfrom recvmsg recvmmsg accept accept4": Waits.read,
        "write writev sendto sendmsg sendmmsg sendfile": Waits.write,
        "splice": Waits.splice,
        "open openat openat2": Waits.open,
        "connect": Waits.connect,
        "flock fcntl": Waits.lock,
        "semop semtimedop": Waits.semaphore,
        "poll ppoll": Waits.poll,
        "select pselect6": Waits.select,
        "epoll_wait epoll_pwait epoll_pwait2": Waits.epoll,
        "io_uring_enter": Waits.io_uring,
        "futex": Waits.futex,
        "nanosleep clock_nanosleep": Waits.sleep,
        "wait4 waitid vfork clone clone3": Waits.child,
        "pause rt_sigsuspend rt_sigtimedwait": Waits.signal,
    }.items()
    for name in names.split()
}

# Kernel functions are renamed and inlined from one release to the next, so these are fragments.
_PLAIN_WCHANS: tuple[tuple[str, State], ...] = (
    ("futex", "parked"),
    ("do_wait", "child"),
    ("clone", "child"),
    ("sigsuspend", "signal"),
    ("sigtimedwait", "signal"),
    ("pause", "signal"),
)
_OPEN_BY_WCHAN: tuple[tuple[tuple[str, ...], tuple[Kind, ...]], ...] = (
    (("pipe_",), ("pipe", "fifo")),
    (("accept",), ("listener",)),
    (("tty_read",), ("terminal",)),
    (("unix_", "skb_wait", "sk_wait"), (*_SOCKETS, "pipe")),
    (("wait_woken", "poll", "select"), (*_SOCKETS, "watch", "terminal")),
)
