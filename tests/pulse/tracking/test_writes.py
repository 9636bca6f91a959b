import os
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from pulse.base.workspace import Workspace
from pulse.platform import details
from pulse.platform.model import Process
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.writes import Writes


def job(monkeypatch, printed, *, written=0, cpu_s=0, pid=0):
    run = Run(Workspace.find(), "job")
    run.workspace.make("logs")
    Path(run.log).write_bytes(printed.encode())
    record = SimpleNamespace(supervised=lambda: [Process(pid, "", cpu_s=cpu_s)])
    monkeypatch.setattr(Run, "read", lambda _run: record)
    monkeypatch.setattr(details, "bytes_written", lambda _pid: written)
    monkeypatch.setattr(details, "bytes_stored", lambda _pid: 0)
    monkeypatch.setattr(details, "files_written", lambda _pid: [])
    return run, os.path.getmtime(run.log)


@pytest.mark.parametrize(
    ("printed", "cpu_s", "counts"),
    [("\r⠹ Building", 0.9, True), ("\r⠹ Building", 0.02, False), ("Building\n", 0.9, False)],
)
def test_a_spinner_is_believed_while_the_job_computes(monkeypatch, printed, cpu_s, counts):
    run, now = job(monkeypatch, printed, cpu_s=cpu_s)
    writes = Writes(run, Spec(["uv"], os.getcwd()), {"counts": [0, 0, now]})
    assert bool(writes.look(now, now + 1).grown) == counts


@pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("PULSE_BACKEND") == "portable",
    reason="needs tcp_info",
)
def test_a_download_counts_before_any_of_it_is_written(monkeypatch):
    run, now = job(monkeypatch, "", pid=os.getpid())
    writes = Writes(run, Spec(["uv"], os.getcwd()), {"counts": [0, 0, now - 1]})
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
        server.accept()[0] as peer,
    ):
        writes.look(now, now)
        for _ in range(100):
            peer.sendall(bytes(1000))
            client.recv(1000, socket.MSG_WAITALL)
        assert writes.look(now, now + 1).grown == (now + 1, "it received data")
        assert not writes.look(now, now + 2).grown


@pytest.mark.parametrize(("max_log", "counts"), [(4096, False), (1 << 30, True)])
def test_a_flood_into_a_log_that_is_being_cut_is_not_data_written(monkeypatch, max_log, counts):
    run, now = job(monkeypatch, "y\n" * 1500, written=10**9)
    writes = Writes(run, Spec(["yes"], os.getcwd(), max_log=max_log), {"counts": [0, 3000, now]})
    assert bool(writes.look(time.time(), now + 1).grown) == counts


@pytest.mark.parametrize(
    ("pages", "heartbeat", "counts"), [(9, 0, 1), (1, 0, 0), (90, 0, 0), (9, 1, 0)]
)
def test_small_files_count_wherever_they_are_written(monkeypatch, pages, heartbeat, counts):
    run, now = job(monkeypatch, "", written=2000)
    monkeypatch.setattr(details, "bytes_stored", lambda _pid: pages * 4096)
    if heartbeat:
        Path("heartbeat").touch()
    writes = Writes(run, Spec(["scrape"], os.getcwd()), {"counts": [0, 0, now]})
    assert bool(writes.look(now - 60, now + 9).grown) == counts
