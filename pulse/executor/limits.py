"""Whether a run has passed a limit. Pure: measurements in, a decision out."""

from typing import NamedTuple

from pulse.base import units
from pulse.runs.result import Ending
from pulse.runs.spec import Spec

FAILED_PROBES = 3


class Reading(NamedTuple):
    """Times are in seconds, and leave out any time spent suspended."""

    elapsed: float
    #: Since the last output.
    quiet: float = 0.0
    #: In a wait that time cannot cure.
    stuck: float = 0.0
    #: Since the last progress.
    stalled: float = 0.0
    #: Since a declared pause was last in force. A pause excuses all three of the above.
    unpaused: float = float("inf")
    memory_bytes: int = 0
    #: Liveness probes that failed in a row, after one had succeeded.
    failed_probes: int = 0


class Breach(NamedTuple):
    ending: Ending
    reason: str


def overdue(spec: Spec, now: Reading) -> Breach | None:
    show = units.show_duration
    # Total wins a tie: more output would not have saved this run.
    if spec.timeout and now.elapsed >= spec.timeout:
        return Breach("timeout", f"timed out after {show(spec.timeout)}")
    if spec.max_memory and now.memory_bytes > spec.max_memory:
        used, limit = map(units.show_size, (now.memory_bytes, spec.max_memory))
        return Breach("memory", f"used {used} of memory, over the limit of {limit}")
    if now.failed_probes >= FAILED_PROBES:
        target = "URL" if spec.live_url else f"port {spec.live_port}"
        return Breach("stalled", f"its {target} failed {FAILED_PROBES} liveness probes in a row")
    if spec.stuck and min(now.stuck, now.unpaused) >= spec.stuck:
        return Breach("stuck", f"stuck for {show(spec.stuck)}")
    if spec.idle and min(now.quiet, now.unpaused) >= spec.idle:
        return Breach("idle", f"no output for {show(spec.idle)}")
    if spec.stall and min(now.stalled, now.unpaused) >= spec.stall:
        return Breach("stalled", f"no progress for {show(spec.stall)}")
    return None


def time_left(spec: Spec, now: Reading) -> float:
    """Until the clock alone would bring a limit, if nothing else happens."""
    spans = ((spec.timeout, now.elapsed), (spec.idle, min(now.quiet, now.unpaused)))
    return min((limit - spent for limit, spent in spans if limit), default=float("inf"))
