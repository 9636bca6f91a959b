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
        reporter = _ProgressPlugin(os.open(path, flags | getattr(os, "O_NOFOLLOW", 0)))
        config.pluginmanager.register(reporter, "pulse-progress")
        if getattr(config.option, "xmlpath", None):
            config.pluginmanager.register(_Unfinished(config), "pulse-junit")


class _Unfinished:
    """pytest's JUnit file leaves out the test that was interrupted, and says "0 errors"."""

    def __init__(self, config: pytest.Config) -> None:
        self._plugins = config.pluginmanager
        self._running: dict[str, pytest.TestReport] = {}

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        with suppress(Exception):
            from _pytest.reports import TestReport  # Only pytest 7 and later export it.

            self._running[nodeid] = TestReport(nodeid, location, {}, "failed", None, "setup")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown" or report.failed:
            self._running.pop(report.nodeid, None)
        elif report.nodeid in self._running:
            self._running[report.nodeid] = report  # Under xdist, it says which worker's it is.

    def pytest_keyboard_interrupt(self) -> None:
        with suppress(Exception):  # pytest has no public way to add an error in plain words.
            plugins = self._plugins.get_plugins()
            (junit,) = (each for each in plugins if hasattr(each, "_opentestcase"))
            for report in self._running.values():
                words = "still running when the tests were ended"
                junit._opentestcase(report)._add_simple("error", words, words)


class _ProgressPlugin:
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
