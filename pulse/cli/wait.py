"""`pulse wait` and `pulse send`."""

import os
import sys

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output, reporting
from pulse.cli.options import RUN_HELP, Command, argument, flag, option
from pulse.platform import system
from pulse.runs import polling, shell_store, summary
from pulse.runs.result import Result
from pulse.services import following, sending


class WaitCommand(Command):
    """Wait for runs to end, and exit with the first code that is not 0.

    If the wait is over first, it says whether each is working or stuck, and exits with 75.
    """

    run: list[str] = argument("RUN", RUN_HELP, default=None, many=True)
    timeout: float = option(
        "D", units.duration, "Stop waiting after this long, and leave it running: 75.", default=0.0
    )
    or_stuck: bool = flag("Stop waiting as soon as a run looks dead or asks a question: 75.")

    def execute(self) -> int:
        workspace = Workspace.find()
        runs = [*dict.fromkeys(shell_store.find(workspace, text) for text in self.run or ["last"])]
        with output.StatusLine() as status:
            show = status.show if status.shown else None
            results = following.wait(runs, self.timeout, or_stuck=self.or_stuck, show=show)
        if len(self.run) <= 1:
            return report(results[0], as_json=self.json)
        codes = [result.exit_code or 0 for result in results]
        going = not all(result.ending for result in results)
        code = polling.STILL_RUNNING if going else next(filter(None, codes), 0)
        if self.json:
            output.emit({"runs": results, "exit_code": code})
        for result in () if self.json else results:
            if result.ending:
                words = summary.summarize(result)
                output.say(f"{result.run}: {words.headline}", *words.details)
            else:
                output.say(*following.words(result))
        return code


class SendCommand(Command):
    """Type a line at a job that was started with --pty, and print what it answers.

    It returns when the job waits for input again (exit 0) or ends (its own code).
    """

    run: str = argument("RUN", RUN_HELP)
    text: str | None = argument(
        "TEXT", "The line. With `-` it is read from stdin, which suits a password.", default=None
    )
    key: list[str] = option(
        "KEY", sending.key, "Press a key, such as `enter`, `tab`, `up` or `ctrl-c`.", many=True
    )
    timeout: float = option(
        "D", units.duration, "Stop waiting after this long (30s): 75.", default=sending.TIMEOUT_S
    )

    def execute(self) -> int:
        if self.text is None and not self.key:
            raise UsageError("give the text to type, or --key")
        run = shell_store.find(Workspace.find(), self.run)
        text = sys.stdin.readline().rstrip("\r\n") if self.text == "-" else self.text
        answer, result = sending.send(run, text, self.key, self.timeout)
        if not self.json:
            system.write_patiently(1, answer)
            if os.isatty(2) or result.get("state") != "asking":
                end_line(answer)
        if result.ending:
            return reporting.show_result(result, as_json=self.json)
        if result["state"] != "asking":
            return report(result, as_json=self.json)
        if self.json:
            output.emit(result)
        return 0


def end_line(printed: bytes) -> None:
    """What comes next must not look like the answer to a prompt that the job has printed."""
    if printed[-1:] not in (b"", b"\n"):
        system.write_patiently(2, b"\n")


def report(result: Result, *, as_json: bool, notes: tuple[str, ...] = ()) -> int:
    """Print a run's ending or, if it has none yet, how it stands. Returns the exit code."""
    if result.ending is not None:
        # Nobody has seen its output, and a failure is not understood without the end of it.
        return reporting.show_result(result, as_json=as_json, with_tail=not result.ok)
    result.notes += notes
    if as_json:
        output.emit(result)
    else:
        reporting.say(*following.words(result))
    return polling.STILL_RUNNING
