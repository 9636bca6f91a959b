"""Programs that a diagnosis runs.

They are children of the supervisor, as the command is, so they show up in its tree. Taken for
members, they would look like a stuck run coming back to life.
"""

import os
import threading
from collections.abc import Callable, Sequence

from pulse.platform import inside

_starting = threading.Lock()
_running: set[int] = set()


def without_instruments(members: Callable[[], list[int]]) -> list[int]:
    with _starting:
        ours = set(_running)
        return [pid for pid in members() if pid not in ours]


def output_of(words: Sequence[str], within: float, keep: Sequence[int] = ()) -> bytes:
    """With its complaints, empty if it cannot be run and cut short if too slow.

    It inherits `keep`. The supervisor may collect it first, so its exit status means nothing.
    """
    from subprocess import DEVNULL, PIPE, STDOUT, Popen, TimeoutExpired

    # With a timeout, because a `members` that blocks would keep the lock.
    if not _starting.acquire(timeout=within):
        return b""
    try:
        inside.let_children_wait()
        # Debuggers would fetch symbols from the servers in that variable.
        env = os.environ | {"DEBUGINFOD_URLS": ""}
        child = Popen(words, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, pass_fds=keep, env=env)
        _running.add(child.pid)
    except OSError:
        return b""
    finally:
        _starting.release()
    try:
        with child:
            try:
                return child.communicate(timeout=within)[0]
            except TimeoutExpired as late:
                child.kill()
                return late.output or b""
    finally:
        _running.discard(child.pid)
