"""The order of ending a tree, by a clock that the test supplies."""

import pytest

from pulse.platform import system
from pulse.platform.model import Process
from pulse.runs.shutdown import Shutdown


@pytest.mark.parametrize(("grace", "asked"), [(2, [1.8, 0.2]), (0.4, [0.3, 0.1]), (0, [])])
def test_a_last_question_comes_within_the_grace_period(monkeypatch, grace, asked):
    now, questions, killed = [0.0], [], []
    stubborn = Process._make([0] * len(Process._fields))._replace(zombie=True)
    monkeypatch.setattr(system, "send", lambda *_: None)
    monkeypatch.setattr(system, "kill", lambda _: killed.append(now[0]))

    def wait(seconds):
        now[0] += seconds

    shutdown = Shutdown(lambda: [] if killed else [stubborn], clock=lambda: now[0], wait=wait)
    shutdown.end("TERM", grace, before_kill=lambda left: questions.extend([now[0], left]))
    assert questions == pytest.approx(asked)
    assert killed == pytest.approx([grace])
