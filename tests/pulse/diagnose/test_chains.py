"""Following a wait to its end, and advice that fits what is found there."""

import pytest
from samples import PORT, TERMINAL, diagnosed, process, stack, thread

from pulse.diagnose import runners
from pulse.diagnose.answers import Answer, Frame, Leftover, Stack
from pulse.platform.evidence.linux.netlink import traffic
from pulse.platform.evidence.model import Target, Traffic

ASLEEP = thread("sleeping", timed=True, timeout_s=1)
SHELL = process(10, "bash run.sh", thread("child"), age_s=9)


def link(*peers, **more):
    return Target("connection", "127.0.0.1:3000", peers=peers, **more)


def test_a_daemon_matters_only_if_it_holds_a_pipe_that_is_read():
    daemon = process(12, "agent", thread("polling", PORT), age_s=8)
    reader = process(
        10, "bash run.sh", thread("blocked", Target("pipe", fd=3, peers=(12,))), age_s=9
    )
    held = diagnosed(reader, daemon)
    assert (held["cause"], held["pid"], held["finished"]) == ("pipe", 10, False)
    assert ">/dev/null" in held["advice"]
    assert diagnosed(SHELL, process(11, "sleep 9", ASLEEP, parent=10), daemon)["pid"] == 11


def test_a_pool_whose_workers_are_all_idle_has_lost_a_result():
    results = thread("blocked", Target("pipe", fd=5, peers=(10, 11)))
    parent = process(10, "python a.py", thread("parked"), results, dead_children=((12, -9),))
    idle = process(
        11, "python a.py", thread("blocked", Target("pipe", fd=3, peers=(10,))), parent=10
    )
    found = diagnosed(parent, idle)
    assert (found["cause"], found["pid"]) == ("deadlock", 10)
    assert "(pid 12) was killed by" in found["summary"]
    assert diagnosed(parent, idle._replace(threads=(ASLEEP,)))["cause"] == "sleeping"


def test_a_lock_that_an_ancestor_holds_is_not_worth_waiting_for():
    queued = thread("blocked", Target("lock", "a.lock", peers=(10,), holder="bash run.sh"))
    found = diagnosed(SHELL, process(11, "flock a.lock", queued, parent=10))
    assert found["summary"].endswith("which is waiting for it in turn")
    assert "let go of the lock first" in found["advice"]


def test_a_client_is_not_blamed_for_its_deadlocked_server():
    client = process(11, "curl", thread("blocked", link(12)), parent=10)
    found = diagnosed(SHELL, client, process(12, "api", thread("parked"), parent=10))
    assert (found["cause"], found["pid"]) == ("deadlock", 12)
    assert diagnosed(SHELL, client, process(12, "api", ASLEEP, parent=10))["cause"] == "network"


def test_nor_for_a_server_whose_log_nobody_reads():
    logs = thread("blocked", Target("pipe", fd=1, writing=True, peers=(10,)))
    server = process(12, "api", thread("polling", PORT), logs, parent=10)
    found = diagnosed(process(10, "client", thread("blocked", link(12))), server)
    assert (found["cause"], found["pid"]) == ("pipe", 12)


def test_a_server_outside_the_run_is_named_with_what_it_is_doing():
    remote = process(99, "python api.py", thread("parked"))
    found = diagnosed(process(10, "curl", thread("blocked", link(remote=remote))))
    assert "which is python api.py (pid 99) and is deadlocked" in found["summary"]
    assert found["advice"] == "pulse why --pid 99"


@pytest.mark.parametrize(("kind", "offered"), [("connecting", True), ("connection", False)])
def test_only_a_connection_that_never_opened_may_be_unreachable(kind, offered):
    found = diagnosed(process(10, "curl", thread("blocked", Target(kind, "192.0.2.1:443"))))
    assert ("reachable" in found["advice"]) is offered


@pytest.mark.parametrize(("heard_s", "working"), [(0.1, True), (20, False), (None, False)])
def test_bytes_arriving_are_work(heard_s, working):
    reads = thread("blocked", link(traffic=Traffic(heard_s, 30)))
    assert diagnosed(process(10, "python get.py", reads, age_s=30))["working"] is working


@pytest.mark.parametrize(
    ("counts", "owed"),
    [
        ((200, 100, 100, 1, 1), False),
        ((100, 200, 60, 1, 2), True),
        ((200, 200, 200, 1, 1), False),
        ((200, 200, 200, 1, 2), True),
        ((200, 200, 160, 2, 2), True),
        ((9000, 9000, 300, 2, 1), False),
        ((200, 900, 200, 0, 1), True),
        ((900, 900, 900, 0, 0), False),
    ],
)
def test_a_reply_is_owed_to_whoever_spoke_last(counts, owed):
    assert traffic(*counts).owed is owed


@pytest.mark.parametrize(("wakes", "cause"), [(False, "deadlock"), (True, "sleeping")])
def test_a_test_that_no_timer_could_wake_is_not_sleeping(wakes, cause):
    timers = (Leftover("timer", "after 10m", wakes=wakes),)
    answer = Answer(10, (stack("unknown", task=True),), timers, test="opens")
    mocha = process(10, "node bin/mocha", thread("polling", timed=True, timeout_s=600))
    assert diagnosed(mocha, answers=[answer])["cause"] == cause


