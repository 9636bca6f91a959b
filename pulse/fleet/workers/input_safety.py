"""Who would get the keys, from samples of a pane's processes. Nothing here reads the system.

Typing needs evidence for it: a program that waits on the pane's terminal, is not known to take
commands there, and has nothing going on beneath it. All else is doubt.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from pulse.diagnose.activity import Activity, Sample, measure
from pulse.diagnose.tree import SampleTree, label, program
from pulse.platform.evidence.model import ProcessSample, Target

_SHELLS = re.compile(r"(?:r?ba|da|a|z|m?k|t?c|fi|ya|o|elvi|xon|pw)?sh|nu|powershell|busybox")
_INTERPRETERS = re.compile(r"python|pypy|node(?:js)?|deno|bun|ruby|perl|php|lua(?:jit)?|julia")
#: Editors, pagers, consoles, and programs that pass keys on to something out of sight.
_NO_WORKERS = re.compile(
    r"[gnr]?vim?(?:\.\w+|diff)?|view|e[dx]|nano|pico|emacs.*|micro|hx|helix|kak|joe|mc|editor"
    r"|less|more|most|pager|man|info|[abh]?top|watch|tig|lazygit|gitui|k9s|fzf|ranger|n?mutt"
    r"|ssh.*|s?ftp|scp|mosh.*|telnet|n(?:c|cat|etcat)(?:\.\w+)?|socat|minicom|picocom"
    r"|tmux.*|screen|zellij|script|expect|asciinema|docker.*|podman|kubectl|oc|lxc|adb"
    r"|su|sudo|doas|login|passwd|gpg|pinentry.*|whiptail|dialog|git|apt.*|dpkg|rm|mv|cp|[cfgs]?disk"
    r"|fdisk|parted|cat|tee|dd|xargs|at|crontab|mail|psql|pgcli|mysql|mariadb|sqlite|duckdb"
    r"|mongo(?:sh)?|redis-cli|gdb|lldb|dlv|i?pdb|[ibp]t?python|jupyter.*|irb|pry|ghci|iex|erl|r"
    r"|jshell|bc|terraform|code|asyncio"
)
_HARMLESS_OPTIONS = re.compile(r"-[uBEIOPSexl]+|--(?:no-warnings|enable-source-maps|max-old.*)")
#: A launcher starts its program at once. One that was started later is a command of the worker's.
_LAUNCH_S = 10


class InputState(NamedTuple):
    state: Literal["ready", "working", "shell", "unsafe"]
    reason: str = ""
    #: The processes that wait for keys, when it is `ready`.
    readers: frozenset[int] = frozenset()


def judge(samples: Sequence[Sample], tty: str, ages: Mapping[int, float]) -> InputState:
    activity, tree = measure(samples), samples[-1].tree
    # A program that redraws is not waiting at every instant, so each sample has its say.
    looks = [process for sample in samples for process in sample.tree]
    readers = {p.pid: p for p in looks if any(t.kind == "terminal" for t in _awaited(p))}
    for reader in readers.values():
        if refusal := _refusal(reader, tree, tty, ages):
            return refusal
    if busy := next((p for p in tree if activity.get(p.pid, Activity()).busy), None):
        return InputState("working", f"{label(busy)} is working")
    launchers = {above.pid for reader in readers.values() for above in tree.ancestors(reader)}
    idle = {*readers, *launchers, *(p.pid for p in looks if _is_idle_helper(p, tree))}
    for process in tree:
        is_command = readers or not all(map(is_bare_shell, tree.ancestors(process)))
        if is_command and process.pid not in idle:
            return InputState("working", f"its command {label(process)} is still running")
    if not readers or not readers.keys() <= tree.by_pid.keys():
        return InputState("unsafe", "no program can be seen to wait for input there")
    return InputState("ready", readers=frozenset(readers))


def is_shell(name: str) -> bool:
    return bool(_SHELLS.fullmatch(_bare(name)))


def is_bare_shell(process: ProcessSample) -> bool:
    shell = is_shell(program(process)) or is_shell(process.name)
    return (shell and _script(process) is None) or is_shell(_script(process) or "")


def _refusal(
    reader: ProcessSample, tree: SampleTree, tty: str, ages: Mapping[int, float]
) -> InputState | None:
    who, script = label(reader), _script(reader)
    if any(t.kind == "terminal" and t.name not in (tty, "/dev/tty") for t in _awaited(reader)):
        return InputState(
            "unsafe", f"{who} is on a terminal of its own, where keys may be passed on"
        )
    programs = [above for above in tree.ancestors(reader) if not is_bare_shell(above)]
    if is_bare_shell(reader):
        return InputState("unsafe" if programs else "shell", f"{who} is a bare shell")
    interpreted = _INTERPRETERS.fullmatch(_bare(program(reader)))
    names = (program(reader), reader.name, (interpreted and script) or "")
    if (interpreted and script is None) or any(_NO_WORKERS.fullmatch(_bare(n)) for n in names):
        return InputState("unsafe", f"{who} would take a message for commands or data")
    for above in programs:
        later = ages.get(above.pid, float("inf")) - ages.get(reader.pid, 0)
        if later > _LAUNCH_S and not is_shell(program(above)):
            return InputState("unsafe", f"{who}, a command of {label(above)}, waits for input")
    return None


def _script(process: ProcessSample) -> str | None:
    """What a shell or an interpreter runs. None if it may be taking statements from the keys."""
    words = [word for word in process.argv[1:] if not _HARMLESS_OPTIONS.fullmatch(word)]
    first, second, *_ = (*words, "", "")
    if first == "-m":
        return second
    if first in ("-c", "-lc"):
        return first
    return first.rpartition("/")[2] if first and first[0] not in "-+" else None


def _is_idle_helper(process: ProcessSample, tree: SampleTree) -> bool:
    """One that waits for orders on its stdin, as a tool server does, or only for its children."""
    if any(target.fd == 0 and target.kind == "pipe" for target in _awaited(process)):
        return True
    waits = all(not each.timed and each.state != "running" for each in process.workers)
    return waits and bool(tree.children(process))


def _awaited(process: ProcessSample) -> list[Target]:
    waiting = (thread for thread in process.threads if thread.state in ("blocked", "polling"))
    return [target for thread in waiting for target in thread.targets if not target.writing]


def _bare(name: str) -> str:
    """`-bash` is a login shell, and `python3.12` is Python."""
    return re.sub(r"(?:-static|[-\d.]*\d)$", "", name.lstrip("-").lower())
