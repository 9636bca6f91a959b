"""What a hook has to say, and how each host wants to hear it."""

from typing import NamedTuple

from pulse.agents.events import Event, Payload
from pulse.agents.hosts import CODEX, CURSOR, GEMINI


class Answer(NamedTuple):
    """At most one field is set. With none, pulse has no opinion."""

    #: Why the command must not run, or why the agent should not stop yet.
    objection: str = ""
    note: str = ""
    #: Shell text to run in place of what was asked for.
    command: str = ""


SILENCE = Answer()


def spoken(event: Event, answer: Answer) -> Payload:
    if answer == SILENCE:
        return {}
    if event.host is CURSOR:
        return _for_cursor(event, answer)
    if event.host is GEMINI:
        return _for_gemini(event, answer)
    return _for_claude_or_codex(event, answer)


def _for_claude_or_codex(event: Event, answer: Answer) -> Payload:
    if answer.note:
        return _specific(event, additionalContext=answer.note)
    if answer.command:
        # Codex takes a rewrite only with `allow`, and still asks for approval afterwards.
        # To Claude Code the same word would mean "do not ask the user".
        decision = {"permissionDecision": "allow"} if event.host is CODEX else {}
        return _specific(event, updatedInput=_rewritten(event, answer), **decision)
    if event.moment == "stop":
        return {"decision": "block", "reason": answer.objection}
    return _specific(event, permissionDecision="deny", permissionDecisionReason=answer.objection)


def _for_gemini(event: Event, answer: Answer) -> Payload:
    if answer.objection:
        return {"decision": "deny", "reason": answer.objection}
    if answer.command:
        return _specific(event, tool_input=_rewritten(event, answer))
    if event.moment == "before":
        return {"systemMessage": answer.note}  # The user sees this, and the model does not.
    return _specific(event, additionalContext=answer.note)


def _for_cursor(event: Event, answer: Answer) -> Payload:
    if answer.note:
        return {} if event.moment == "before" else {"additional_context": answer.note}
    if answer.command:
        # It wants a permission with a rewrite, and this is the one that grants nothing.
        return {"permission": "ask", "updated_input": _rewritten(event, answer)}
    if event.moment == "stop":
        return {"followup_message": answer.objection}
    words = answer.objection
    return {"permission": "deny", "user_message": words, "agent_message": words}


def _specific(event: Event, **fields: object) -> Payload:
    return {"hookSpecificOutput": {"hookEventName": event.name, **fields}}


def _rewritten(event: Event, answer: Answer) -> Payload:
    return event.arguments | {"command": answer.command}
