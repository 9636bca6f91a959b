"""What a hook says after a command: a cause that the host cut out, and the third strike."""

import io
import os
import re
import time

from pulse.agents.events import HookEvent, Outcome
from pulse.base.workspace import Workspace
from pulse.runs import shell_store

#: These count their own strikes, or exit with a code that is news and no failure.
_THROUGH_PULSE = r"""\bpulse(?:\.exe)?['"]?\s+(?:run|with|resume|start|wait|watch)(?![\w-])"""
#: A script may call one of them too. pulse-shell counts nothing, and gives no path for its log.
_RUN_HAS_SPOKEN = r"(?m)^pulse: .*\(exit \d+\)\n(?:  .*\n){0,60}?  log: (?!pulse logs )"
#: These lines of pulse-shell's name the run or time it, and so differ each time.
_ABOUT_THE_RUN = r"(?m)^(?:pulse|  log|  next|  all stacks): .*"
#: What agents put after a command to shorten its output. The pipeline exits with the filter's code.
_FILTERS = (
    r"(?:\s2>&1)?(?:\s?\|&?\s*(?:tail|head|tee|cat|e?grep)\b"
    r"""(?>(?:[^|;&'"\n]++|'[^']*'|"[^"]*")*))+$"""
)
#: These show old failures, and do not fail by showing them.
_READERS = (
    r"(?:^|[;&|(]\s*)(?:cat|tail|head|e?grep|rg|sed|awk|jq|git|gh|find|pulse)\s[^;&]*$|\blogs?\b"
)
#: How runners and compilers say that they failed, as opposed to mentioning an error.
_VERDICT = (
    r"(?m)^(?:FAIL(?:ED)?\b|--- FAIL|ERROR \S+\.py|not ok |npm (?:ERR!|error)|g?make.*: \*\*\* "
    r"|error(?:\[\w+\])?: |Traceback \(most|panic: |.*BUILD FAIL|test result: FAILED"
    r"|\S+:\d+(?::\d+)?: (?:fatal )?error|.*: error TS\d|.*\b[1-9]\d* (?:failed|failing|fail$))"
)
_COUNTS_KEPT = 100
_DIGEST_S = 5.0
#: A record older than this is of an earlier call with the same text.
_JUST_NOW_S = 60


def of_command(event: HookEvent, workspace: Workspace) -> str:
    ended = event.host.outcome(event)
    if not ended or re.search(_THROUGH_PULSE, event.command):
        return ""
    command = event.command.strip()
    if "|" in command and len(command) < 4096:
        command = re.sub(_FILTERS, "", command).strip()
    if ended.unsure or (ended.exit_code == 0 and command != event.command.strip()):
        failed = re.search(_VERDICT, ended.output[-20_000:]) and not re.search(_READERS, command)
        ended = ended._replace(exit_code=None if failed else 0)
    cause = _lost_cause(event, workspace, ended) if ended.exit_code != 0 else []
    return "\n".join([*cause, *_strikes(event, workspace, command, ended)])


def _lost_cause(event: HookEvent, workspace: Workspace, ended: Outcome) -> list[str]:
    if ended.seen is None:
        return []
    import budget
    from pulse.runs import summary
    from pulse_io.text import plain

    heading = "pulse: the output was cut short. This is what it says went wrong:"
    if ended.saved or len(ended.output) > len(ended.seen):
        source = ended.saved or io.BytesIO(ended.output.encode(errors="replace"))
        found = budget.digest(source, lines=10, within=_DIGEST_S)
        lost = found.best and found.best.text not in ended.seen
        return [heading, *(f"  {plain(line)}" for line in found.to_text())] if lost else []
    # The rest is gone, unless pulse-shell saw it.
    for temporary in (None, event.host.sandbox_temporary_folder()):
        os.environ.update({"TMPDIR": temporary} if temporary else {})
        latest = shell_store.latest(workspace, event.command)
        if latest and time.time() - os.path.getmtime(latest[0].folder) < _JUST_NOW_S:
            return [heading, *(f"  {line}" for line in summary.summarize(latest[1].result).details)]
    return []


def _strikes(event: HookEvent, project: Workspace, command: str, ended: Outcome) -> list[str]:
    """Count a failure, or forget the count after a success."""
    if ended.exit_code == 0:
        counting = list(filter(_counts, (project, *shell_store.existing(project))))
    elif not ended.output.strip():  # With no output it is an answer, as from grep or test.
        counting = []
    else:  # An ordinary failure must not be what first puts pulse's folder into a project.
        counting = [project if os.path.isdir(project.private()) else shell_store.of(project)]
    if not counting or re.search(_RUN_HAS_SPOKEN, ended.output):
        return []

    from pulse.agents import said_once
    from pulse.base.settings import Settings
    from pulse.executor import strike_reset
    from pulse.runs import options, signature, spec, strikes
    from pulse.runs.shell_line import usual_shell, words_of

    settings = Settings(project)
    if settings.get("strikes", options.strikes_mode) == "off":
        return []
    # It has the key that `pulse run` would give it, so a success there clears the count here.
    shell = event.host.shell(event) or usual_shell(settings)
    job = spec.Spec(words_of(command, shell), os.getcwd()).job
    subject = strikes.StrikeSubject(job, command[:2000], os.getcwd())
    if ended.exit_code == 0:
        for workspace in counting:
            strike_reset.clear(workspace, subject)
        return []
    (workspace,) = counting
    # A host with the hook in both the project's settings and the user's may call it twice.
    if event.call_id and not said_once.news(workspace, event.session, [event.call_id]):
        return []
    same, error = signature.of_output(ended.exit_code, re.sub(_ABOUT_THE_RUN, "", ended.output))
    how = "failed" if ended.exit_code is None else f"failed with exit {ended.exit_code}"
    how += f": {error}" if error else ""
    counted = strikes.count(workspace, subject, same, how)
    _forget_old_counts(workspace)
    if not counted.out:
        return []
    if workspace is not project:  # `pulse strikes` looks in the project.
        strikes.remove(workspace, subject)
        for _ in range(counted.strikes):
            strikes.count(project, subject, same, how)
    advice = strikes.advice(counted.strikes)
    return [f"pulse: {advice[0]}", *advice[1:], f"Say which: {strikes.HOW_TO_CHOOSE}"]


def _counts(workspace: Workspace) -> int:
    folder = workspace.private("strikes")
    return len(os.listdir(folder)) if os.path.isdir(folder) else 0


def _forget_old_counts(workspace: Workspace) -> None:
    """Most commands that fail are never typed again, so no success would ever clear them."""
    from pulse.executor import strike_reset
    from pulse.runs import strikes

    if _counts(workspace) > 2 * _COUNTS_KEPT:
        ours = [each for each in strikes.read_all(workspace)[0] if each.run is None]
        for old in ours[:-_COUNTS_KEPT]:
            strike_reset.clear(workspace, old.subject, "its count was too old to keep")
