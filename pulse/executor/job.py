"""Everything that `pulse run` does around a command: its tries, its strikes and its step."""

import time

from pulse.executor.attempt import Listener, attempt
from pulse.executor.result import Result
from pulse.executor.spec import Spec
from pulse.workspace import Workspace

#: What each value of `--retry-on` stands for.
RETRYABLE = {
    "timeout": ("timeout",),
    "idle": ("idle", "stalled", "stuck"),
    "failure": ("exited",),
}


def perform(workspace: Workspace, spec: Spec, listener: Listener) -> Result:
    return _try_until_done(workspace, spec, listener)


def should_retry(spec: Spec, result: Result, tries: int) -> bool:
    endings = [ending for kind in spec.retry_on or RETRYABLE for ending in RETRYABLE[kind]]
    return tries < spec.attempts and not result.ok and result.ending in endings


def _try_until_done(workspace: Workspace, spec: Spec, listener: Listener) -> Result:
    earlier: list[dict[str, object]] = []
    while should_retry(spec, result := attempt(workspace, spec, listener), len(earlier) + 1):
        earlier.append({key: result[key] for key in ("run", "ending", "exit_code", "log")})
        listener.retrying(result, spec.backoff)
        time.sleep(spec.backoff)
    result.update(earlier_attempts=earlier, flaky=result.ok and bool(earlier))
    return result
