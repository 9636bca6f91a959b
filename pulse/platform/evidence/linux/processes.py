"""One look at some processes and all their threads."""

import os
import signal
from collections import Counter
from collections.abc import Iterable, Iterator

from pulse.platform.evidence.linux import procfs, runtimes, syscalls
from pulse.platform.evidence.linux.descriptors import Descriptors
from pulse.platform.evidence.linux.far_ends import FarEnds
from pulse.platform.evidence.linux.waits import Waits
from pulse.platform.evidence.linux.wakers import with_hidden_wakers
from pulse.platform.evidence.model import ProcessSample, Target, Thread
from pulse.platform.linux import command_line_of_entry, entry, inspect_entry, pid_of

#: How long SQLite sleeps between tries, once it has been busy for a moment.
_SQLITE_RETRY_S = 0.1
_CROWD, _OF_A_KIND = 100, 16


def representatives(pids: list[int]) -> list[int]:
    """Of a crowd, a few of each program in each kind of wait, and their ancestors.

    To tell them apart costs a tenth of what it costs to sample them.
    """
    if len(pids) <= _CROWD:
        return pids
    entries = {entry(pid): pid for pid in pids}
    known = {number: process for number in entries if (process := inspect_entry(number))}
    seen, chosen = Counter[tuple[str, str]](), set[int]()
    for number, process in sorted(known.items()):
        seen[kind := (process.name, procfs.text(f"/proc/{number}/wchan"))] += 1
        above = number
        while seen[kind] <= _OF_A_KIND and above in known and above not in chosen:
            chosen.add(above)
            above = known[above].parent
    return [pid for number, pid in entries.items() if number in chosen]


def sample(pids: Iterable[int], thorough: bool = False) -> list[ProcessSample]:
    """Describe those of `pids` that are alive.

    `thorough` costs more. It follows their connections and pipes to other processes, and looks
    for the ways to be woken that the kernel does not show.
    """
    # Everything below here goes by the numbers in /proc, which a sandbox may not share.
    entries = {entry(pid): pid for pid in pids}
    files = Descriptors(entries)
    found = [process for number in entries if (process := _process(number, files))]
    if thorough:
        far_ends = FarEnds(files, lambda number: _process(number, Descriptors([number, *entries])))
        found = [far_ends.add_to(with_hidden_wakers(process)) for process in found]
    return [each if entries[each.pid] == each.pid else _renumbered(each) for each in found]


def _renumbered(process: ProcessSample) -> ProcessSample:
    def target(one: Target) -> Target:
        remote = _renumbered(one.remote) if one.remote and pid_of(one.remote.pid) else None
        return one._replace(peers=tuple(map(pid_of, one.peers)), remote=remote)

    def thread(one: Thread) -> Thread:
        first = pid_of(process.pid) if one.id == process.pid else one.id
        return one._replace(id=first, targets=tuple(map(target, one.targets)))

    return process._replace(
        pid=pid_of(process.pid),
        parent=pid_of(process.parent),
        threads=tuple(map(thread, process.threads)),
        contested=tuple(map(target, process.contested)),
    )


def _process(pid: int, files: Descriptors) -> ProcessSample | None:
    process = inspect_entry(pid)
    tids = procfs.numbers(f"/proc/{pid}/task")
    statuses = {tid: procfs.text(f"/proc/{pid}/task/{tid}/status") for tid in tids}
    # A process whose first thread has ended looks like a zombie, and its others run on.
    statuses = {t: s for t, s in statuses.items() if procfs.field(s, "State")[:1] not in "ZX"}
    if not process or not statuses:
        return None
    io = procfs.text(f"/proc/{pid}/io")
    status = next(iter(statuses.values()))
    caught, ignored = (int(procfs.field(status, name) or "0", 16) for name in ("SigCgt", "SigIgn"))
    if process.name == "zsh":  # It always handles HUP, to pass it on to its jobs.
        caught &= ~(1 << signal.SIGHUP - 1)
    # Its memory and descriptors then show only under the id of a thread that is left.
    view = pid if pid in statuses else next(iter(statuses))
    threads, own = _threads(view, statuses, files, 0 if _is_blanket(caught, ignored) else caught)
    return ProcessSample(
        pid,
        parent=process.parent,
        name=os.fsencode(process.name).decode(errors="replace"),
        argv=tuple(command_line_of_entry(view)),
        started=process.started,
        age_s=procfs.age_s(pid),
        cpu_s=process.cpu_s,
        io_bytes=sum(int(procfs.field(io, name) or 0) for name in ("rchar", "wchar")),
        threads=threads,
        contested=tuple(_contested(pid, threads, files)),
        # alarm() cannot be seen, but a handler for it can.
        alarmed=_catches(own, signal.SIGALRM) or bool(procfs.read(f"/proc/{pid}/timers")),
        expects_signal=_expects_signal(own),
        handles_stop=_catches(own, signal.SIGTERM),
        dead_children=tuple(_dead_children(pid, tids)),
        minds_children=_catches(caught, signal.SIGCHLD),
        missing=_missing(view, threads),
    )


