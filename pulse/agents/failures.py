"""Three strikes for the commands that an agent runs without pulse."""

import os
import re

from pulse.agents.events import Event, Outcome
from pulse.base.workspace import Workspace
from pulse.executor import strike_reset

#: These count their own strikes, or exit with a code that is news and no failure.
_THROUGH_PULSE = r"""\bpulse(?:\.exe)?['"]?\s+(?:run|with|resume|start|wait|watch)(?![\w-])"""
_PULSE_HAS_SPOKEN = r"(?m)^pulse: .*\(exit \d+\)$"
_COUNTS_KEPT = 100


def tally(event: Event, workspace: Workspace) -> str:
    """Count a failure, or forget the count after a success. Returns what to tell the agent."""
    ended = event.host.outcome(event)
    if not ended or (ended.exit_code == 0 and not _counts(workspace)):
        return ""
    if re.search(_THROUGH_PULSE, event.command) or re.search(_PULSE_HAS_SPOKEN, ended.output):
        return ""
    return _count(event, workspace, ended)


def _counts(workspace: Workspace) -> int:
    folder = workspace.private("strikes")
    return len(os.listdir(folder)) if os.path.isdir(folder) else 0


def _forget_old_counts(workspace: Workspace) -> None:
    """Most commands that fail are never typed again, so no success would ever clear them."""
    from pulse.runs import strikes

    if _counts(workspace) > 2 * _COUNTS_KEPT:
        ours = [each for each in strikes.read_all(workspace)[0] if each.run is None]
        for old in ours[:-_COUNTS_KEPT]:
            strike_reset.clear(workspace, old.subject, "its count was too old to keep")


def _count(event: Event, workspace: Workspace, ended: Outcome) -> str:
    from pulse.agents import said_once
    from pulse.base.settings import Settings
    from pulse.runs import options, signature, spec, strikes
    from pulse.runs.shell_line import usual_shell, words_of

    settings = Settings(workspace)
    if settings.get("strikes", options.strikes_mode) == "off":
        return ""
    # It has the key that `pulse run` would give it, so a success there clears the count here.
    shell = event.host.shell(event) or usual_shell(settings)
    job = spec.Spec(words_of(event.command, shell), os.getcwd()).job
    subject = strikes.Subject(job, event.command.strip()[:2000], os.getcwd())
    if ended.exit_code == 0:
        strike_reset.clear(workspace, subject)
        return ""
    # A host with the hook in both the project's settings and the user's may call it twice.
    if event.call_id and not said_once.news(workspace, event.session, [event.call_id]):
        return ""
    same, error = signature.of_output(ended.exit_code, ended.output)
    how = "failed" if ended.exit_code is None else f"failed with exit {ended.exit_code}"
    counted = strikes.count(workspace, subject, same, f"{how}: {error}" if error else how)
    _forget_old_counts(workspace)
    if not counted.out:
        return ""
    advice = strikes.advice(counted.strikes)
    return "\n".join([f"pulse: {advice[0]}", *advice[1:], f"Say which: {strikes.HOW_TO_CHOOSE}"])
