"""Asking a supervisor to end its run, which elsewhere is a TERM. Here it is a named event."""

import _winapi
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pulse.platform.model import Process
from pulse.platform.windows import api, jobs, table

assert sys.platform == "win32"

_MAY_SET = 0x2


def myself() -> Process:
    return table.inspect(os.getpid()) or Process(os.getpid(), started="")


def request(supervisor: Process) -> bool:
    """False if that process is not listening."""
    with api.closing(api.OpenEvent(_MAY_SET, False, jobs.shared_name("stop", supervisor))) as event:
        return bool(event and api.SetEvent(event))


@contextmanager
def listening(asked: Callable[[], None]) -> Iterator[None]:
    """Call `asked`, from another thread, for each request."""
    named = api.CreateEvent(None, False, False, jobs.shared_name("stop", myself()))
    # A sandbox may forbid shared names. The run must go ahead, though it cannot then be asked.
    stop = api.checked(named or api.CreateEvent(None, False, False, None))
    over = api.checked(api.CreateEvent(None, False, False, None))

    def listen() -> None:
        while _winapi.WaitForMultipleObjects([stop, over], False, _winapi.INFINITE) == 0:
            asked()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        api.SetEvent(over)
        listener.join()
        api.CloseHandle(stop)
        api.CloseHandle(over)
