"""A run's clock, and every decision of its supervisor. They are pure: see `decide`."""

import time

from pulse.base import units
from pulse.platform.model import Event
from pulse.runs.result import Ending
from pulse.runs.spec import Spec
from pulse_io.hints import Literal, NamedTuple
from pulse_io.text import one_line

FAILED_PROBES = 3

Action = Literal["diagnose", "forward", "suspend", "resume", "resize"]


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
    #: The line that matched `--fail-on`.
    matched: str | None = None


class Breach(NamedTuple):
    ending: Ending
    reason: str


class SupervisorState(NamedTuple):
    #: The command's exit code, or minus the signal that it died of.
    code: int | None = None
    cancel: Event | None = None
    breach: Breach | None = None
    diagnosing: bool = False
    suspended: bool = False
    #: False once the user has asked twice. The grace period is then over.
    patient: bool = True

    @property
    def over(self) -> bool:
        return self.code is not None or bool(self.breach or (self.cancel and not self.diagnosing))


def decide(
    spec: Spec, state: SupervisorState, event: Event, now: Reading
) -> tuple[SupervisorState, list[Action]]:
    actions: list[Action] = []
    match event.kind:
        case "exited":
            state = state._replace(code=event.number)
        case "interrupt" | "orphaned":
            actions = ["resume"] if state.suspended else []
            state = state._replace(cancel=state.cancel or event, suspended=False)
        case "kill":
            state = state._replace(patient=False)
        case "suspend" | "resume":
            state, actions = state._replace(suspended=event.kind == "suspend"), [event.kind]
        case "forward" | "resize":
            actions = [event.kind]
        case "diagnosed":
            # A second look, since the job may have finished, spoken or paused meanwhile.
            breach = None if state.over or state.suspended else overdue(spec, now)
            state = state._replace(breach=breach, diagnosing=False)
    if now.matched is not None and not (state.over or state.diagnosing):
        state = state._replace(breach=matched(now.matched))  # The line says why: no diagnosis.
    # After any event, so that a flood of them cannot keep a limit from being seen.
    if not (state.over or state.suspended or state.diagnosing) and overdue(spec, now):
        return state._replace(diagnosing=True), [*actions, "diagnose"]
    return state, actions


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


def matched(line: str) -> Breach:
    return Breach("matched", f"--fail-on matched: {one_line(line, 300)}")


def time_left(spec: Spec, now: Reading) -> float:
    """Until the clock alone would bring a limit, if nothing else happens."""
    spans = ((spec.timeout, now.elapsed), (spec.idle, min(now.quiet, now.unpaused)))
    return min((limit - spent for limit, spent in spans if limit), default=float("inf"))


class Stopwatch:
    """Monotonic, and stopped while the run is suspended."""

    def __init__(self) -> None:
        # One value, so that other threads never read half of a change.
        self._state: tuple[float, float | None] = (0.0, time.monotonic())

    def __call__(self) -> float:
        banked, running_since = self._state
        return banked if running_since is None else banked + time.monotonic() - running_since

    def stop(self) -> None:
        self._state = (self(), None)

    def resume(self) -> None:
        self._state = (self(), time.monotonic())
