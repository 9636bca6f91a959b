"""Ending a count of strikes, which the queue and STATE.md must hear of."""

from pulse.base.workspace import Workspace
from pulse.runs import strikes
from pulse.runs.options import WAYS_ON
from pulse.runs.strikes import StrikeSubject
from pulse_io.text import one_line


def clear(workspace: Workspace, subject: StrikeSubject, why: str = "it succeeded") -> None:
    """Raises OSError or `stored.Unreadable`: a file that we cannot read is not ours to delete."""
    if tally := strikes.read(workspace, subject):
        if tally.out:
            from pulse.queue import counts

            counts.note_cleared(workspace, tally, why)
        strikes.remove(workspace, subject)


def choose(workspace: Workspace, subject: StrikeSubject, choice: str, ruled_out: str) -> None:
    """Put the way on into STATE.md, and start the count again."""
    import checkpoint
    from pulse.base.secrets import masked, shared_line
    from pulse.runs.state_file import edit_state

    what = one_line(masked(ruled_out, guess=False), 2000)
    text = f"Ruled out for {shared_line(subject.title, 2000)}: {what}. Chose to {WAYS_ON[choice]}."
    with edit_state(workspace) as state:
        state.put("blockers" if choice == "help" else "done", checkpoint.Item(text))
    clear(workspace, subject, f"a way on was chosen: {WAYS_ON[choice]}")
