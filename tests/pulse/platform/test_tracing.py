"""Finding a tree without a subreaper, in a made-up process table; and psutil as on macOS."""

import os
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from pulse.platform import portable, processes
from pulse.platform.model import MARKER_VARIABLE, Process

SUPERVISOR, ROOT = Process(5_000_010, "100"), 5_000_011


@pytest.fixture
def machine(monkeypatch):
    """`add` puts a process in the table. `read` lists those whose environment was read."""
    table, sessions, marked, read = {}, {}, set(), []

    def add(pid, *, session, parent=1, started=200, marker=False):
        table[pid], sessions[pid] = Process(pid, str(started), parent), session
        marked.update([pid] * marker)

    def environment(pid):
        read.append(pid)
        return {MARKER_VARIABLE: "outer ours"} if pid in marked else {}

    monkeypatch.setattr(processes, "_sessions", lambda: {pid: sessions[pid] for pid in table})
    monkeypatch.setattr(processes, "inspect", table.get)
    monkeypatch.setattr(processes, "environment", environment)
    tracer = processes.Tracer("ours", SUPERVISOR)

    def look():
        return {member.pid % 100 for member in tracer.members(sessions=[ROOT])}

    add(ROOT, session=ROOT)
    return SimpleNamespace(add=lambda n, **facts: add(5_000_000 + n, **facts), look=look, read=read)


def test_an_orphan_with_no_marker_is_known_by_a_session_that_a_member_began(machine):
    machine.add(20, session=ROOT)
    machine.add(31, session=30, marker=True)
    machine.add(32, session=30)
    machine.add(40, session=40)
    assert machine.look() == {11, 20, 31, 32}


def test_an_older_daemon_is_not_claimed_through_a_worker_that_borrowed_the_marker(machine):
    machine.add(5, session=4, started=50)
    machine.add(30, session=4, parent=5_000_005, marker=True)
    assert machine.look() == {11}


def test_a_strangers_environment_is_not_read_at_every_look(machine):
    machine.add(5, session=5, started=50)
    machine.add(40, session=40)
    for _ in range(5):
        machine.look()
    assert machine.read == [5_000_040] * 2


def test_the_kernel_is_no_process():
    assert portable.inspect(0) is None
    assert not portable.send(Process(0, "0.00"), 0)


@pytest.mark.skipif(psutil.version_info < (7, 1), reason="it has only one start time to give")
def test_a_corrected_clock_changes_no_identity(monkeypatch):
    before, usual = portable.inspect(os.getpid()), psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: usual(self) + 2)
    assert portable.inspect(os.getpid()).identity == before.identity


def test_an_environment_that_breaks_psutil_is_empty(monkeypatch):
    def fail(_self):
        raise SystemError("returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "environ", fail)
    assert portable.environment(os.getpid()) == {}


def test_a_fork_is_not_charged_for_its_parents_memory(monkeypatch):
    def refuse(self):
        raise psutil.AccessDenied(self.pid)

    monkeypatch.setattr(psutil.Process, "memory_full_info", refuse)
    monkeypatch.setattr(portable, "_footprint", lambda _: 0)
    monkeypatch.setattr(portable, "inspect", lambda pid: Process(pid, "", memory_bytes=60))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        fork = Process(os.getpid(), "", parent=os.getpid(), memory_bytes=70)
        assert portable.fair_memory(fork) == 10
        assert portable.fair_memory(fork._replace(pid=other.pid)) == 70


def test_each_member_is_watched_for_forks_and_a_new_one_brings_a_second_look(monkeypatch):
    from pulse.platform.posix import tree

    watched, waits = [], []

    def control(changes, _most, timeout=None):
        (watched if changes else waits).extend(changes or [timeout])
        if len(waits) == 3:
            raise OSError

    flags = dict.fromkeys(("KQ_FILTER_PROC", "KQ_EV_ADD", "KQ_EV_CLEAR", "KQ_NOTE_FORK"), 1)
    bsd = SimpleNamespace(
        kqueue=lambda: SimpleNamespace(control=control), kevent=lambda pid, *_: pid, **flags
    )
    monkeypatch.setattr(tree, "select", bsd)
    looks = iter([[7], [7], [7, 8]])
    tree._follow_forks(lambda: [Process(pid, "") for pid in next(looks)])
    assert (watched, waits) == ([7, 8], [0, 1, 0])
