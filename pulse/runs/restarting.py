"""What `restart` and a run's alerts need beyond its record, which is shown too freely."""

import os
from contextlib import suppress
from typing import Any, NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.runs.environment import Fingerprint
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec


class Begun(NamedTuple):
    alerts: dict[str, Any]
    environment: Fingerprint
    #: Why `start` has ended a service. The service's own process sees only a signal.
    not_ready: str | None = None


def note(run: Run, spec: Spec) -> None:
    with suppress(OSError):  # The run has a note already, if its folder cannot be written.
        file(run).write(Begun(dict(spec.alerts), Fingerprint.take()))


def note_not_ready(run: Run, why: str) -> None:
    with suppress(OSError, stored.Unreadable):
        if begun := file(run).read():
            file(run).write(begun._replace(not_ready=why))


def spec_here(workspace: Workspace, record: Record) -> Spec:
    """The run's spec, in the project's new place if that has been renamed since."""
    if os.path.isdir(record.spec.cwd) or not record.result.log:
        return record.spec
    from pulse.runs import step_store

    # `work/` has moved with the project, so the path of the log shows where that was.
    root, logs = step_store.root_of(workspace), os.path.dirname(workspace.log(""))
    old = os.path.dirname(record.result.log).removesuffix(logs.removeprefix(root))
    return step_store.moved(record.spec, root, old)


def file(run: Run) -> stored.File[Begun]:
    """It names commands and secret addresses, so read it only for a run that `is_ours`."""
    return stored.File(run.file("begun.json"), 1, Begun, mine=True)
