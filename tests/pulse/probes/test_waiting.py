"""The wait itself, the checks on ports, sockets and files, and liveness."""

import itertools
import socket
import threading
from pathlib import Path

import pytest
from harness import free_port

import pulse as package
from pulse import api
from pulse.base.addresses import Address
from pulse.platform.ports import ListeningSocket
from pulse.probes import checks
from pulse.probes.liveness import Liveness
from pulse.probes.waiting import CheckResult, ReadyCheck, wait_for
from pulse.runs.spec import Spec
from pulse.services import ownership


class Scripted(ReadyCheck):
    """Sees these things in turn, and then the last for ever."""

    kind = target = "scripted"
    every = 0.001

    def __init__(self, *holds):
        self.script, self.looks = itertools.chain(holds, itertools.repeat(holds[-1])), 0

    def look(self, within):
        self.looks += 1
        return CheckResult(next(self.script), f"look {self.looks}")


def test_checks_must_hold_together_not_one_after_the_other():
    early, late = Scripted(True, False), Scripted(False, False, True)
    outcome = wait_for([early, late], 0.5)
    assert (outcome.ready, outcome.exit_code) == (False, 124)


def test_a_check_that_holds_is_not_repeated_while_another_is_awaited():
    early, late = Scripted(True), Scripted(*[False] * 10, True)
    assert wait_for([early, late], 20).ready
    assert early.looks == 2


def test_once_takes_one_look_and_fails_with_1():
    check = Scripted(False, True)
    assert (wait_for([check], 20, once=True).exit_code, check.looks) == (1, 1)


def test_a_resolver_that_never_answers_does_not_hold_the_wait(monkeypatch):
    release = threading.Event()

    def hang(*_, **__):
        release.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    try:
        with pytest.raises(package.PulseError, match=r"lookup of db\.invalid"):
            api.wait_port("db.invalid:1", timeout=0.2)
        with pytest.raises(package.PulseError, match="lookup of its name"):
            api.probe("http://db.invalid/", timeout=0.2)
    finally:
        release.set()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_localhost_is_either_family(host):
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        server = socket.create_server((host, 0), family=family)
    except OSError:
        pytest.skip("no IPv6 here")
    with server:
        port = server.getsockname()[1]
        assert api.wait_port(port).ready
        with pytest.raises(package.PulseError, match="still open") as failure:
            api.wait_port(port, free=True, timeout=0.3)
    assert failure.value.exit_code == 124
    assert api.wait_port(port, free=True).ready


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="no Unix sockets")
def test_a_socket_file_that_nobody_serves_is_not_ready():
    check = checks.SocketOpen(str(Path("app.sock").absolute()))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("app.sock")
        server.listen()
        assert wait_for([check], 20, once=True).ready
    assert wait_for([check], 20, once=True).checks[0]["seen"] == "connection refused"


def test_a_file_must_have_content_and_stop_growing(monkeypatch):
    def seen():
        return wait_for([checks.FileSettled("out")], 20, once=True).checks[0]["seen"]

    def grow(_seconds):
        with open("out", "a") as file:
            file.write("x")

    assert seen() == "no such file or directory"
    Path("out").touch()
    assert seen() == "empty"
    grow(0)
    with monkeypatch.context() as patch:
        patch.setattr(checks.time, "sleep", grow)
        assert seen() == "still growing, at 2 bytes"
    assert not checks.FileSettled("out").look(within=0.01).holds
    assert api.probe(file=Path("out")).checks[0]["seen"] == "2 bytes"


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"url": "localhost:80"},
        {"file": "a", "expect": 200},
        {"file": "a", "timeout": -1},
        {"match": "x"},
        {"log": "web", "match": "("},
        {"url": "http://localhost", "method": "head", "contains": "x"},
        {"url": "http://localhost", "ca": __file__},
    ],
)
def test_bad_arguments_are_refused_before_any_wait(arguments):
    with pytest.raises(package.UsageError):
        api.probe(**arguments)


@pytest.mark.parametrize(
    ("host", "listening", "blamed"),
    [
        ("localhost", [("127.0.0.1", 1)], "nobody"),
        ("localhost", [("127.0.0.1", 1), ("::1", 9)], 9),
        ("localhost", [("127.0.0.1", 1), ("0.0.0.0", 9)], 9),
        ("localhost", [("127.0.0.1", 1), ("127.0.0.53", 9)], "nobody"),
        ("127.0.0.1", [("127.0.0.1", 1), ("::1", 9)], "nobody"),
        ("localhost", [("::", None)], None),
        ("localhost", [], None),
    ],
)
def test_a_port_is_ours_only_if_no_client_could_reach_a_stranger(host, listening, blamed):
    address = Address(host, 80)
    table = [ListeningSocket(where, 80, pid) for where, pid in listening] + [
        ListeningSocket("::", 81, 7)
    ]
    found = ownership.stranger(address, ownership.answering(address, table), {1})
    assert (found.pid if found else "nobody") == blamed


def test_liveness_counts_failures_only_after_a_success_and_at_its_own_pace():
    port, now = free_port(), [0]
    liveness = Liveness(Spec(["x"], ".", live_port=port, live_every=5), lambda: now[0])

    def after(seconds):
        now[0] += seconds
        return liveness.failures_in_a_row()

    assert [after(5), after(5)] == [0, 0]
    for _ in range(2):
        with socket.create_server(("127.0.0.1", port)):
            assert after(5) == 0
        assert [after(1), after(4), after(1), after(5)] == [0, 1, 1, 2]
