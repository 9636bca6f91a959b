"""Three strikes for the commands that an agent runs without pulse."""

import json
import os
import re
from typing import NamedTuple

from pulse.agents.events import Event, Payload
from pulse.agents.hosts import CLAUDE, CURSOR, GEMINI
from pulse.base.workspace import Workspace
from pulse.executor import strike_reset

#: These count their own strikes, or exit with a code that is news and no failure.
_THROUGH_PULSE = r"""\bpulse(?:\.exe)?['"]?\s+(?:run|with|resume|start|wait|watch)(?![\w-])"""
_PULSE_HAS_SPOKEN = r"(?m)^pulse: .*\(exit \d+\)$"
_COUNTS_KEPT = 100


class Outcome(NamedTuple):
    #: None if the host says that it failed, and gives no code.
    exit_code: int | None
    output: str = ""


_SUCCESS = Outcome(0)


def tally(event: Event, workspace: Workspace) -> str:
    """Count a failure, or forget the count after a success. Returns what to tell the agent."""
    ended = outcome(event)
    if not ended or (ended.exit_code == 0 and not _counts(workspace)):
        return ""
    if re.search(_THROUGH_PULSE, event.command) or re.search(_PULSE_HAS_SPOKEN, ended.output):
        return ""
    return _count(event, workspace, ended)


def outcome(event: Event) -> Outcome | None:
    """How the command ended. None if it has not, was interrupted, or the host does not say."""
    payload = event.payload
    if event.moment == "failed":
        if payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied":
            return None
        text = str(payload.get("error") or payload.get("error_message") or "")
        coded = re.match(r"Exit code (\d{1,10})\b\n?", text)
        return Outcome(int(coded[1]), text[coded.end() :]) if coded else Outcome(None, text)
    response = payload.get("tool_response", payload.get("tool_output"))
    if event.host is CURSOR and isinstance(response, str):
        response = _unpacked(response)
    if isinstance(response, str):
        return _of_codex(response)
    if not isinstance(response, dict):
        return None
    if event.host is CLAUDE:
        return None if response.get("interrupted") or response.get("backgroundTaskId") else _SUCCESS
    return _of_gemini(response) if event.host is GEMINI else _of_fields(response)


def _unpacked(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _of_codex(text: str) -> Outcome | None:
    """Most versions pass on the output alone, from which success cannot be told from failure."""
    header, found, output = text.partition("utput:\n")
    coded = re.search(r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,10})$", header[:400])
    return Outcome(int(coded[1]), output) if found and coded else None


def _of_gemini(response: Payload) -> Outcome | None:
    """Its text is `Output: ...`, then lines of its own, with an exit code only if that is not 0."""
    report = re.match(r"(?s)(?:<\w+>\n)?Output: (.*)", str(response.get("llmContent")))
    if not report:
        return None
    lines, own = report[1].rstrip().split("\n"), {}
    footer = r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)|</\w+>"
    while len(lines) > 1 and (field := re.fullmatch(footer, lines[-1])):
        own[field[1]] = field[2]
        lines.pop()
    if re.fullmatch(r"\d{1,10}", code := own.get("Exit Code", "")):
        return Outcome(int(code), "\n".join(lines))
    return Outcome(None, "\n".join(lines)) if "Signal" in own else _SUCCESS


def _of_fields(response: Payload) -> Outcome | None:
    code = response.get("exitCode", response.get("exit_code"))
    texts = (str(response[key]) for key in ("output", "stdout", "stderr") if response.get(key))
    return Outcome(code, "\n".join(texts)) if isinstance(code, int) else None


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
    from pulse.agents.before_tool import shell_of
    from pulse.base.settings import Settings
    from pulse.runs import signature, spec, strikes
    from pulse.runs.shell_line import words_of

    settings = Settings(workspace)
    if settings.get("strikes", spec.strikes_mode) == "off":
        return ""
    # It has the key that `pulse run` would give it, so a success there clears the count here.
    job = spec.Spec(words_of(event.command, shell_of(event, settings)), os.getcwd()).job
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