def _threads(
    pid: int, statuses: dict[int, str], files: Descriptors, caught: int
) -> tuple[tuple[Thread, ...], int]:
    """With those of the `caught` signals that are the program's own."""
    program = procfs.read(f"/proc/{pid}/exe", 4096)
    names = {tid: procfs.field(status, "Name") for tid, status in statuses.items()}
    runtime = runtimes.identify(pid, program, list(names.values()))
    table, waits, threads = syscalls.names_for(program), Waits(pid, files), []
    calls = []
    for tid, status in statuses.items():
        counts = (procfs.field(status, f"{how}voluntary_ctxt_switches") for how in ("", "non"))
        thread = Thread(tid, "unknown", switches=sum(int(n or 0) for n in counts), name=names[tid])
        line = procfs.text(f"/proc/{pid}/task/{tid}/syscall")
        letter = "R" if line.startswith("running") else procfs.field(status, "State")[:1]
        call = syscalls.parse(line, table)
        calls += [call] if call else []
        thread = _wait(waits, thread, letter, call)
        threads.append(runtimes.refine(runtime, pid, thread, call))
    return tuple(threads), runtimes.own_signals(runtime, pid, caught, calls)


def _contested(pid: int, threads: tuple[Thread, ...], files: Descriptors) -> Iterator[Target]:
    timed = [thread for thread in threads if thread.timed and not thread.housekeeping]
    if timed:
        yield from files.contested(pid)
    if any("nanosleep" in one.call and one.timeout_s == _SQLITE_RETRY_S for one in timed):
        yield from files.contested_by_itself(pid)


def _wait(waits: Waits, thread: Thread, letter: str, call: syscalls.Syscall | None) -> Thread:
    if letter == "R":
        return thread._replace(state="running")
    wchan = procfs.text(f"/proc/{waits.pid}/task/{thread.id}/wchan").removeprefix("0")
    forking = call.name.startswith(("vfork", "clone")) if call else "clone" in wchan
    if letter == "D" and not forking:  # The parent of a vfork is in D too.
        # Whatever holds this thread would hold us as well, if we looked at its file.
        return thread._replace(state="disk", call=wchan or (call.name if call else ""))
    thread = waits.of(thread, call, wchan) if call else waits.guess(thread, wchan)
    if letter in "Tt":
        return thread._replace(state="stopped", timed=False, traced=letter == "t")
    return thread


def _catches(mask: int, *signals: int) -> bool:
    return all(mask >> (number - 1) & 1 for number in signals)


def _is_blanket(caught: int, ignored: int) -> bool:
    """Handlers for every fatal signal are there to clean up, and show nothing to be expected."""
    # Under nohup or `&` these two are ignored from the start, and programs leave them so.
    inherited = _catches(caught | ignored, signal.SIGHUP, signal.SIGQUIT)
    usual = inherited and _catches(caught, signal.SIGTERM, signal.SIGPIPE)
    return usual or _catches(caught, signal.SIGXCPU, signal.SIGTERM)


def _expects_signal(own: int) -> bool:
    reloads = _catches(own, signal.SIGHUP) and not _catches(own, signal.SIGTERM)
    free = (signal.SIGUSR1, signal.SIGUSR2, *range(signal.SIGRTMIN, signal.SIGRTMAX + 1))
    return reloads or any(_catches(own, number) for number in free)


def _dead_children(pid: int, tids: list[int]) -> Iterator[tuple[int, int]]:
    listed = " ".join(procfs.text(f"/proc/{pid}/task/{tid}/children") for tid in tids[:64])
    for child in map(int, listed.split()[:64]):
        if procfs.stat_field(child, 3) == "Z" and (
            status := int(procfs.stat_field(child, 52) or 0)
        ):
            yield child, -(status & 0x7F) or status >> 8


def _missing(pid: int, threads: tuple[Thread, ...]) -> str:
    if not any(thread.inferred for thread in threads):
        return ""
    if not procfs.link(f"/proc/{pid}/exe"):
        return "it belongs to another user or has made itself private, so only root may inspect it"
    if not procfs.read(f"/proc/{pid}/syscall"):
        return f"/proc/{pid}/syscall is closed to all but root, as kernel.yama.ptrace_scope can ask"
    return "the kernel does not show which descriptor this kind of wait is for"
