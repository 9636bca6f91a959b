"""Work that is over and is kept alive by a leftover, beside work that only looks so."""

import pytest
from samples import PORT, TERMINAL, diagnosed, process, stack, standstill, thread

from pulse.diagnose.answers import Answer, Leftover
from pulse.platform.evidence.model import Target, Traffic

IDLE = Target("connection", "127.0.0.1:5432", traffic=Traffic(5, 5))
OWED = IDLE._replace(traffic=Traffic(6, 5, owed=True))
MOCHA = {"tail": ["  3 passing (4ms)", ""], "quiet_s": 5}


def loop(words, *targets, age_s=9, **wait):
    return process(10, words, thread("polling", *targets, **wait), age_s=age_s)


@pytest.mark.parametrize(
    ("words", "totals"),
    [
        ("python -m pytest", "===== 1 failed, 2 passed in 0.12s ====="),
        ("python -m unittest", "Ran 3 tests in 0.001s\n\nOK"),
        ("node bin/jest", "Ran all test suites.\nJest did not exit one second after"),
        ("node bin/mocha", "  1 passing\n  1 failing\n" + "  at frame\n" * 20),
        ("./app.test", "PASS"),
        ("ruby suite.rb", "4 runs, 9 assertions, 0 failures, 0 errors"),
    ],
)
def test_a_runner_that_has_printed_its_totals_has_finished(words, totals):
    found = diagnosed(loop(words, PORT), tail=totals.splitlines(), quiet_s=5)
    assert found["finished"]
    assert found["summary"].startswith("the tests have finished, but a server on 127.0.0.1:3000")
    assert found["advice"].startswith("close that server")


@pytest.mark.parametrize(
    ("runner", "after"),
    [
        (loop("node bin/mocha", PORT, age_s=4), []),
        (loop("python -m pytest", PORT), []),
        (loop("node app.js", PORT), ["Listening on :3000"]),
        (loop("node bin/mocha", Target("watch", "src")), ["[mocha] waiting for changes..."]),
        (process(10, "node bin/mocha", thread("running"), age_s=9), []),
    ],
    ids=["started since", "another runner's", "went on to serve", "watch mode", "still at work"],
)
def test_totals_alone_do_not_show_it(runner, after):
    assert not diagnosed(runner, tail=MOCHA["tail"] + after, quiet_s=5)["finished"]


def test_the_leftover_is_named_with_the_runners_own_way_out():
    answer = Answer(10, leftovers=(Leftover("timer", "every 1h"),), finished=True)
    found = diagnosed(loop("node bin/mocha", timed=True), answers=[answer], **MOCHA)
    assert "a timer (every 1h) keeps mocha (pid 10) alive" in found["summary"]
    assert found["advice"] == "clear or unref() that timer; until then, mocha --exit"


def test_a_script_whose_main_has_returned_has_finished_unless_its_threads_are_deadlocked():
    script = process(10, "python app.py", thread("parked"), thread("parked"))
    left = Answer(10, (stack("result"),), (Leftover("thread", "flusher"),), finished=True)
    assert "the thread flusher keeps" in diagnosed(script, answers=[left])["summary"]
    crossed = left._replace(stacks=(stack("lock"), stack("lock")))
    assert not diagnosed(script, answers=[crossed])["finished"]


@pytest.mark.parametrize(
    ("target", "said", "finished"),
    [
        (IDLE, "42", True),
        (OWED, "42", False),
        (IDLE, "migrating", False),
        (PORT, "done", True),
        (PORT, "", False),
        (PORT, "Listening on 3000", False),
        (PORT, "startup complete", False),
        (PORT, "1 of 3 done", False),
    ],
)
def test_an_event_loop_with_nothing_awaited_needs_more_evidence(target, said, finished):
    answers = [Answer(10, finished=True)]
    assert (
        diagnosed(loop("node a.js", target), answers=answers, tail=[said])["finished"] is finished
    )


def test_a_daemon_that_holds_the_pipe_to_tee_is_the_leftover():
    shell = process(10, "sh", thread("child"), age_s=9)
    reads = thread("blocked", Target("pipe", fd=0, peers=(12,)))
    tee = process(11, "tee log", reads, parent=10, age_s=9)
    found = diagnosed(shell, tee, process(12, "redis", thread("polling", PORT), age_s=8), **MOCHA)
    assert "redis (pid 12) was left running and keeps tee (pid 11) alive" in found["summary"]


@pytest.mark.parametrize(
    ("wait", "time_left_s", "stuck"),
    [
        (loop("node bin/mocha", PORT), None, True),
        (loop("node bin/mocha", timed=True, due_s=3600), None, True),
        (loop("node bin/mocha", timed=True, due_s=90), 30, True),
        (loop("node bin/mocha", timed=True, due_s=90), None, False),
        (loop("node bin/mocha", timed=True), 30, False),
        (loop("node bin/mocha", IDLE), 30, False),
        (loop("node bin/mocha", OWED), 30, False),
    ],
)
def test_a_leftover_is_stuck_and_a_slow_teardown_is_not(wait, time_left_s, stuck):
    found = standstill(wait, time_left_s=time_left_s, **MOCHA)
    assert (bool(found.stuck_s), found.serving_s) == (stuck, 0)


@pytest.mark.parametrize(
    ("line", "over"), [("Sent. Done.", True), ("Done. Again? [y/n]", False), ("Name", False)]
)
def test_a_terminal_that_is_still_read_after_the_last_word_is_a_leftover(line, over):
    found = diagnosed(loop("node a.js", TERMINAL), answers=[Answer(10, finished=True)], tail=[line])
    assert (found["finished"], "readline" in found["advice"]) == (over, over)


@pytest.mark.parametrize(("name", "over"), [("after 30m", True), ("after 200ms", False)])
def test_a_far_timer_that_nothing_awaits_is_a_leftover(name, over):
    answer = Answer(10, leftovers=(Leftover("timer", name),), finished=True)
    found = diagnosed(loop("node a.js", timed=True), answers=[answer], tail=["12 rows"])
    assert found["finished"] is over


@pytest.mark.parametrize(
    ("words", "said", "over"),
    [("python -m pytest", "1 passed in 0.1s", True), ("python app.py", "12 rows", False)],
)
def test_a_thread_that_computes_is_a_leftover_only_after_the_totals(words, said, over):
    job = process(10, words, thread("parked"), thread("running"), age_s=9)
    answer = Answer(10, (stack("running"),), finished=True)
    assert diagnosed(job, answers=[answer], tail=[said], quiet_s=5)["finished"] is over
