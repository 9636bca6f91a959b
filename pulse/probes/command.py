"""The check that a command, such as `pg_isready`, exits 0."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping

from pulse.base import secrets, units
from pulse.platform import NATIVE_SHELL, processes, system
from pulse.probes.waiting import CheckResult, ReadyCheck
from pulse.runs.shell_line import words_of
from pulse.runs.spec import Spec
from pulse_io.lines import last_lines
from pulse_io.text import one_line

#: A client that connected too early may wait for ever, where a new one would be answered.
_LONGEST_S = 10.0
_KEPT = 4096


class CommandPasses(ReadyCheck):
    kind = "command"
    every = 0.1
    unanswered = "it has not returned"

    def __init__(self, line: str, spec: Spec, env: Mapping[str, str] | None = None) -> None:
        self.target = one_line(secrets.masked(line), 120)
        self._words = words_of(line, spec.shell if NATIVE_SHELL == "powershell" else "bash")
        self._cwd, self._env = spec.cwd, env
        self._running: subprocess.Popen[bytes] | None = None
        self._closed, self._guard = False, threading.Lock()

    def look(self, within: float) -> CheckResult:
        # A file, since a pipe would stay open in whatever it leaves behind.
        with tempfile.TemporaryFile() as said:
            try:
                code = self._start(said.fileno()).wait(within := min(within, _LONGEST_S))
            except (FileNotFoundError, PermissionError) as error:
                # The service may yet build a program that is named by its path.
                final = not os.path.dirname(self._words[0])
                return CheckResult(False, f"it cannot be run: {error.strerror}", final=final)
            except subprocess.TimeoutExpired:
                return CheckResult(False, f"it did not return in {units.show_duration(within)}")
            finally:
                self._end()
            said.seek(max(said.seek(0, os.SEEK_END) - _KEPT, 0))
            words = [line for line in last_lines(said.read(_KEPT), 5) if line][-1:]
        seen = ": ".join([f"exit {code}", *secrets.masked(words)])
        return CheckResult(not code, one_line(seen, 200))

    def close(self) -> None:
        self._closed = True
        self._end()

    def _start(self, output: int) -> "subprocess.Popen[bytes]":
        with self._guard:
            if self._closed:
                raise OSError("the wait is over")
            self._running = subprocess.Popen(
                self._words,
                cwd=self._cwd,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            return self._running

    def _end(self) -> None:
        with self._guard:
            running = self._running
            if running and running.poll() is None and (root := processes.inspect(running.pid)):
                system.kill([root, *processes.descendants(root.pid)])
