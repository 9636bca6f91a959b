"""`pulse metrics`."""

import os
import sys

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, option
from pulse.fleet import metrics
from pulse_io.files import replace_file

_READABLE_BY_ALL = 0o644


class MetricsCommand(Command):
    """Print this folder's runs as Prometheus text, for node_exporter's textfile collector."""

    output: str | None = option("FILE", str, "Replace this file in one step.", short="-o")
    threshold: float | None = option(
        "D", units.duration, "For runs with no watcher: suspect a stall after this long."
    )

    def execute(self) -> int:
        if self.threshold == 0:
            raise UsageError("--threshold must be more than 0")
        samples, problems = metrics.collect(Workspace.find(), self.threshold)
        text = metrics.exposition(samples)
        if self.output is not None:
            _publish(self.output, text)
        if self.json:
            found = [sample._asdict() for sample in samples]
            output.emit({"metrics": found, "path": self.output, "problems": problems})
        elif self.output is None:
            # As bytes: the format is UTF-8 with bare newlines, whatever the system's habits.
            sys.stdout.buffer.write(output.inert(text).encode())
        output.say_each(problems)
        return 0


def _publish(path: str, text: str) -> None:
    if not path or (os.path.exists(path) and not os.path.isfile(path)):
        raise UsageError(f"--output: {path!r} is not a file; give one such as pulse.prom")
    # node_exporter is another user. No umask may hide the new file from it, even for a moment.
    umask = os.umask(0)
    try:
        replace_file(path, text.encode(), mode=_READABLE_BY_ALL, durable=False)
    finally:
        os.umask(umask)
    os.chmod(path, _READABLE_BY_ALL)
