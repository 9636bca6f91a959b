"""What `pulse restart` needs beyond a run's record, which is shown too freely to hold it."""

from contextlib import suppress
from typing import Any, NamedTuple

from pulse.base import stored
from pulse.runs.environment import Fingerprint
from pulse.runs.records import Run
from pulse.runs.spec import Spec


class Begun(NamedTuple):
    alerts: dict[str, Any]
    environment: Fingerprint


def note(run: Run, spec: Spec) -> None:
    with suppress(OSError):  # The run has a note already, if its folder cannot be written.
        file(run).write(Begun(dict(spec.alerts), Fingerprint.take()))


def file(run: Run) -> stored.File[Begun]:
    """It names commands and addresses, so read it only for a run that `is_ours`."""
    return stored.File(run.file("begun.json"), 1, Begun)
