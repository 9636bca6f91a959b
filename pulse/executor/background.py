"""Run a job in a pulse process of its own, for callers that cannot give theirs over to it.

The Python API, services and the MCP server all come through here. The spec goes down the new
process's stdin and messages come back on its stdout. Unless the job is detached, stdin then
stays open as a lifeline: when the caller closes it, or dies, the job is cancelled.
"""

import json
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from pulse.base.errors import PULSE_FAILED, PulseError
from pulse.base.installation import own_command
from pulse.base.workspace import Workspace
from pulse.executor.attempt import Listener
from pulse.executor.job import perform
from pulse.platform import processes, system
from pulse.platform.model import DETACHED, Message
from pulse.runs.recorder import blank_result
from pulse.runs.records import Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec


class Background:
    """A job under way. As a context manager, it is cancelled and waited for on the way out."""

    def __init__(
        self,
        workspace: Workspace,
        spec: Spec,
        *,
        detached: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._workspace, self._spec = workspace, spec
        self._heard: Message = {}
        self._begun, self._over = threading.Event(), threading.Event()
        command = own_command("executor.background", *([DETACHED] if detached else []))
        self._process = system.start_apart(command, cwd=spec.cwd, env=env)
        self._front = processes.inspect(self._process.pid)
        assert self._process.stdin
        request = {"workspace": workspace, "spec": spec._asdict()}
        with suppress(OSError):  # If it has died already, `result` says so.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        threading.Thread(target=self._listen, daemon=True).start()

    def started(self, within: float | None = None) -> Run | None:
        """The run, once its command has started. None if it never did, or not in time."""
        self._begun.wait(within)
        return Run(self._workspace, self._heard["run"]) if "run" in self._heard else None

    def wait(self, within: float | None = None) -> bool:
        while within is None and os.name == "nt" and not self._over.wait(0.1):
            pass  # There Ctrl+C does not break into a wait, and is raised only between two.
        return self._over.wait(within)

    def result(self) -> Result:
        self.wait()
        if "error" in self._heard:
            raise PulseError(self._heard["error"], self._heard["exit_code"])
        if "result" in self._heard:
            return Result(self._heard["result"])
        lost = {"ending": "lost", "exit_code": PULSE_FAILED, "reason": "pulse's process was killed"}
        return Result(blank_result(self._spec) | lost, run=self._heard.get("run"))

    def cancel(self) -> None:
        """End the tree as TERM to `pulse run` would. `wait` says when that is done."""
        if self._front and not self._over.is_set():
            system.request_stop(self._front)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        self.wait()

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(OSError), self._process:
            for line in self._process.stdout:
                with suppress(ValueError):  # A sitecustomize may print whatever it likes.
                    self._heard.update(json.loads(line))
                if "run" in self._heard:
                    self._begun.set()
                if "result" in self._heard:
                    break
        self._begun.set()
        self._over.set()


class _Reporter(Listener):
    def started(self, run: Run) -> None:
        _tell({"run": run.id})


def main() -> None:
    """The other end: the process that `Background` starts."""
    request = json.loads(sys.stdin.buffer.readline())
    if DETACHED not in sys.argv:
        threading.Thread(target=_hold_lifeline, daemon=True).start()
    workspace, spec = Workspace(*request["workspace"]), Spec.from_json(request["spec"])
    try:
        _tell({"result": perform(workspace, spec, _Reporter())})
    except PulseError as error:
        _tell({"error": str(error), "exit_code": error.exit_code})
    except Exception as error:
        _tell({"error": f"internal error: {error!r}", "exit_code": PULSE_FAILED})
    os._exit(0)


def _hold_lifeline() -> None:
    with suppress(OSError):
        os.read(0, 1)
    system.request_stop(processes.myself())


def _tell(message: Message) -> None:
    with suppress(OSError):  # The caller of a detached job leaves when it has heard enough.
        system.write_patiently(1, b"\n" + json.dumps(message).encode() + b"\n")
