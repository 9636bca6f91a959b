"""What --stuck takes as proof, as doubt and as hope."""

import pytest
from samples import PORT, TERMINAL, process, standstill, thread

from pulse.diagnose import RunContext
from pulse.diagnose.stuck import StuckDetector
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import Target

SERVER = process(10, "serve", thread("polling", PORT))
PARKED = process(10, "job", thread("parked"))
ASKER = process(11, "ask", thread("blocked", TERMINAL._replace(mode="line")), parent=10)
TICKS = thread("sleeping", timed=True, timeout_s=0.1)


@pytest.mark.parametrize(
    ("waiter", "said"),
    [
        (SERVER, ""),
        (SERVER, "Listening on :3000, waiting for the callback"),
        (process(10, "node wait.js", thread("polling", Target("watch", "out"))), ""),
        (PARKED._replace(handles_stop=True), ""),
    ],
)
def test_a_wait_that_an_outsider_could_end_gets_a_minute(waiter, said):
    soon, late = (standstill(waiter, seconds=seconds, tail=[said]) for seconds in (50, 60))
    assert (soon.dead_s, soon.stuck_s, late.stuck_s) == (50, 0, 60)


def test_a_server_that_says_it_is_one_does_not():
    found = standstill(SERVER, tail=["Serving HTTP on 0.0.0.0 port 3000"])
    assert (found.stuck_s, found.serving_s) == (3, 3)


def test_a_program_that_expects_a_signal_is_never_stuck():
    assert standstill(PARKED._replace(expects_signal=True), seconds=900).dead_s == 0


def test_a_server_that_ticks_is_serving_and_an_attended_prompt_is_asking_and_neither_is_dead():
    ticking = standstill(process(10, "vite", thread("polling", PORT, timed=True)))
    asking = standstill(ASKER, attended=True)
    assert (ticking.serving_s, ticking.dead_s, asking.asking_s, asking.dead_s) == (3, 0, 3, 0)


@pytest.mark.parametrize(("due_s", "stuck_s"), [(590, 3), (500, 0), (None, 0)])
def test_the_alarm_of_go_test_is_told_from_a_timer_of_the_tests_own(due_s, stuck_s):
    poller = thread("polling", Target("wakeup"), timed=True, due_s=due_s)
    test = process(10, "app.test -test.timeout=10m0s", thread("parked"), poller, age_s=10)
    assert standstill(test).stuck_s == stuck_s


@pytest.mark.parametrize(
    ("due_s", "name", "stuck_s"), [(55, "a_test", 3), (7, "a_test", 0), (55, "suite", 0)]
)
def test_the_timer_of_rusts_harness_is_told_from_a_tests_own(due_s, name, stuck_s):
    harness = thread("sleeping", timed=True, due_s=due_s, call="futex", name="suite")
    suite = process(10, "suite", harness, thread("parked", name=name), age_s=5)
    assert standstill(suite, tail=["running 2 tests"]).stuck_s == stuck_s


def test_a_launchers_timers_do_not_count_unless_its_child_is_waiting_for_it():
    cargo = process(10, "cargo build", TICKS, minds_children=True)
    assert standstill(cargo, process(11, "build", thread("parked"), parent=10)).stuck_s == 3
    helper = process(11, "helper", thread("blocked", Target("pipe", fd=0, peers=(10,))), parent=10)
    assert standstill(cargo, helper).stuck_s == 0


@pytest.mark.parametrize(
    ("lines", "quiet", "stuck_s"),
    [
        (["⠋ installing 1s", "⠙ installing 2s", "⠹ installing 3s"], [0, 0, 0], 2),
        (["copied 1", "copied 2", "copied 3"], [0, 0, 0], 0),
        (["Name?"] * 3, [0, 1, 2], 0),
    ],
    ids=["a spinner", "progress", "a parent with a timeout"],
)
def test_a_prompt_under_a_parent_that_ticks_is_stuck_only_behind_a_spinner(lines, quiet, stuck_s):
    detector, tree = StuckDetector(), SampleTree([process(10, "setup", TICKS), ASKER])
    for now, line in enumerate(lines):
        found = detector.advance(tree, RunContext(tail=[line], quiet_s=quiet[now]), now)
    assert found.stuck_s == stuck_s


@pytest.mark.parametrize(("seconds", "stuck_s"), [(59, 0), (60, 60)])
def test_a_prompt_beside_its_own_spinner_is_given_a_minute(seconds, stuck_s):
    asks, spins = ASKER.threads[0]._replace(id=ASKER.pid), thread("sleeping", timed=True, due_s=0.1)
    detector, tree = StuckDetector(), SampleTree([ASKER._replace(threads=(asks, spins))])
    for now in (0, seconds):
        found = detector.advance(tree, RunContext(tail=["⠋ installing"], quiet_s=0), now)
    assert found.stuck_s == stuck_s


SHELL = process(9, "sh", thread("child"))
OWN_PIPE = Target("pipe", fd=3, peers=(10,))


@pytest.mark.parametrize(
    ("waiter", "dead_s", "stuck_s"),
    [
        (process(10, "cat", thread("blocked", Target("fifo", "jobs"))), 900, 0),
        (PARKED._replace(alarm_s=5), 900, 0),
        (PARKED._replace(alarm_s=2000), 900, 900),
        (process(10, "job", thread("blocked", OWN_PIPE._replace(shared=True))), 0, 0),
    ],
    ids=["a FIFO", "an alarm", "an alarm after the limit", "a pipe that an outsider has"],
)
def test_some_waits_are_worth_a_word_but_never_an_ending(waiter, dead_s, stuck_s):
    found = standstill(SHELL, waiter._replace(parent=9), seconds=900, time_left_s=1000)
    assert (found.dead_s, found.stuck_s) == (dead_s, stuck_s)


@pytest.mark.parametrize(
    ("state", "due_s", "time_left_s", "stuck_s"),
    [
        ("polling", 3600, 600, 3),
        ("polling", 3600, None, 0),
        ("polling", 1e10, None, 3),
        ("polling", 20, 10, 0),
        ("sleeping", 3600, 600, 0),
    ],
)
def test_a_long_timeout_that_the_run_will_not_live_to_see(state, due_s, time_left_s, stuck_s):
    job = process(10, "job", thread(state, timed=True, due_s=due_s))
    assert standstill(job, time_left_s=time_left_s).stuck_s == stuck_s


@pytest.mark.parametrize(("words", "stuck_s"), [("-k 5 10m", 3), ("-k 600 5", 0), ("-v 0.1h", 3)])
def test_timeout_is_left_to_do_its_job_if_it_comes_first(words, stuck_s):
    timeout = process(9, f"timeout {words} job", thread("signal"), alarmed=True)
    assert standstill(timeout, PARKED._replace(parent=9), time_left_s=60).stuck_s == stuck_s
