"""One call of a hook: a host's event in, and its answer out.

A hook runs around every command, so each moment imports only what it needs.
"""

import json
import os
import sys
from contextlib import suppress

from pulse.agents.events import SILENCE, HookEvent, HookReply, Payload
from pulse.agents.hosts import Host, speaker
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse_io.files import installed_program, read_text
from pulse_io.text import decode

MAX_BYTES = 16 << 20


def parse(data: bytes) -> object:
    if len(data) > MAX_BYTES:
        raise PulseError(f"the event is over the limit of {MAX_BYTES:,} bytes")
    try:
        return json.loads(decode(data))  # Cursor on Windows begins with a byte-order mark.
    except (ValueError, RecursionError) as error:
        raise PulseError(f"stdin is not a JSON event ({error})") from None


def respond(
    installed_for: Host, payload: object, *, wrap: bool = False, shell: bool = False
) -> Payload:
    """The host's JSON, empty for no opinion. This moves the process to the event's folder."""
    event = speaker(installed_for, payload).read(payload) if isinstance(payload, dict) else None
    if not event or (event.host is not installed_for and _has_its_own(event)):
        return {}
    if shell and event.moment == "start":
        beside = os.path.join(os.path.dirname(sys.executable), "pulse-shell")
        event.host.route_session(installed_program("pulse-shell") or beside)
    with suppress(OSError):  # A command in a folder that is gone will fail by itself.
        os.chdir(event.cwd)
    answer = _answer(event, Workspace.find(), wrap and event.may_rewrite)
    return {} if answer == SILENCE else event.host.reply(event, answer)


def _answer(event: HookEvent, workspace: Workspace, wrap: bool) -> HookReply:
    if event.moment in ("start", "stop"):
        from pulse.agents import sessions

        tell = sessions.on_start if event.moment == "start" else sessions.on_stop
        return tell(event, workspace)
    if event.moment == "before":
        return _before(event, workspace, wrap)
    if event.command and (task := event.host.overdue(event)):
        from pulse.agents import background

        return HookReply(note=background.of_overdue(task))
    from pulse.agents import failures

    note = failures.of_command(event, workspace) if event.command else ""
    if not (note or event.host.early_notes):
        note = _before(event, workspace, wrap).note
    return HookReply(note=note)


def _before(event: HookEvent, workspace: Workspace, wrap: bool) -> HookReply:
    from pulse.agents import before_tool

    if event.command:
        return before_tool.of_command(event, workspace, wrap=wrap)
    return before_tool.of_read(event, workspace) if event.whole_file else SILENCE


def _has_its_own(event: HookEvent) -> bool:
    for project in (event.project or None, None):
        with suppress(OSError):
            if f" hook {event.host.name}" in read_text(event.host.settings(project), limit=1 << 20):
                return True
    return False
