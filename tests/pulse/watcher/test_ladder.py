import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulse.base.units import utc
from pulse.tracking.model import Pause, Progress
from pulse.watcher.ladder import climb
from pulse.watcher.model import Alerted, Policy, Recovery, RunState, WatchEvidence

NOW = 100_000.0
POLICY = Policy(threshold=60, every=10, cooldown=300)
RECOVERING = POLICY._replace(recover="restart", max_attempts=2, max_elapsed=1000)
RECOVERY = Recovery((), False, True, {"restart": "again", "resume": "go on"}, "/here", "stop")
RUNNING, NO_PAUSE, FROZEN = RunState("running"), Pause(), NOW - 100
IN_DATE = Pause("declared", "quota", until=NOW + 5, written=NOW - 50)
EXPIRED = Pause("declared", "quota", until=NOW - 70, written=NOW - 90)


def seen(life=RUNNING, pause=NO_PAUSE, recovery=RECOVERY, moved=FROZEN, **progress):
    return WatchEvidence(life, pause, Progress(moved, **progress), recovery)


def first(evidence, policy=POLICY):
    return climb(evidence, policy, Alerted(), NOW)


CASES = {
    "a stray report": (seen(stranger="b", moved=NOW - 5), 4, "healthy", False),
    "a lasting mismatch": (seen(stranger="b"), 1, "foreign", True),
    "a mismatch while paused": (seen(stranger="b", pause=IN_DATE), 3, "paused", False),
    "a copied record": (seen(RunState("foreign")), 1, "foreign", True),
    "ended": (seen(RunState("ended")), 2, "terminal", False),
    "ended, whatever the files say": (
        seen(RunState("ended"), Pause("rejected"), stranger="b", struck_out="x", unknown="y"),
        *(2, "terminal", False),
    ),
    "cancelled": (seen(RunState("cancelled")), 2, "terminal", False),
    "lost": (seen(RunState("lost"), IN_DATE), 2, "lost", True),
    "unreadable record": (seen(RunState("unreadable")), 2, "unreadable-record", True),
    "failed disarm": (seen(RunState("still-armed")), 2, "failed-disarm", True),
    "paused": (seen(pause=IN_DATE, struck_out="x"), 3, "paused", False),
    "rejected pause": (seen(pause=Pause("rejected"), moved=NOW), 3, "rejected-pause", True),
    "a pause briefly unreadable": (seen(pause=Pause("unknown"), moved=NOW), 3, "unknown", False),
    "unreadable pause": (seen(pause=Pause("unknown")), 3, "unknown", True),
    "advanced": (seen(moved=NOW), 4, "healthy", False),
    "healthy silence": (seen(moved=NOW - 59.9), 4, "healthy", False),
    "a pause just expired": (seen(pause=EXPIRED._replace(until=NOW - 1)), 4, "healthy", False),
    "an interval later": (seen(pause=EXPIRED._replace(until=NOW - 10)), 5, "expired-pause", True),
    "a pause just cleared": (seen(pause=Pause(until=NOW - 1)), 4, "healthy", False),
    "unreadable progress": (seen(unknown="gone"), 4, "unknown", True),
    "progress briefly unreadable": (seen(unknown="gone", moved=NOW), 4, "unknown", False),
    "three strikes, at once": (seen(moved=NOW, struck_out="x"), 4, "three-strikes", True),
    "at the threshold": (seen(moved=NOW - 60), 5, "silent-stall", True),
    "a few last words": (seen(moved=NOW - 60, printed=NOW - 58), 5, "silent-stall", True),
    "the log grows": (seen(printed=NOW - 1), 5, "noisy-stall", True),
    "expired pause": (seen(pause=EXPIRED), 5, "expired-pause", True),
    "advanced after its pause": (seen(pause=EXPIRED, moved=NOW - 65), 5, "silent-stall", True),
}


@pytest.mark.parametrize("case", CASES)
def test_the_first_rung_that_decides_gives_the_outcome(case):
    evidence, *expected = CASES[case]
    wake = first(evidence)
    assert [wake.rung, wake.outcome, wake.alert] == expected
    assert wake.proposal is None
    assert bool(first(evidence, RECOVERING).proposal) == (wake.rung == 5)


def series(*steps, policy=POLICY):
    alerted = Alerted()
    for later, evidence in steps:
        wake = climb(evidence, policy, alerted, NOW + later)
        alerted = wake.alerted
        yield wake


def test_cooldown_keeps_the_outcome_and_counts_from_the_last_alert():
    wakes = list(series(*((later, seen()) for later in (0, 200, 299, 300, 600))))
    assert {wake.outcome for wake in wakes} == {"silent-stall"}
    assert [wake.alert for wake in wakes] == [True, False, False, True, True]
    assert [wake.escalation for wake in wakes] == [False, False, False, False, True]


@pytest.mark.parametrize(
    "other", [seen(printed=NOW), seen(moved=NOW - 61), seen(RunState("lost")), seen(struck_out="x")]
)
def test_cooldown_never_hides_a_different_signal(other):
    assert [wake.alert for wake in series((0, seen()), (1, other), (2, other))] == [1, 1, 0]


