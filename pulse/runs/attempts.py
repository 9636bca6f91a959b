"""Recovery attempts. An attempt of an attempt is counted against the run that began it all."""

import time
from typing import NamedTuple

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse.runs import lookup
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse_io.files import explain

VERSION = 1


class _Attempts(NamedTuple):
    times: list[float]


def spend(workspace: Workspace, spec: Spec) -> Spec:
    """Count this run as an attempt. The spec that is returned names the first run by its id."""
    if spec.attempt_of is None:
        return spec
    named = lookup.find(workspace, spec.attempt_of)
    first = origin(named, named.read().spec)
    try:
        workspace.make(".pulse", "runs", first.id)
        with locks.holding(first.file("attempts.lock")):
            _file(first).write(_Attempts([*made(first), time.time()]))
    except OSError as error:
        raise PulseError(f"the attempt could not be counted: {explain(error)}") from None
    return spec._replace(attempt_of=first.id)


def origin(run: Run, spec: Spec) -> Run:
    """Raises PulseError if that run has been cleaned away, and the count with it."""
    return lookup.find(run.workspace, spec.attempt_of) if spec.attempt_of else run


def made(first: Run) -> tuple[float, ...]:
    """When each attempt was made. Raises `stored.Unreadable`."""
    return tuple(found.times) if (found := _file(first).read()) else ()


def _file(first: Run) -> stored.File[_Attempts]:
    return stored.File(first.file("attempts.json"), VERSION, _Attempts)


def in_flight(first: Run, besides: Run) -> bool | None:
    """Whether another attempt is still going. None if a record that might be one is unreadable."""
    found, problems = lookup.read_all(lookup.unfinished(first.workspace))
    for run, record in found:
        is_rival = run != besides and record.spec.attempt_of == first.id
        if is_rival and (record.result.ending is None or run.members(record)):
            return True
    return None if problems else False
