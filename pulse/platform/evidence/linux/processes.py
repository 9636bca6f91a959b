"""One look at some processes and all their threads."""

import os
import signal
from collections.abc import Iterable

from pulse.platform.evidence.linux import procfs, runtimes, syscalls
from pulse.platform.evidence.linux.descriptors import Descriptors
from pulse.platform.evidence.linux.waits import Waits
from pulse.platform.evidence.model import ProcessSample, Target, Thread
from pulse.platform.linux import command_line_of_entry, entry, inspect_entry, pid_of


def sample(pids: Iterable[int]) -> list[ProcessSample]:
    """Describe those of `pids` that are alive."""
    # Everything below here goes by the numbers in /proc, which a sandbox may not share.
    entries = {entry(pid): pid for pid in pids}
    files = Descriptors(list(entries))
    found = [process for number in entries if (process := _process(number, files))]
    return [each if entries[each.pid] == each.pid else _renumbered(each) for each in found]


def _renumbered(process: ProcessSample) -> ProcessSample:
    def targets(them: tuple[Target, ...]) -> tuple[Target, ...]:
        return tuple(one._replace(peers=tuple(map(pid_of, one.peers))) for one in them)

    return process._replace(
        pid=pid_of(process.pid),
        parent=pid_of(process.parent),
        threads=tuple(one._replace(targets=targets(one.targets)) for one in process.threads),
        contested=targets(process.contested),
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
    # Its memory and descriptors then show only under the id of a thread that is left.
    view = pid if pid in statuses else next(iter(statuses))
    threads = _threads(view, statuses, files)
    asleep = any(thread.timed for thread in threads if not thread.housekeeping)
    return ProcessSample(
        pid,
        parent=process.parent,
        name=os.fsencode(process.name).decode(errors="replace"),
        argv=tuple(command_line_of_entry(view)),
        started=process.started,
        cpu_s=process.cpu_s,
        io_bytes=sum(int(procfs.field(io, name) or 0) for name in ("rchar", "wchar")),
        threads=threads,
        contested=tuple(files.contested(pid)) if asleep else (),
        alarmed=_expects_alarm(caught, ignored) or bool(procfs.read(f"/proc/{pid}/timers")),
        minds_children=_catches(caught, signal.SIGCHLD),
        missing=_missing(view, threads),
    )


def _threads(pid: int, statuses: dict[int, str], files: Descriptors) -> tuple[Thread, ...]:
    program = procfs.read(f"/proc/{pid}/exe", 4096)
    names = {tid: procfs.field(status, "Name") for tid, status in statuses.items()}
    runtime = runtimes.identify(pid, program, list(names.values()))
    table, waits, threads = syscalls.names_for(program), Waits(pid, files), []
    for tid, status in statuses.items():
        counts = (procfs.field(status, f"{how}voluntary_ctxt_switches") for how in ("", "non"))
        thread = Thread(tid, "unknown", switches=sum(int(n or 0) for n in counts), name=names[tid])
        line = procfs.text(f"/proc/{pid}/task/{tid}/syscall")
        letter = "R" if line.startswith("running") else procfs.field(status, "State")[:1]
        call = syscalls.parse(line, table)
        thread = _wait(waits, thread, letter, call)
        threads.append(runtimes.refine(runtime, pid, thread, call))
    return tuple(threads)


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


def _expects_alarm(caught: int, ignored: int) -> bool:
    """alarm() cannot be seen, but a handler for it can. One for every signal means nothing."""
    # Under nohup or `&` these two are ignored from the start, and programs leave them so.
    inherited = _catches(caught | ignored, signal.SIGHUP, signal.SIGQUIT)
    blanket = inherited and _catches(caught, signal.SIGTERM, signal.SIGPIPE)
    return _catches(caught, signal.SIGALRM) and not blanket


def _missing(pid: int, threads: tuple[Thread, ...]) -> str:
    if not any(thread.inferred for thread in threads):
        return ""
    if not procfs.link(f"/proc/{pid}/exe"):
        return "it belongs to another user or has made itself private, so only root may inspect it"
    if not procfs.read(f"/proc/{pid}/syscall"):
        return f"/proc/{pid}/syscall is closed to all but root, as kernel.yama.ptrace_scope can ask"
    return "the kernel does not show which descriptor this kind of wait is for"
