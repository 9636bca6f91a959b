"""Run a job in a pulse process of its own, for callers that cannot give theirs over to it.

The Python API, services and the MCP server all come through here. Unless the job is detached, it
is cancelled when its caller dies.
"""

import os
import sys
from collections.abc import Callable, Mapping
from typing import Self

from pulse.base.errors import PULSE_FAILED, PulseError, UsageError, noting_failure
from pulse.base.workspace import Workspace
from pulse.executor.attempt import Listener
from pulse.executor.job import perform
from pulse.platform import child, processes
from pulse.platform.model import DETACHED, Message
from pulse.runs import unattended
from pulse.runs.lookup import by_id
from pulse.runs.recorder import blank_result
from pulse.runs.records import Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.files import explain


class Background:
    """A job under way. As a context manager, it is cancelled and waited for on the way out."""

    def __init__(
        self,
        workspace: Workspace,
        spec: Spec,
        *,
        detached: bool = False,
        env: Mapping[str, str] | None = None,
        chosen: tuple[str, str] | None = None,
    ) -> None:
        """`chosen` is a way on after three strikes, and what they ruled out."""
        self._workspace, self._spec = workspace, spec
        self._heard: Message = {}
        request = {"workspace": workspace, "spec": spec._asdict(), "chosen": chosen}
        words = [DETACHED] if detached else []
        role = "watcher.alerting" if spec.alerted else "executor.background"
        self._child = child.Child(role, request, *words, cwd=spec.cwd, env=env)

    def started(self, within: float | None = None) -> Run | None:
        """The run, once its command has started. None if it never did, or not in time."""
        self._listen("run", within)
        return by_id(self._workspace, self._heard["run"]) if "run" in self._heard else None

    def next_try(self, failed: Run) -> Run | None:
        """Wait for the try after this one. None if there is to be none."""
        while self.started(0) == failed and not self.wait(0.05):
            pass
        return None if (run := self.started(0)) == failed else run

    def wait(self, within: float | None = None) -> bool:
        self._listen("result", within)
        return self._child.ended

    def result(self) -> Result:
        self.wait()
        if "error" in self._heard:
            message, code = self._heard["error"], self._heard["exit_code"]
            raise UsageError(message) if code == 2 else PulseError(message, code)
        if "result" in self._heard:
            return Result(self._heard["result"])
        lost = {"ending": "lost", "exit_code": PULSE_FAILED, "reason": "pulse's process was killed"}
        return Result(blank_result(self._spec) | lost, run=self._heard.get("run"))

    def cancel(self) -> None:
        """End the tree as TERM to `pulse run` would. `wait` says when that is done."""
        self._child.stop()

    def leave(self) -> None:
        """Let a detached job run on."""
        self._child.leave()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        self.wait()

    def _listen(self, awaited: str, within: float | None) -> None:
        messages = self._child.messages(within)
        while awaited not in self._heard and (message := next(messages, None)) is not None:
            self._heard |= message
        if "result" in self._heard:  # A supervisor that stays behind may hold the pipe open.
            self._child.close()


class _ParentListener(Listener):
    def __init__(self, alerting: Listener) -> None:
        self._alerting = alerting

    def started(self, run: Run) -> None:
        self._alerting.started(run)
        if DETACHED in sys.argv:
            unattended.note(run)
        child.send({"run": run.id})

    def could_not_begin(self, error: PulseError) -> None:
        self._alerting.could_not_begin(error)


def main() -> None:
    """The other end: the process that `Background` starts."""
    serve(lambda *_: Listener())


def serve(make_alerting: Callable[[Workspace, Spec], Listener]) -> None:
    request = child.request()
    if DETACHED not in sys.argv:
        child.stop_with_parent()
    workspace, spec = Workspace(*request["workspace"]), Spec.from_json(request["spec"])
    if spec.service is not None and (spec.attempts > 1 or spec.step):
        spec = spec._replace(front=processes.myself().identity)
    try:
        alerting = make_alerting(workspace, spec)
        if request["chosen"]:  # Not in the caller, whose `checkpoint` may be its project's own.
            from pulse.executor.strike_reset import choose
            from pulse.runs.strikes import StrikeSubject

            choose(workspace, StrikeSubject.of(spec), *request["chosen"])
        result = perform(workspace, spec, _ParentListener(alerting))
        if DETACHED in sys.argv and result.run and result.pid:
            # Noted again, since the job may have deleted `work/`.
            bad = result.failed or result.ending == "lost"
            (unattended.note if bad else unattended.forget)(Run(workspace, result.run))
        with noting_failure(result.notes, "the ending was not reported"):
            alerting.finished(result)
        child.send({"result": result})
        if DETACHED in sys.argv:
            alerting.linger()
    except PulseError as error:
        child.send({"error": str(error), "exit_code": error.exit_code})
    except OSError as error:
        child.send({"error": explain(error), "exit_code": 1})
    except Exception as error:
        child.send({"error": f"internal error: {error!r}", "exit_code": PULSE_FAILED})
    os._exit(0)
