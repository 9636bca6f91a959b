"""`pulse strikes`."""

from pulse.base import units
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import flag
from pulse.cli.run_options import ChoiceOptions
from pulse.executor import strike_reset
from pulse.runs import strikes
from pulse.runs.strikes import StrikeCount
from pulse_io.text import one_line

_MOST_ROWS = 30


class StrikesCommand(ChoiceOptions):
    """List the commands that keep failing in the same way.

    With `--choice`, answer for the one that most recently struck out.
    """

    clear: bool = flag("Forget every count.")

    def execute(self) -> int:
        workspace = Workspace.find()
        tallies, problems = strikes.read_all(workspace)
        lines = []
        if chosen := self.chosen():
            if not (out := [tally for tally in tallies if tally.out]):
                raise PulseError("nothing has struck out; `pulse strikes` lists the counts")
            strike_reset.choose(workspace, out[-1].subject, *chosen)
            tallies.remove(out[-1])
            lines.append(f"recorded in STATE.md; the count starts again: {out[-1].subject.title}")
        if self.clear:
            for tally in tallies:
                strike_reset.clear(workspace, tally.subject, "`pulse strikes --clear` was run")
            lines.append(f"cleared {units.show_count(len(tallies), 'count')}")
            tallies = []
        value = {"strikes": [_as_json(tally) for tally in tallies], "problems": problems}
        output.report(self.json, value, lines or _table(tallies))
        output.say_each(problems)
        return 0


def _as_json(tally: StrikeCount) -> dict[str, object]:
    subject = tally.subject
    return {
        "command": subject.command,
        "cwd": subject.cwd,
        "assumption": subject.assumption,
        "strikes": tally.strikes,
        "error": tally.error,
        "run": tally.run,
        "failed_at": units.utc(tally.time),
    }


def _table(tallies: list[StrikeCount]) -> list[str]:
    rows = [
        (str(tally.strikes), one_line(tally.subject.title, 50), one_line(tally.error, 100))
        for tally in tallies[-_MOST_ROWS:]
    ]
    older = len(tallies) - len(rows)
    lines = output.table([("STRIKES", "COMMAND", "LAST ERROR"), *rows]) if rows else ["no strikes"]
    return lines + ([f"and {older:,} older, with --json"] if older else [])
