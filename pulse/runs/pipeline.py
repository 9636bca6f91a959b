"""The script that runs the steps: found among our parents, and written down in STATE.md.

Its line is only ever shown to a person. pulse never runs it.
"""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import checkpoint
from pulse.base import stored
from pulse.base.workspace import Workspace, shown
from pulse.platform import processes
from pulse.platform.model import Process, ProcessId
from pulse.runs.script_call import ScriptCall
from pulse.runs.script_text import StepLine, steps_in
from pulse.runs.step_store import ScriptKind, root_of
from pulse_io import quoting
from pulse_io.files import read_text

_ROLE = "runs the steps, and skips those that are done"
_MOST_PARENTS, _MOST_SCRIPTS, _LARGEST = 12, 100, 1 << 20


class PipelineScript(NamedTuple):
    #: As it would be typed at the project's root.
    line: str
    process: ProcessId
    kind: ScriptKind = "own"


def step_lines(workspace: Workspace, script: str) -> dict[str, StepLine]:
    """By name, in order. Empty if the script cannot be read."""
    with suppress(ValueError):
        return steps_in(_lines(ScriptCall.parse(script, root_of(workspace))))
    return {}


def _lines(call: ScriptCall) -> list[str]:
    """Of its script, without comments."""
    with suppress(OSError, ValueError):
        text = read_text(file, limit=_LARGEST) if (file := call.file) else ""
        lines = re.sub(r"\\\r?\n", " ", text).splitlines()
        return [line for line in lines if not line.lstrip().startswith("#")]
    return []


def find(workspace: Workspace, step: str) -> PipelineScript | None:
    """The outermost of the project's scripts that led to this process, or else the likeliest."""
    root, own, likely = root_of(workspace), None, None
    for parent, calls in _parents(root):
        if line := next(filter(None, (call.spelled(root) for call in calls)), None):
            own = PipelineScript(line, parent)
            continue
        # $PWD is stale if no shell started the script, so it counts only for one that moves.
        begun = calls if _says(calls[0], r"\b(cd|pushd|chdir)\b") else calls[1:]
        if line := next(filter(None, map(_with_steps, begun)), None):
            likely = PipelineScript(line, parent, "outside")
        elif calls[0].is_shell and not (own or likely or calls[0].file):
            line = _spelling_out(step, calls[0].program, root)
            likely = PipelineScript(line, parent, "sourced") if line else None
        if not calls[0].passes_on:
            break
    return own or likely


def _parents(root: str) -> Iterator[tuple[ProcessId, list[ScriptCall]]]:
    """The nearest first, each with its command line in the folders where it may have been typed."""
    pid = os.getppid()
    for _ in range(_MOST_PARENTS):
        if not ((parent := processes.inspect(pid)) and (words := processes.command_line(pid))):
            return
        if len(words) == 1:  # npm rewrites its command line as one word.
            words = words[0].split()
        began = processes.environment(pid).get("PWD", root)
        yield parent.identity, [ScriptCall(words, folder) for folder in (began, os.getcwd(), root)]
        pid = parent.parent


def _with_steps(call: ScriptCall) -> str | None:
    """Its line, if its script has steps of its own. An agent or a test runner has none."""
    return call.spelled_anywhere() if _says(call, r"\bpulse\b.{0,500}--step\b") else None


def _says(call: ScriptCall, pattern: str) -> bool:
    return any(re.search(pattern, line) for line in _lines(call))


def _spelling_out(step: str, shell: str, root: str) -> str | None:
    """A shell keeps no trace of a file that it sources. But only one may have this step."""
    folders = {os.getcwd(), root, os.path.join(root, "scripts")}
    files = [
        file for each in folders for file in glob.glob(os.path.join(glob.escape(each), "*.sh"))
    ]
    calls = (ScriptCall([shell, file], os.getcwd()) for file in files[:_MOST_SCRIPTS])
    lines = {call.spelled(root) for call in calls if step in steps_in(_lines(call))}
    return lines.pop() if len(lines) == 1 else None


def note_new_step(workspace: Workspace, script: PipelineScript) -> None:
    _newest(workspace).write(script)


def follows_new_step(workspace: Workspace, step: str) -> bool:
    """Whether this very run of our script has already begun a step that had never run."""
    with suppress(stored.Unreadable):
        noted = _newest(workspace).read()
        # Not one that was sourced: a shell at a terminal outlives that.
        lives = noted and noted.kind == "own" and processes.lives(Process(*noted.process))
        return bool(lives and noted == find(workspace, step))
    return False


def _newest(workspace: Workspace) -> stored.File[PipelineScript]:
    return stored.File(workspace.private("steps", "newest-script"), 1, PipelineScript)


def note(state: checkpoint.State, script: str, earlier: str | None) -> None:
    if earlier and earlier != script:
        state.remove(checkpoint.Key("command", earlier))
    state.put("key_paths", checkpoint.Item(_ROLE, checkpoint.Key("command", script)))


def noted(workspace: Workspace, state: checkpoint.State) -> dict[str, str]:
    """The scripts that STATE.md names. It may be anyone's, so each is checked and spelled anew."""
    root, found = root_of(workspace), {}
    for item in state.items("key_paths"):
        with suppress(ValueError):
            written = item.key.name if item.key and item.text == _ROLE else ""
            if line := ScriptCall.parse(written, root).spelled(root):
                found[written] = line
    return found


def is_worth_naming(workspace: Workspace, script: str) -> bool:
    """Whether a script outside the project still has steps, and is not the one who is asking."""
    root = root_of(workspace)
    with suppress(ValueError):
        call = ScriptCall.parse(script, root)
        around = (each.file for _, calls in _parents(root) for each in calls)
        return _with_steps(call) == script and call.file not in around
    return False


def from_here(workspace: Workspace, script: str) -> str:
    """The line to type in the current folder."""
    call = ScriptCall.parse(script, root_of(workspace))
    return in_folder(call.folder, quoting.join(call.words))


def in_folder(folder: str, command: str, shell: quoting.Shell = "bash") -> str:
    here = os.path.realpath(folder) == os.path.realpath(os.getcwd())
    return command if here else f"cd {quoting.quote(shown(folder), shell)} && {command}"
