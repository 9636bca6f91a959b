"""L2: all of a text in a file, and only its path and a summary on the screen."""

import json
import os
import time
from typing import BinaryIO, NamedTuple

from budget.diffs import DiffStat, diff_stat, is_diff
from budget.digests import Digest, digest
from budget.limits import DEFAULTS, Limits
from budget.lines import clean
from budget.source import BLOCK_BYTES, forwards, opened
from pulse_io.files import StrPath, open_regular, write_all

_SUMMARY_LINES = 19  # With the line that gives the path, twenty.


class Saved(NamedTuple):
    path: str
    size_bytes: int
    summary: Digest | DiffStat

    def to_json(self) -> dict[str, object]:
        saved: dict[str, object] = {"path": self.path, "size_bytes": self.size_bytes}
        if isinstance(self.summary, Digest):
            return saved | {"digest": self.summary.to_json()["lines"], "diff": None}
        return saved | {"digest": [], "diff": self.summary.to_json()}


def save(stream: BinaryIO, folder: StrPath, *, limits: Limits = DEFAULTS) -> Saved:
    """Copy `stream`, byte for byte, to a new private file in `folder`, and sum it up."""
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    path = os.path.join(folder, f"saved-{stamp}-{os.urandom(2).hex()}.log")
    # `read` would wait for a full block, and lose it if the producer hangs and we are stopped.
    read = getattr(stream, "read1", stream.read)
    fd, size = open_regular(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL), 0
    try:
        while data := read(BLOCK_BYTES):
            write_all(fd, data)
            size += len(data)
        return Saved(path, size, _summary(path, limits))
    except OSError as error:
        reason = f"{error.strerror}; the first {os.fstat(fd).st_size:,} bytes are saved"
        raise OSError(error.errno, reason, path) from error
    finally:
        os.close(fd)


def _summary(path: str, limits: Limits) -> Digest | DiffStat:
    with opened(path) as file:
        start = next(forwards(file), None)
        if not (start and is_diff("\n".join(clean(start.data)))):
            return digest(path, _SUMMARY_LINES, limits=limits)
        file.seek(0)
        lines = (line for block in forwards(file) for line in clean(block.data))
        stat = diff_stat(lines, named=_SUMMARY_LINES - 2)

    def naming(count: int) -> DiffStat:
        return stat._replace(largest=stat.largest[:count])

    return naming(
        limits.most_that_fit(len(stat.largest), lambda n: json.dumps(naming(n).to_json()))
    )
