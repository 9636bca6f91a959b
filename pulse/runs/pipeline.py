"""The script that runs the steps: found among our parents, and written down in STATE.md.

Its line is only ever shown to a person. pulse never runs it.
"""

import os
import re
import shlex
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import checkpoint
from pulse.base import secrets, stored
from pulse.base.workspace import Workspace, shown
from pulse.platform import processes
from pulse.platform.model import Process, ProcessId
from pulse.runs.named_files import RUNNERS
from pulse.runs.step_store import is_under, root_of
from pulse_io import quoting
from pulse_io.files import read_text

_ROLE = "runs the steps, and skips those that are done"
_SHELL = r"(ba|da|z|k|a|fi)?sh|pwsh|powershell"
_INTERPRETER = r"python[\d.]*|node|ruby|perl|Rscript|R|julia"
_SUFFIX = r"(?i).*\.(py|[mc]?js|rb|pl|r|jl)"
#: What may stand between a script and its step.
_BETWEEN = r"env|timeout|time|nice|nohup|xargs|flock|sudo|uv|pulse"
_OURS = ("pulse", "pulse-shell", "--pulse-role")
_MOST_PARENTS, _LONGEST, _LARGEST = 12, 190, 1 << 20
_STEP_NAME = r"""\s--step[ =](['"]?)(\w[\w.:/-]*)\1\s"""


class PipelineScript(NamedTuple):
    #: As it would be typed at the project's root.
    line: str
    process: ProcessId


class StepLine(NamedTuple):
    """Where a script spells out a step's name."""

    checksum: int
    #: It is under no condition and in no function, so a script that ends well has run it.
    always: bool


def step_lines(workspace: Workspace, script: str) -> dict[str, StepLine]:
    """By name, in order. Empty if the script cannot be read."""
    found: dict[str, StepLine] = {}
    with suppress(OSError, ValueError):
        folder, words = _parts(script)
        file = _script_file(words, os.path.join(root_of(workspace), folder))
        text = read_text(file, limit=_LARGEST) if file else ""
        for line in re.sub(r"\\\r?\n", " ", text).splitlines():
            named = re.search(_STEP_NAME, line.partition(" -- ")[0] + " ")
            if named and not line.lstrip().startswith("#"):
                before = found.get(named[2], StepLine(0, always=False))
                checksum = zlib.crc32(ascii(line.split()).encode(), before.checksum)
                always = bool(re.match(r"((?!PULSE_)\w+=\S* +)*pulse ", line))
                found[named[2]] = StepLine(checksum, always or before.always)
    return found


def find(workspace: Workspace) -> PipelineScript | None:
    """The outermost of the project's scripts that led to this process."""
    found, pid, root = None, os.getppid(), root_of(workspace)
    for _ in range(_MOST_PARENTS):
        if not ((parent := processes.inspect(pid)) and (words := processes.command_line(pid))):
            break
        # The folder that it was started in, wherever it has gone since.
        began = processes.environment(pid).get("PWD", root)
        lines = (_spelled(words, folder, root) for folder in (began, os.getcwd(), root))
        if line := next(filter(None, lines), None):
            found = PipelineScript(line, parent.identity)
        elif not _is_between(words):
            break
        pid = parent.parent
    return found


def note_new_step(workspace: Workspace, script: PipelineScript) -> None:
    _newest(workspace).write(script)


def follows_new_step(workspace: Workspace) -> bool:
    """Whether this very run of our script has already begun a step that had never run."""
    with suppress(stored.Unreadable):
        noted = _newest(workspace).read()
        return bool(noted and processes.lives(Process(*noted.process)) and noted == find(workspace))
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
            if item.key and item.text == _ROLE:
                folder, words = _parts(item.key.name)
                if line := _spelled(words, os.path.join(root, folder), root):
                    found[item.key.name] = line
    return found


def from_here(workspace: Workspace, script: str) -> str:
    """The line to type in the current folder."""
    folder, words = _parts(script)
    return in_folder(os.path.join(root_of(workspace), folder), quoting.join(words))


def in_folder(folder: str, command: str, shell: quoting.Shell = "bash") -> str:
    here = os.path.realpath(folder) == os.path.realpath(os.getcwd())
    return command if here else f"cd {quoting.quote(shown(folder), shell)} && {command}"


def _parts(script: str) -> tuple[str, list[str]]:
    words = shlex.split(script)
    return (words[1], words[3:]) if words[:3:2] == ["cd", "&&"] else (".", words)


def _spelled(words: list[str], folder: str, root: str) -> str | None:
    """The line without its secrets, if these words run a script of the project in `folder`."""
    if len(words) == 1:  # npm rewrites its command line as one word.
        words = words[0].split()
    program, arguments = _program(words), words[1:]
    root, folder = os.path.realpath(root), os.path.realpath(folder)
    script = _script_file(words, folder)
    if not (script and is_under(script, [root])) or "node_modules" in script:
        return None
    if (at := _script_position(program, arguments)) is not None:
        folder = folder if is_under(folder, [root]) else root
        arguments[at] = os.path.relpath(script, folder)
    elif not is_under(folder, [root]):
        return None
    line = quoting.join([program, *secrets.masked_words(arguments)])
    if folder != root:
        line = f"cd {quoting.quote(os.path.relpath(folder, root))} && {line}"
    return line if line.isprintable() and len(line) <= _LONGEST else None


def _script_file(words: list[str], folder: str) -> str | None:
    program, arguments = _program(words), words[1:]
    names: Sequence[str] = RUNNERS.get(program, ())
    if program == "make":
        flags = dict(pairwise(arguments))
        names = [flags["-f"]] if "-f" in flags else names
        folder = os.path.join(folder, flags.get("-C", ""))
    elif (at := _script_position(program, arguments)) is not None:
        names = [arguments[at]]
    # Its own name is not resolved: `/dev/fd/3` would lead to one of our open files.
    places = (os.path.split(os.path.join(folder, name)) for name in names)
    paths = (os.path.join(os.path.realpath(place), name) for place, name in places)
    return next(filter(os.path.isfile, paths), None)


def _script_position(program: str, arguments: list[str]) -> int | None:
    is_shell = re.fullmatch(_SHELL, program)
    if not (is_shell or re.fullmatch(_INTERPRETER, program)):
        return None
    for at, word in enumerate(arguments):
        if re.fullmatch(
            r"-[a-z]*[cm]|-Command" if is_shell else r"-[a-zA-Z]*[cmep]|--eval.*", word
        ):
            return None
        if not (
            word.startswith(("-", "+")) or (at and re.fullmatch(r"[-+]\w*o", arguments[at - 1]))
        ):
            return at if is_shell or re.fullmatch(_SUFFIX, word) else None
    return None


def _is_between(words: list[str]) -> bool:
    program = _program(words)
    if re.fullmatch(_SHELL, program):
        return any(re.fullmatch(r"-[a-z]*c", word) for word in words[1:3])
    ours = any(os.path.basename(word) in _OURS for word in words[1:4])
    return bool(re.fullmatch(_BETWEEN, program)) or (ours and program.startswith("python"))


def _program(words: list[str]) -> str:
    name = os.path.basename(words[0] if words else "").removesuffix(".exe")
    return "python3" if name == "Python" else name  # As macOS shows it.
