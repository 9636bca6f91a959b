"""An index of runs, so that no question needs every record to be opened.

`work/.pulse/history.jsonl` gets a line when a run starts and another when it ends, and is read
from its end. The records are the authority: a line that is missing or damaged only means that
a run must be asked for by its id.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from itertools import islice

from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse_io import own_json
from pulse_io.files import append_line, replace_file
from pulse_io.hints import Any
from pulse_io.lines import backwards

VERSION = 1
_FILE = "history.jsonl"
_RECENT = 10

Entry = dict[str, Any]


def add(workspace: Workspace, event: str, run: str, **facts: object) -> None:
    """Note that `run` has `started` or `ended`."""
    line = own_json.dumps({"version": VERSION, "event": event, "run": run, **facts})
    with ExitStack() as stack:
        # The lock only keeps `forget` from dropping this line. A run must not wait long for it.
        with suppress(TimeoutError):
            stack.enter_context(locks.holding(workspace.private("history.lock"), within=0.5))
        append_line(workspace.private(_FILE), line)


def newest_first(workspace: Workspace, **wanted: object) -> Iterator[Entry]:
    """The entries that have these values, such as `event="ended"`."""
    # Most lines are passed over by their text, which is far quicker than parsing them.
    needles = [own_json.dumps({key: value})[1:-1].encode() for key, value in wanted.items()]
    for line in _lines_backwards(workspace.private(_FILE)):
        if all(needle in line for needle in needles):
            entry = _parse(line)
            if entry and entry["version"] == VERSION and wanted.items() <= entry.items():
                yield entry


def successes(workspace: Workspace, job: str) -> list[Entry]:
    """The recent successful runs of one command in one folder."""
    entries = newest_first(workspace, job=job, ending="exited", exit_code=0)
    return list(islice(entries, _RECENT))


def durations(workspace: Workspace, job: str) -> list[float]:
    found = (entry.get("duration_s") for entry in successes(workspace, job))
    return [seconds for seconds in found if isinstance(seconds, float) and 0 <= seconds < 1e8]


def forget(workspace: Workspace, runs: Collection[str]) -> None:
    path = workspace.private(_FILE)
    with locks.holding(workspace.private("history.lock")):
        lines = _lines_backwards(path)
        kept = [line + b"\n" for line in lines if (_parse(line) or {}).get("run") not in runs]
        replace_file(path, b"".join(reversed(kept)), durable=False)


def _parse(line: bytes) -> Entry | None:
    try:
        entry = own_json.parse(line)
    except (ValueError, RecursionError):
        return None
    whole = isinstance(entry, dict) and "version" in entry and isinstance(entry.get("run"), str)
    return entry if whole else None


def _lines_backwards(path: str) -> Iterator[bytes]:
    with suppress(OSError):
        yield from (line for _, line in backwards(path) if line)
