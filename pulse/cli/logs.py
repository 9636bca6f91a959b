"""`pulse logs`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import RUN_HELP, Command, argument, flag, option
from pulse.platform import system
from pulse.runs import excerpt, follow, shell_store
from pulse_io.lines import Decoder
from pulse_io.text import plain

_LONGEST_LINE = 1 << 16


class LogsCommand(Command):
    """Print a run's output, byte for byte. With `--json`, its path, size and last lines."""

    run: str = argument("RUN", RUN_HELP, default="last")
    follow: bool = flag("Keep printing until the run ends.", short="-f")
    tail: int | None = option("N", units.whole(0), "Begin N lines before the end.")

    def execute(self) -> int:
        run = shell_store.find(Workspace.find(), self.run)
        if self.json and not self.follow:
            count = excerpt.TAIL_LINES if self.tail is None else self.tail
            tail = excerpt.fit(excerpt.last_lines_of(run.log, count), excerpt.TAIL_BYTES)
            size = os.path.getsize(run.log)
            output.emit({"run": run.id, "log": run.log, "size_bytes": size, "tail": tail})
            return 0
        start = 0 if self.tail is None else follow.start_of_last_lines(run, self.tail)
        if start and not self.json:
            output.say(f"{start:,} earlier bytes are left out; all of it: pulse logs {run.id}")
        chunks = follow.chunks(run, start=start, follow=self.follow)
        if self.json:
            for line in _lines(chunks):
                output.emit({"run": run.id, "text": plain(line)})
        else:
            for chunk in chunks:
                system.write_patiently(1, chunk)
        with suppress(stored.Unreadable):
            for note in run.read().result.notes:
                if "of the log were not saved" in note:
                    output.say(note)
        return 0


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    unfinished = ""
    for text in map(Decoder(system.code_page()).decode, chunks):
        *lines, unfinished = (unfinished + text).split("\n")
        yield from lines
        if len(unfinished) > _LONGEST_LINE:
            yield unfinished
            unfinished = ""
    if unfinished:
        yield unfinished