def test_a_rejected_pause_or_no_cooldown_alerts_on_every_wake():
    rejected = seen(pause=Pause("rejected"))
    assert all(wake.alert for wake in series((0, rejected), (1, rejected)))
    uncooled = POLICY._replace(cooldown=None)
    assert all(wake.alert for wake in series((0, seen()), (0, seen()), policy=uncooled))


@pytest.mark.parametrize("trouble", [{"pause": Pause("unknown")}, {"absent": "typo.txt"}])
def test_a_file_that_stays_unreadable_while_the_job_moves_alerts_once_in_each_spell(trouble):
    steps = [(later, seen(moved=NOW + later)._replace(**trouble)) for later in range(0, 240, 30)]
    steps[4] = (120, seen(moved=NOW + 120))
    wakes = list(series(*steps))
    assert [wake.alert for wake in wakes] == [0, 0, 1, 0, 0, 0, 0, 1]
    assert {(wake.outcome, wake.stalled) for wake in wakes if wake.alert} == {("unknown", False)}
    assert list(series(*steps, (400, steps[-1][1])))[-1].alert


def test_an_advance_starts_the_count_to_escalation_again():
    steps = (0, seen()), (300, seen()), (600, seen(moved=NOW + 400))
    assert not any(wake.escalation for wake in series(*steps))


def test_strikes_are_a_suspected_stall_only_from_the_threshold():
    assert [first(seen(struck_out="x", moved=t)).stalled for t in (NOW, FROZEN)] == [False, True]


@pytest.mark.parametrize(
    ("policy", "recovery", "words"),
    [
        ({"max_attempts": None}, {}, "give --max-attempts"),
        ({"max_elapsed": None}, {}, "give --max-elapsed"),
        ({}, {"attempts": (NOW - 9, NOW - 8)}, "--max-attempts is spent"),
        ({"max_elapsed": 100}, {}, "--max-elapsed is spent"),
        ({}, {"attempts": (NOW - 1001,)}, "--max-elapsed is spent"),
        ({"retry_spacing": 2000}, {"attempts": (NOW - 1,)}, "--max-elapsed is spent"),
        ({}, {"attempts": None}, "unknown"),
        ({}, {"in_flight": True}, "in flight"),
        ({}, {"in_flight": None}, "unknown"),
        ({"recover": "resume"}, {"checkpoint": False}, "needs a checkpoint"),
        ({"recover": "resume"}, {"checkpoint": None}, "needs a checkpoint"),
    ],
)
def test_a_withheld_proposal_says_why(policy, recovery, words):
    wake = first(seen(recovery=RECOVERY._replace(**recovery)), RECOVERING._replace(**policy))
    assert wake.alert
    assert wake.proposal is None
    assert words in wake.no_proposal


def test_a_cancelled_run_gets_no_proposal():
    assert "cancelled" in first(seen(RunState("cancelled")), RECOVERING).no_proposal


@pytest.mark.parametrize(("retry_at", "earliest"), [(None, NOW + 20), (NOW + 50, NOW + 50)])
def test_a_proposal_gives_what_is_left_and_the_earliest_time(retry_at, earliest):
    evidence = seen(recovery=RECOVERY._replace(attempts=(NOW - 10,)), retry_at=retry_at)
    proposal = first(evidence, RECOVERING._replace(recover="resume", retry_spacing=30)).proposal
    assert (proposal["command"], proposal["cwd"]) == ("go on", "/here")
    assert (proposal["attempts_left"], proposal["elapsed_left_s"]) == (1, 900)
    assert proposal["earliest_at"] == utc(earliest)


times = st.floats(NOW - 500, NOW + 10)
evidences = st.builds(
    seen,
    pause=st.builds(Pause, st.sampled_from(["none", "declared"]), until=times, written=times),
    moved=times,
    printed=st.none() | times,
    retry_at=st.none() | times,
)
UNKNOWNS = {
    "record": lambda e: e._replace(life=RunState("unreadable")),
    "pause": lambda e: e._replace(pause=e.pause._replace(state="unknown")),
    "progress": lambda e: e._replace(progress=e.progress._replace(unknown="?")),
    "recovery": lambda e: e._replace(recovery=None),
    "attempts": lambda e: e._replace(recovery=RECOVERY._replace(attempts=None)),
    "in flight": lambda e: e._replace(recovery=RECOVERY._replace(in_flight=None)),
    "checkpoint": lambda e: e._replace(recovery=RECOVERY._replace(checkpoint=None)),
}


@settings(max_examples=250)
@given(evidences, st.sampled_from(sorted(UNKNOWNS)))
def test_no_unknown_ever_yields_a_proposal(evidence, what):
    policy = RECOVERING._replace(recover="resume")
    known, blind = first(evidence, policy), first(UNKNOWNS[what](evidence), policy)
    assert bool(known.proposal) == (known.rung == 5)
    assert blind.proposal is None
    if what in ("record", "pause", "progress"):
        assert not blind.stalled
