"""Under pulse, report each finished test to the run's progress file. Otherwise do nothing.

pytest loads this wherever pulse is installed, so it imports nothing that pytest has not.
"""

from __future__ import annotations  # pytest 6 lacks some of the names that they use.

import os
from collections.abc import Sequence
from contextlib import suppress
from json import dumps  # Names of our own, which a test's mocks do not reach.
from os import close, write

import pytest


def pytest_configure(config: pytest.Config) -> None:
    path = os.environ.get("PULSE_PROGRESS")
    # An xdist worker's results also reach the controller, which alone has the whole count.
    if not path or hasattr(config, "workerinput"):
        return
    with suppress(Exception):
        flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_NONBLOCK", 0)
        reporter = _Reporter(os.open(path, flags | getattr(os, "O_NOFOLLOW", 0)))
        config.pluginmanager.register(reporter, "pulse-progress")


class _Reporter:
    def __init__(self, fd: int) -> None:
        self._fd, self._file = fd, os.fstat(fd)
        self._fstat, self._session = os.fstat, f"{os.getpid()}-{os.urandom(2).hex()}"
        self._done = 0
        self._total: int | None = None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._total = len(session.items)
        self._report("collected")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._total = len(ids)
        self._report("collected")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._done += 1
        self._report(nodeid[:300])

    def pytest_unconfigure(self) -> None:
        # What the job does after its tests is judged by its output again.
        self._report("tests finished", ended=True)
        with suppress(Exception):
            if self._still_ours():
                close(self._fd)

    def _report(self, text: str, **more: bool) -> None:
        fields = {"seq": self._done, "total": self._total, "milestone": text}
        with suppress(Exception):  # Progress is never worth failing a test run for.
            if self._still_ours():
                write(self._fd, dumps({**fields, "pytest": self._session, **more}).encode() + b"\n")

    def _still_ours(self) -> bool:
        """A test may close every descriptor, and the next file opened then gets our number."""
        now = self._fstat(self._fd)
        return (now.st_dev, now.st_ino) == (self._file.st_dev, self._file.st_ino)
