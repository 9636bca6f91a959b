"""What the supervisor does about each event."""

import pytest

from pulse.executor.limits import Breach, Reading, SupervisorState, decide
from pulse.platform.model import Event
from pulse.runs.spec import Spec

SPEC = Spec(["x"], "/", timeout=100, idle=10)
CALM, SILENT = Reading(50), Reading(50, quiet=10)
IDLE = Breach("idle", "no output for 10s")
TERM, HUP = Event("interrupt", 15), Event("interrupt", 1)
WAKE, DIAGNOSED = Event("wake"), Event("diagnosed")
RUNNING, DIAGNOSING, SUSPENDED = (
    SupervisorState(),
    SupervisorState(diagnosing=True),
    SupervisorState(suspended=True),
)


@pytest.mark.parametrize(
    ("before", "event", "now", "after", "actions"),
    [
        (RUNNING, WAKE, CALM, RUNNING, []),
        (RUNNING, WAKE, SILENT, DIAGNOSING, ["diagnose"]),
        (RUNNING, Event("resize"), SILENT, DIAGNOSING, ["resize", "diagnose"]),
        (RUNNING, Event("forward", 10), CALM, RUNNING, ["forward"]),
        (RUNNING, Event("exited", 3), SILENT, SupervisorState(code=3), []),
        (RUNNING, TERM, SILENT, SupervisorState(cancel=TERM), []),
        (RUNNING, Event("orphaned"), CALM, SupervisorState(cancel=Event("orphaned")), []),
        (RUNNING, Event("suspend"), SILENT, SUSPENDED, ["suspend"]),
        (SUSPENDED, WAKE, SILENT, SUSPENDED, []),
        (SUSPENDED, Event("resume"), CALM, RUNNING, ["resume"]),
        (SUSPENDED, TERM, CALM, SupervisorState(cancel=TERM), ["resume"]),
        (DIAGNOSING, WAKE, SILENT, DIAGNOSING, []),
        (DIAGNOSING, DIAGNOSED, SILENT, SupervisorState(breach=IDLE), []),
        (DIAGNOSING, DIAGNOSED, CALM, RUNNING, []),
        (SupervisorState(code=0, diagnosing=True), DIAGNOSED, SILENT, SupervisorState(code=0), []),
        (
            SupervisorState(cancel=TERM, diagnosing=True),
            DIAGNOSED,
            SILENT,
            SupervisorState(None, TERM, IDLE),
            [],
        ),
        (SupervisorState(cancel=TERM), HUP, CALM, SupervisorState(cancel=TERM), []),
        (
            SupervisorState(cancel=TERM),
            Event("kill"),
            CALM,
            SupervisorState(cancel=TERM, patient=False),
            [],
        ),
        (SupervisorState(breach=IDLE), WAKE, SILENT, SupervisorState(breach=IDLE), []),
    ],
)
def test_each_event_in_each_state(before, event, now, after, actions):
    assert decide(SPEC, before, event, now) == (after, actions)