def test_a_server_with_an_idle_database_connection_is_a_server():
    waits = thread("polling", PORT, link(traffic=Traffic(9, 9)))
    assert diagnosed(process(10, "node api.js", waits))["cause"] == "server"


def test_a_tests_own_server_does_not_hide_its_deadlock():
    test = process(10, "pytest", thread("parked"), thread("blocked", PORT))
    assert diagnosed(test)["cause"] == "deadlock"
    assert diagnosed(test._replace(argv=("java", "App")))["cause"] == "server"


@pytest.mark.parametrize(
    ("main", "other", "cause"),
    [
        ("lock", stack("timer"), "deadlock"),
        ("result", stack("timer", own=False, name="pytest_timeout test_a"), "deadlock"),
        ("result", stack("timer", own=False, daemon=True), "deadlock"),
        ("result", stack("timer"), "sleeping"),
        ("timer", stack("lock"), "sleeping"),
    ],
)
def test_a_heartbeat_does_not_make_a_deadlock_sleep(main, other, cause):
    answer = Answer(10, (stack(main, main=True), other))
    job = process(10, "job", thread("parked"), ASLEEP)
    assert diagnosed(job, answers=[answer])["cause"] == cause


@pytest.mark.parametrize(
    ("wait", "cause"), [("lock", "deadlock"), ("timer", "sleeping"), ("unknown", "unknown")]
)
def test_stacks_give_a_cause_where_the_system_shows_no_waits(wait, cause):
    job = process(10, "job", thread("unknown", timed=None, inferred=True), missing="not shown")
    assert diagnosed(job, answers=[Answer(10, (stack(wait, main=True),))])["cause"] == cause


@pytest.mark.parametrize(
    ("words", "asked", "advice"),
    [
        ("perl /usr/share/debconf/frontend", "Area:", "-- env DEBIAN_FRONTEND=noninteractive make"),
        ("ssh host", "continue connecting (yes/no)?", "StrictHostKeyChecking=accept-new"),
        ("grep -h x", "", "grep was given no file"),
        ("git fetch", "Username:", "credential"),
    ],
)
def test_advice_for_a_prompt_fits_whoever_asks(words, asked, advice):
    found = diagnosed(
        process(10, words, thread("blocked", TERMINAL)), command=["make"], tail=[asked]
    )
    assert advice in found["advice"]


@pytest.mark.parametrize(
    ("command", "test", "alone"),
    [
        ("uv run pytest -x tests", "a.py::t (setup)", "uv run pytest a.py::t"),
        ("python -m unittest -v", "a.A.test_b", "python -m unittest a.A.test_b"),
        ("go test ./...", "TestA/b", "go test ./... -test.run ^TestA$/^b$"),
        ("cargo test", "a::b", "cargo test a::b"),
        ("pytest", "elsewhere/a.py::t", None),
        ("make test", "a.py::t", None),
    ],
)
def test_the_command_for_one_test(project, command, test, alone):
    (project / "a.py").touch()
    assert runners.only(command.split(), test) == (alone and alone.split())


@pytest.mark.parametrize(
    ("port", "said", "cause"),
    [(40335, "", "deadlock"), (40335, "open localhost:40335", "server"), (3000, "", "server")],
)
def test_a_server_that_nobody_can_know_of_is_not_what_is_awaited(port, said, cause):
    node = process(10, "node a.js", thread("polling", Target("listener", f"127.0.0.1:{port}")))
    answer = Answer(10, (stack("unknown", task=True),))
    assert diagnosed(node, answers=[answer], tail=[said])["cause"] == cause


def test_a_goroutine_that_writes_to_its_own_pipe_is_blocked_on_that():
    calls = (Frame("", 1, "runtime.gopark"), Frame("", 1, "os.(*File).Write"))
    answer = Answer(10, (Stack("goroutine 1", calls, "io"),))
    assert diagnosed(process(10, "app", thread("parked")), answers=[answer])["cause"] == "pipe"


def test_a_pipe_that_only_wakes_a_helper_thread_is_not_the_wait():
    reads = thread("blocked", Target("pipe", fd=5, peers=(10,)))
    assert diagnosed(process(10, "python a.py", thread("parked"), reads))["cause"] == "deadlock"
    assert diagnosed(process(10, "python a.py", reads, thread("parked")))["cause"] == "pipe"


@pytest.mark.parametrize(
    ("command", "test", "alone"),
    [
        ("pytest -xq tests", "a.py::t[1]", "pytest a.py::t[1]"),
        ("go test -race ./...", "TestA", "go test -race ./... -test.run ^TestA$"),
        ("cargo test --release", "a::b", "cargo test --release a::b"),
        ("pytest --ds=shop.settings", "a.py::t", None),
        ("pytest", "test_total", None),
        ("cargo test cart", "cart::sums", None),
        ("cargo test", "error", None),
        ("cargo test", "--config=x", None),
        ("go test ./...", "tax/tax.go:3", None),
    ],
)
def test_a_failed_test_is_rerun_only_as_it_ran(project, command, test, alone):
    (project / "a.py").touch()
    assert runners.rerun(command.split(), test) == (alone and alone.split())
