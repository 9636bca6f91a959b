"""What the work waits for decides the cause, and not what ticks or listens beside it."""

import pytest
from samples import PORT, diagnosed, process, stack, thread

from pulse.diagnose.answers import Answer, Frame, Leftover, Stack
from pulse.diagnose.heartbeats import is_heartbeat
from pulse.platform.evidence.model import Target, Traffic

ASLEEP = thread("sleeping", timed=True, timeout_s=1)
IDLE = Target("connection", "127.0.0.1:5432", traffic=Traffic(5, 5))
TASK = stack("unknown", task=True)


def waiting_in(file, function):
    frames = (Frame(file, 1, function), Frame("app.py", 1, "main", own=True))
    return Stack("main", frames, "timer", main=True)


@pytest.mark.parametrize(
    ("code", "ticks"),
    [
        ("def report():\n  while True:\n    sleep(1)\ndef other():\n  done.set()", True),
        ("def poll():\n  while True:\n    sleep(1)\n    if up(): ready.set()", False),
        ("def poll():\n  while not up():\n    sleep(1)", False),
        ("def once():\n  work()\n  sleep(60)", False),
        ("func sweep() {\n for {\n  select {\n  case <-t.C:\n  case <-stop:\n   return\n", True),
        ("go func() {\n defer wg.Done()\n for range t.C {\n }\n}()", False),
        ("new Thread(() -> {\n while (true) {\n  Thread.sleep(1000);\n }\n})", True),
    ],
)
def test_a_heartbeat_loops_for_ever_and_wakes_nobody(project, code, ticks):
    (project / "code").write_text(code)
    assert is_heartbeat(Stack("t", (Frame(str(project / "code"), 3, own=True),), "timer")) is ticks


@pytest.mark.parametrize(
    ("call", "worker", "cause"),
    [
        ("ThreadPoolExecutor.awaitTermination", "lock", "deadlock"),
        ("join", "result", "deadlock"),
        ("join", "timer", "sleeping"),
        ("Thread.sleep", "lock", "sleeping"),
    ],
)
def test_a_join_with_a_timeout_is_as_stuck_as_the_thread_it_joins(call, worker, cause):
    answer = Answer(10, (waiting_in("lib", call), stack(worker)))
    assert diagnosed(process(10, "job", ASLEEP), answers=[answer])["cause"] == cause


def test_so_is_a_wait_for_a_child():
    parent = process(10, "job", ASLEEP)
    cat = process(11, "cat", thread("blocked", Target("pipe", fd=0, peers=(10,))), parent=10)
    answer = Answer(10, (waiting_in("subprocess.py", "_wait"),))
    assert diagnosed(parent, cat)["pid"] == 10
    assert diagnosed(parent, cat, answers=[answer])["pid"] == 11


@pytest.mark.parametrize(("parent", "cause"), [(10, "pipe"), (1, "sleeping")])
def test_a_full_pipe_is_the_fault_only_if_the_sleeper_started_its_writer(parent, cause):
    writes = thread("blocked", Target("pipe", fd=1, writing=True, peers=(10,)))
    tree = process(10, "reader", ASLEEP, age_s=1), process(11, "seq", writes, parent=parent)
    assert diagnosed(*tree)["cause"] == cause


@pytest.mark.parametrize(
    ("wait", "answer", "advice"),
    [
        (ASLEEP, Answer(10, (TASK,), (Leftover("thread"),), fake_timers=True), "fake clock"),
        (thread("polling", IDLE), Answer(10, (TASK,), (Leftover("queued"),)), "resume()"),
        (thread("polling", IDLE), Answer(10, (stack("result", main=True),)), "nothing free"),
    ],
    ids=["fake timers", "an agent with no socket free", "a goroutine beside an idle connection"],
)
def test_what_looks_like_sleep_or_the_network_may_be_a_deadlock(wait, answer, advice):
    found = diagnosed(process(10, "job", wait), answers=[answer])
    assert found["cause"] == "deadlock"
    assert advice in found["advice"]


def test_a_lost_promise_is_not_finished_work():
    answer = Answer(10, (TASK,), (Leftover("connection"),), finished=True)
    found = diagnosed(process(10, "node a.js", thread("polling", IDLE)), answers=[answer])
    assert (found["cause"], found["finished"]) == ("deadlock", False)


def test_a_server_that_a_script_waits_for_is_not_for_pulse_start():
    script = process(10, "sh test.sh", thread("signal"))
    server = process(11, "api", thread("polling", PORT), parent=10)
    found = diagnosed(script, server, answers=[Answer(10)], command=["sh", "test.sh"])
    assert found["advice"].startswith("give `wait` the pids")


def test_a_parent_that_listens_to_its_child_is_no_server():
    hears = thread("polling", PORT, Target("accepted", peers=(11,)))
    assert diagnosed(process(10, "tsx", hears), process(11, "node", ASLEEP, parent=10))["pid"] == 11


@pytest.mark.parametrize(
    ("code", "wait", "cause"),
    [
        ("while os.path.exists(LOCK_FILE):\n  sleep(1)", ASLEEP, "lock"),
        ("until mkdir .lock; do\n  sleep 1", ASLEEP, "lock"),
        ("with lock:\n  sleep(1)", ASLEEP, "sleeping"),
        ("while not exists(block):\n  sleep(1)", ASLEEP, "sleeping"),
        ("const reply = await fetch(url)\nawait reply.text()", thread("polling", IDLE), "network"),
    ],
)
def test_the_code_around_a_wait_can_say_what_it_is_for(project, code, wait, cause):
    (project / "code").write_text(code)
    place = Frame(str(project / "code"), 2, own=True)
    answer = Answer(10, (Stack("main", (place,), task=True),))
    assert diagnosed(process(10, "job", wait), answers=[answer])["cause"] == cause
