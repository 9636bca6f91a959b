"""What pulse remembers of each step: its command, and its inputs and outputs when it last ran."""

import zlib
from typing import Literal, NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.runs.snapshot import Seen, Snapshot
from pulse.runs.spec import Spec

VERSION = 1

Status = Literal["started", "failed", "done"]


class StepRecord(NamedTuple):
    spec: Spec
    status: Status
    #: When the step was first ever run, which gives the steps of a script their order.
    first_run: float
    started: float
    #: As a run's seal: only a record made in this folder may be run again.
    seal: str
    #: From the workspace's root, like every path here.
    produces: list[str]
    #: None if they could not be listed.
    inputs: Snapshot | None
    outputs: Snapshot


def path(workspace: Workspace, name: str, suffix: str = "json") -> str:
    # The checksum keeps apart names that differ only in case or punctuation.
    readable = "".join(char for char in name if char.isascii() and char.isalnum())[:40].lower()
    return workspace.private("steps", f"{readable}-{zlib.crc32(name.encode()):08x}.{suffix}")


def load(file: str) -> StepRecord | None:
    """Raises `stored.Unreadable`."""
    if (value := stored.load(file, VERSION)) is None:
        return None
    try:
        record = StepRecord(**{field: value[field] for field in StepRecord._fields})
        return record._replace(
            spec=Spec.from_json(value["spec"]),
            first_run=float(record.first_run),
            started=float(record.started),
            produces=[str(each) for each in record.produces],
            inputs=None if record.inputs is None else _snapshot(record.inputs),
            outputs=_snapshot(record.outputs),
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise stored.damaged(file, repr(error)) from None


def save(workspace: Workspace, record: StepRecord) -> None:
    workspace.make(".pulse", "steps")
    value = record._asdict() | {"spec": record.spec.to_json()}
    stored.save(path(workspace, record.spec.step or ""), VERSION, value, durable=True)


def load_all(workspace: Workspace) -> tuple[list[StepRecord], list[str]]:
    """Every step in the order of their first runs, and what is wrong with any that is left out."""
    found, problems = stored.load_folder(workspace.private("steps"), load)
    return sorted(found, key=lambda record: record.first_run), problems


def _snapshot(value: Snapshot) -> Snapshot:
    return {name: Seen(*seen) for name, seen in value.items()}
