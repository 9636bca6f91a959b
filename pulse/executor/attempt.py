"""One try of a command, seen from the process that the caller started."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from pulse.base import stored
from pulse.base.errors import PULSE_FAILED, PulseError
from pulse.base.workspace import Workspace
from pulse.executor.supervisor import supervise
from pulse.platform import processes, system
from pulse.platform.model import MARKER_VARIABLE, Launch, Message, Process
from pulse.runs.recorder import Recorder
from pulse.runs.records import INPUT, Record, Run
from pulse.runs.result import Result
from pulse.runs.shutdown import NAMED, Shutdown
from pulse.runs.spec import Spec
from pulse_io.files import remove_drafts


class Listener:
    """Whoever wants to hear of a run before it ends. These calls must not block for long."""

    #: Seconds between calls of `tick`, or None for no calls.
    every: float | None = None

    def waiting(self, why: str) -> None:
        pass

    def started(self, run: Run) -> None:
        pass

    def tick(self, run: Run) -> None:
        pass

    def looks_dead(self, run: Run, why: str) -> None:
        """At most once for each try."""

    def retrying(self, failed: Result, delay: float) -> None:
        pass

    def finished(self, result: Result) -> None:
        """After the last try, or in place of the first. Only a job's alerts are told this."""

    def linger(self) -> None:
        """After `finished`, if nobody waits for this process. It may take its time."""

    def could_not_begin(self, error: PulseError) -> None:
        """In place of `finished`, as when a step's input is missing."""


def attempt(workspace: Workspace, spec: Spec, listener: Listener, held: Sequence[int]) -> Result:
    """Run the command once. This takes over the process's signals and orphans while it lasts.

    `held` are the caller's locks. The supervisor keeps them too, until the tree has ended.
    """
    recorder = Recorder(workspace, spec)
    if spec.alerted or spec.service is not None:
        from pulse.runs import restarting

        restarting.note(recorder.run, spec)
    launch = _launch(recorder)
    heard: Message = {}

    def on_message(message: Message | None) -> bool:
        with suppress(OSError):  # Failing to report on a run is no reason to end it.
            if message is None:
                listener.tick(recorder.run)
            elif "started" in message:
                listener.started(recorder.run)
            elif "looks_dead" in message:
                listener.looks_dead(recorder.run, message["looks_dead"])
        heard.update(message or {})
        return "result" in heard

    try:
        work = partial(supervise, recorder, launch, held)
        killed = system.run_supervisor(work, launch, on_message, listener.every)
        if killed is None:
            return Result(heard["result"])
        return _lost(recorder, killed, heard.get("crashed"))
    finally:
        recorder.files.release()
        recorder.run.obey_masks()


def _launch(recorder: Recorder) -> Launch:
    spec = recorder.spec
    # A buffered Python child looks idle while it works, and loses its last words when killed.
    environment = {"PYTHONUNBUFFERED": "1", **os.environ}
    environment |= {
        "PULSE_RUN": recorder.run.id,
        "PULSE_PROGRESS": recorder.path_for_job("progress"),
        "PULSE_PAUSE": recorder.path_for_job("pause"),
        MARKER_VARIABLE: f"{os.environ.get(MARKER_VARIABLE, '')} {recorder.marker}".strip(),
    }
    merged = not spec.passthrough or system.same_destination(1, 2)
    keys = os.path.join(recorder.files.outside or recorder.run.folder, INPUT)
    launch = Launch(
        spec.command, spec.cwd, environment, recorder.marker, spec.stdin, spec.pty, merged, keys
    )
    if spec.terminal == "taken" and not merged:
        return launch._replace(stdout="pipe")
    return launch._replace(stdout="ours") if recorder.files.would_read_stdout else launch


def _kill_recorded(run: Run, record: Record) -> list[Process]:
    found = run.members(record._replace(result=Result(record.result, ending="lost")))
    shutdown = Shutdown(lambda: list(filter(processes.lives, processes.without_detached(found))))
    shutdown.spare_daemons(record.spec.shared_daemons, only_in_use=True)
    doomed = shutdown.members()
    shutdown.end("KILL", 0)
    return doomed


def _lost(recorder: Recorder, killed: list[Process], crash: str | None) -> Result:
    """The supervisor died. Its tree has been killed, and its record is ours to finish."""
    result = recorder.result
    with suppress(stored.Unreadable):
        record = recorder.run.read()
        if record.result.ending not in (None, "lost"):
            return record.result
        result.update(record.result)
        if processes.TRACES:  # Those that show no marker are known only from the record.
            killed = [*killed, *_kill_recorded(recorder.run, record)]
    result.update(
        ending="lost",
        exit_code=PULSE_FAILED,
        reason=f"pulse's supervisor failed: {crash}" if crash else "pulse's supervisor was killed",
        reaped=[{"pid": process.pid, "command": process.name} for process in killed[:NAMED]],
        reaped_count=len(killed),
        next=recorder.spec.again(),
    )
    remove_drafts(recorder.run.record_file.path)
    recorder.end()
    return result
