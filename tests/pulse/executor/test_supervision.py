"""What the supervisor does about each event."""

import pytest

from pulse.executor.limits import Breach, Reading, State, decide
from pulse.platform.model import Event
from pulse.runs.spec import Spec

SPEC = Spec(["x"], "/", timeout=100, idle=10)
CALM, SILENT = Reading(50), Reading(50, quiet=10)
IDLE = Breach("idle", "no output for 10s")
TERM, HUP = Event("interrupt", 15), Event("interrupt", 1)
WAKE, DIAGNOSED = Event("wake"), Event("diagnosed")
RUNNING, DIAGNOSING, SUSPENDED = State(), State(diagnosing=True), State(suspended=True)


@pytest.mark.parametrize(
    ("before", "event", "now", "after", "actions"),
    [
        (RUNNING, WAKE, CALM, RUNNING, []),
        (RUNNING, WAKE, SILENT, DIAGNOSING, ["diagnose"]),
        (RUNNING, Event("resize"), SILENT, DIAGNOSING, ["resize", "diagnose"]),
        (RUNNING, Event("forward", 10), CALM, RUNNING, ["forward"]),
        (RUNNING, Event("exited", 3), SILENT, State(code=3), []),
        (RUNNING, TERM, SILENT, State(cancel=TERM), []),
        (RUNNING, Event("orphaned"), CALM, State(cancel=Event("orphaned")), []),
        (RUNNING, Event("suspend"), SILENT, SUSPENDED, ["suspend"]),
        (SUSPENDED, WAKE, SILENT, SUSPENDED, []),
        (SUSPENDED, Event("resume"), CALM, RUNNING, ["resume"]),
        (SUSPENDED, TERM, CALM, State(cancel=TERM), ["resume"]),
        (DIAGNOSING, WAKE, SILENT, DIAGNOSING, []),
        (DIAGNOSING, DIAGNOSED, SILENT, State(breach=IDLE), []),
        (DIAGNOSING, DIAGNOSED, CALM, RUNNING, []),
        (State(code=0, diagnosing=True), DIAGNOSED, SILENT, State(code=0), []),
        (State(cancel=TERM, diagnosing=True), DIAGNOSED, SILENT, State(None, TERM, IDLE), []),
        (State(cancel=TERM), HUP, CALM, State(cancel=TERM), []),
        (State(cancel=TERM), Event("kill"), CALM, State(cancel=TERM, patient=False), []),
        (State(breach=IDLE), WAKE, SILENT, State(breach=IDLE), []),
    ],
)
def test_each_event_in_each_state(before, event, now, after, actions):
    assert decide(SPEC, before, event, now) == (after, actions)
