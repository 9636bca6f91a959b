"""Asking a supervisor that cannot be seen or signalled, as from one sandbox to another.

A request is an empty file in the run's folder, which the supervisor looks for twice a second.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypedDict

from pulse.base import stored
from pulse.diagnose import Diagnosis, RunContext
from pulse.platform import locks, processes, system
from pulse.platform.model import HIDDEN
from pulse.runs.records import STOP_WANTED, WHY_WANTED, Record, Run
from pulse_io.files import touch

_PATIENCE_S = 10.0
_DRAWING_BYTES = 3000


class WhyReply(TypedDict):
    diagnosis: Diagnosis
    processes: list[Any]
    #: The tree, as lines.
    drawn: list[str]


def out_of_sight(record: Record) -> bool:
    """Whether the run is live, and its supervisor is not among the processes that we can see."""
    seen = record.supervisor.started != HIDDEN and processes.lives(record.supervisor)
    return record.result.ending is None and not seen


def stop(run: Run, record: Record) -> None:
    if out_of_sight(record) or not system.request_stop(record.supervisor):
        _ask(run, STOP_WANTED)


def why(run: Run) -> WhyReply | None:
    """None if no answer came, or the run ended first."""
    deadline = time.monotonic() + _PATIENCE_S
    with suppress(OSError):
        os.unlink(answer_file(run).path)
    asked = _ask(run, WHY_WANTED)
    while asked and locks.is_held(run.lock) and time.monotonic() < deadline:
        if not os.path.exists(run.file(WHY_WANTED)):
            return answer_file(run).read()
        time.sleep(0.05)
    return None


def answer_why(run: Run, pids: Callable[[], list[int]], context: RunContext) -> None:
    from pulse.diagnose import drawing
    from pulse.diagnose.collect import investigate

    try:
        verdict = investigate(pids, context, _PATIENCE_S / 3)
        everyone, drawn = drawing.members(verdict), drawing.draw(verdict, _DRAWING_BYTES)
        answer_file(run).write(
            {"diagnosis": verdict.diagnosis, "processes": everyone, "drawn": drawn}
        )
    finally:
        os.unlink(run.file(WHY_WANTED))


def answer_file(run: Run) -> stored.File[WhyReply]:
    return stored.File(run.file("why.json"), 1, WhyReply)


def _ask(run: Run, request: str) -> bool:
    with suppress(OSError):
        touch(run.file(request))
        return True
    return False
