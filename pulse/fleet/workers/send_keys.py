"""Look at a pane, and type into it only while all that can be seen says that this is safe."""

import time
from collections.abc import Callable

from pulse.base.threads import BackgroundCall
from pulse.diagnose.activity import Sample
from pulse.diagnose.tree import SampleTree
from pulse.fleet.workers import input_safety, screen
from pulse.fleet.workers.input_safety import InputState
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.tmux import Snapshot, TmuxFailed
from pulse.platform import details
from pulse.platform.evidence import reader

_SAMPLES, _BETWEEN_SAMPLES_S = 4, 0.08
_READING_S, _ECHO_S = 5.0, 3.0


def examine(worker: PaneWorker) -> InputState:
    """Whether a message may be begun now."""
    try:
        found = _processes(worker, worker.snap().tty)
        snapshot = worker.snap()  # The screen last, as it is the quickest to change.
    except TmuxFailed as error:
        return InputState("unsafe", str(error))
    if found.state == "shell":
        return found
    why = _obstacle(snapshot)
    if found.state == "ready":
        why = why or screen.objection(snapshot.rows, snapshot.before_cursor)
    return InputState("unsafe", why) if why else found


def send(worker: PaneWorker, message: str, examined: InputState) -> str:
    """Type a message and press Enter. Returns why it stopped short, if it did.

    A single harmless key goes first. To a menu that was not recognised every letter would be a
    choice, and only a place that takes text shows the key.
    """
    server, pane, probe = worker.server, worker.pane, message[0]
    try:
        before = worker.snap()
        if why := _obstacle(before) or screen.objection(before.rows, before.before_cursor):
            return why
        server.write(pane, probe)
        if why := _echoed(worker, lambda shown: _count(shown, probe) > _count(before, probe)):
            return why
        server.write(pane, message[1:])
        ending = screen.letters(message)[-20:]
        if why := _echoed(worker, lambda shown: ending in screen.letters("".join(shown.rows))):
            return why
        # This also leaves a moment, without which some programs take Enter for part of a paste.
        looks = (_processes(worker, before.tty) for _ in range(3))
        if not any(look.readers == examined.readers for look in looks):
            return "the program that waited for input no longer does"
        if why := _obstacle(worker.snap()):
            return why
        server.press_enter(pane)
    except TmuxFailed as error:
        return str(error)
    return ""


def _echoed(worker: PaneWorker, shows: Callable[[Snapshot], bool]) -> str:
    deadline = time.monotonic() + _ECHO_S
    while not shows(snapshot := worker.snap()):
        if time.monotonic() > deadline:
            return "what was typed did not appear"
        time.sleep(0.05)
    return _obstacle(snapshot)


def _count(snapshot: Snapshot, character: str) -> int:
    return "".join(snapshot.rows).count(character)


def _obstacle(snapshot: Snapshot) -> str:
    if snapshot.dead:
        return "its program has ended"
    return snapshot.hindrance or screen.question(snapshot.rows) or _hidden_input(snapshot.tty)


def _hidden_input(tty: str) -> str:
    """Whatever its words, a password prompt has the terminal collect a line without showing it."""
    if (hidden := details.hides_typing(tty)) is None:
        return "its terminal cannot be inspected"
    return "its terminal hides what is typed, as at a password prompt" if hidden else ""


def _processes(worker: PaneWorker, tty: str) -> InputState:
    def look() -> InputState:
        samples = []
        for _ in range(_SAMPLES):
            time.sleep(_BETWEEN_SAMPLES_S)
            samples.append(Sample(time.monotonic(), SampleTree(reader.sample(worker.pids()))))
        return input_safety.judge(
            samples, tty, {p.pid: details.age(p.pid) for p in samples[-1].tree}
        )

    return BackgroundCall(look).value(_READING_S) or InputState(
        "unsafe", "its processes cannot be read"
    )
