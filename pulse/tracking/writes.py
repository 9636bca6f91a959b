"""The files that a job writes. One that says nothing new may still be getting on with its output.

Those it has open are known to be its own. Others in its folder or its command, which it opens
and closes too fast to be seen, count only if it has written enough bytes to account for them.
A download counts before it is written, and a spinner for as long as the job computes.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from stat import S_ISREG
from typing import Any, NamedTuple

from pulse.base import sameness
from pulse.base.workspace import shown
from pulse.platform import details
from pulse.platform.evidence import reader
from pulse.platform.model import Process
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.reading import files_under
from pulse_io.lines import last_bytes

_MOST_FILES, _MOST_LOGS, _MOST_ENTRIES, _MOST_NAMED = 200, 4, 2000, 4
_LOG = re.compile(r"(?i)(?:^|[\W_])(?:logs?|nohup|stderr|err)(?:$|[\W_\d])")
_TOGETHER_S, _LINE_BYTES, _PAGE = 1.0, 1024, 4096
_LONGEST_HEARTBEAT = 128
#: A loop that only polls stays below this.
_BYTES_PER_S = 32 * 1024
#: A file of this size that changes and does not grow is being filled in, and is no heartbeat.
_LARGE = 1 << 20
_PATH = re.compile(r"(?<![\w.~:-])[\w.~:-]*[/\\][^\s'\"<>;|&]+")
_SPINNER = re.compile(r"[\u2800-\u28ff\u25d0-\u25ff]|\\ ?[\r\x08]|\r\\")
#: Of one processor. To draw a spinner takes far less.
_COMPUTING = 0.2


class Written(NamedTuple):
    #: When its output last grew, and in what way.
    grown: tuple[float, str] | None
    #: Logs of its own. They grow in a stall too, so it is their lines that count.
    logs: list[str]


class Writes:
    def __init__(self, run: Run, spec: Spec, stored: dict[str, Any]) -> None:
        self._run, self._spec = run, spec
        self._sizes = {str(path): int(size) for path, size in stored.get("sizes", {}).items()}
        self._bytes, self._printed, self._looked = map(float, stored.get("counts", (0, 0, 0)))
        self._cpu_s, self._received = map(float, stored.get("used", (0, 0)))
        self._stored = int(stored.get("stored", 0))

    def to_json(self) -> dict[str, Any]:
        counts = [self._bytes, self._printed, self._looked]
        used = [self._cpu_s, self._received]
        return {"sizes": self._sizes, "counts": counts, "used": used, "stored": self._stored}

    def look(self, since: float, now: float) -> Written:
        """Only files that changed after `since` are of interest. Raises OSError."""
        tree = [each for each in self._run.read().supervised() if not each.zombie]
        pids, before = [each.pid for each in tree], self._looked
        log, in_all = os.stat(self._run.log), sum(map(details.bytes_written, pids))
        printed = max(log.st_size - self._printed, 0)
        # The sum falls when a process that nobody waits for ends.
        unexplained = in_all - (self._bytes if in_all >= self._bytes else 0) - printed
        if 0 < self._spec.max_log <= 2 * log.st_size and log.st_mtime > before - _TOGETHER_S:
            unexplained = 0  # A log that is being cut does not grow by what is printed.
        steady = max(_BYTES_PER_S * (now - before), _BYTES_PER_S / 2, 8 * printed)
        self._bytes, self._printed, self._looked = in_all, log.st_size, now
        own = {path for pid in pids for path in details.files_written(pid)}
        for path in self._spec.produces:
            own.update(islice(files_under(os.path.join(self._spec.cwd, path)), _MOST_ENTRIES))
        near = self._near() if unexplained > 0 else ()
        grown, logs = None, []
        changed = sorted(self._changed({*own, *near}, since))[-_MOST_FILES:]
        # One that is empty may be a heartbeat, caught as it is rewritten.
        for modified, path, size in (each for each in changed if each[2]):
            growth, self._sizes[path] = size - self._sizes.pop(path, 0), size
            if not (path in own or growth <= unexplained):
                continue
            # With `tee`, a file grows by what was printed, and that has been judged already.
            together = log.st_size and abs(modified - log.st_mtime) < _TOGETHER_S
            filled_in = path in own and size > _LARGE and modified > before and not together
            if _is_log(path):
                logs.append(path)
            elif filled_in or growth > (2 * printed + _LINE_BYTES if together else 0):
                grown = modified, f"it wrote to {shown(path)}"
        if unexplained > steady and not (grown or logs):  # In place, or down a pipe.
            grown = now, "it wrote data"
        if self._stored_elsewhere(pids, now - before, unexplained) and not (changed or printed):
            grown = now, "it wrote to files outside its folder"
        if work := self._unseen_work(tree, max(now - before, 0.5), bool(printed)):
            grown = now, work
        self._sizes = dict(list(self._sizes.items())[-_MOST_FILES:])
        return Written(grown, logs[-_MOST_LOGS:])

    def _stored_elsewhere(self, pids: list[int], seconds: float, written: float) -> bool:
        """Each small file takes a page. A log takes few, and a heartbeat puts little in each."""
        before, self._stored = self._stored, sum(map(details.bytes_stored, pids))
        pages = (self._stored - before) / _PAGE
        return max(seconds / 2, 1) <= pages <= written / _LONGEST_HEARTBEAT

    def _near(self) -> Iterator[str]:
        yield from islice(files_under(self._spec.cwd), _MOST_ENTRIES)
        for path in _PATH.findall(" ".join(self._spec.command))[-_MOST_NAMED:]:
            yield from islice(files_under(os.path.join(self._spec.cwd, path)), _MOST_FILES)

    def _unseen_work(self, tree: list[Process], seconds: float, printed: bool) -> str:
        cpu_s, received = self._cpu_s, self._received
        self._cpu_s = sum(each.cpu_s for each in tree)
        self._received = reader.bytes_received([each.pid for each in tree])
        if self._received - received > _BYTES_PER_S * seconds:
            return "it received data"
        computed = printed and self._cpu_s - cpu_s > _COMPUTING * seconds
        spins = computed and _SPINNER.search(
            last_bytes(self._run.log, 1024).decode(errors="ignore")
        )
        return "it computed behind a spinner" if spins else ""

    def _changed(self, paths: Iterable[str], since: float) -> Iterator[tuple[float, str, int]]:
        work = self._run.workspace
        ours = (work.private(""), os.path.dirname(self._run.log), work.state_file)
        for path in paths:
            with suppress(OSError):
                info = os.stat(path)
                changed = info.st_mtime > since and S_ISREG(info.st_mode)
                if changed and not path.startswith(ours):
                    yield info.st_mtime, path, info.st_size


def _is_log(path: str) -> bool:
    if _LOG.search(os.path.basename(path)):
        return True
    last = last_bytes(path, 200).rstrip().rpartition(b"\n")[2].decode("latin-1").lower()
    return last.isprintable() and (sameness.is_waiting(last) or sameness.is_failure(last))
