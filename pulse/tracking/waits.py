"""A job that waits for a person's answer is paused, for as long as the asker lives.

Each asker locks a file of its own in `<run>/waits/`, and keeps touching it. So the lock says
whether it still waits, and the file's time says when it stopped, even if it was killed.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from pulse.platform import locks
from pulse.runs.records import Run
from pulse.tracking.model import Pause

_STALE_S = 60
#: In place of a question's ref: a run inside this one is paused, or waits for an answer.
INNER_RUN = "inner"


@contextmanager
def waiting(run: Run, ref: str, seconds: float) -> Iterator[Callable[[], None]]:
    """Gives a function to call every so often. A wait that cannot be noted goes on all the same."""
    # The name says it all, which a full disk still allows and no reader can find half written.
    name = f"{ref}-{os.getpid()}-{time.time():.0f}-{seconds + 1:.0f}"
    path = os.path.join(run.file("waits"), name)

    def touch() -> None:
        with suppress(OSError):
            os.utime(path)

    with ExitStack() as stack:
        with suppress(OSError):
            run.make("waits")
            stack.enter_context(locks.holding(path))
            _remove_stale(run)
        touch()
        yield touch


def read(run: Run, max_pause: float) -> Pause:
    """The wait that lasts longest or, if nobody waits, when the last one ended."""
    found = [Pause()]
    for path in _files(run):
        with suppress(OSError, ValueError):
            ref, _, began, seconds = os.path.basename(path).split("-")
            until = int(began) + min(int(seconds), max_pause)
            if locks.is_held(path):
                why = "a run inside it" if ref == INNER_RUN else f"an answer to {ref}"
                found.append(Pause("declared", why, until, int(began)))
            else:
                found.append(Pause(until=min(os.path.getmtime(path), until, time.time())))
    return max(found, key=lambda pause: pause.until)


def _files(run: Run) -> list[str]:
    try:
        return [os.path.join(run.file("waits"), name) for name in os.listdir(run.file("waits"))]
    except OSError:
        return []


def _remove_stale(run: Run) -> None:
    for path in _files(run):
        if time.time() - os.path.getmtime(path) > _STALE_S and locks.is_held(path) is False:
            os.unlink(path)
