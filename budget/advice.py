"""Commands that show less of a file or a folder, ready to paste."""

import os

from budget.measuring import Size
from pulse_io.quoting import Shell, quote

_LOGS = (".log", ".out", ".err", ".txt", ".gz")
_DIFFS = (".diff", ".patch")
_SUBCOMMANDS = ("digest", "slice", "save")
_WIDE_LINE = 200  # With lines this long on average, forty of them are already too much.


def argument(path: str, shell: Shell) -> str:
    """`path` as one word that no command takes for an option or a subcommand."""
    misread = path.startswith("-") or path in _SUBCOMMANDS
    return quote(os.path.join(os.curdir, path) if misread else path, shell)


def cheaper(path: str, size: Size, shell: Shell) -> list[str]:
    """Ways to learn what is in `path` without reading it all, the most useful first."""
    name, posix = argument(path, shell), shell == "bash"
    if size.kind == "folder":
        names = f"Get-ChildItem -Name -LiteralPath {name} | Select-Object -First 40"
        deeper = [f"pulse budget {argument(part, shell)}" for part, _ in size.heaviest[:1]]
        return [*deeper, f"ls {name} | head -n 40" if posix else names]
    if size.kind in ("binary", "image"):
        return [f"file {name}" if posix else f"Get-Item -LiteralPath {name}"]
    commands = [
        f"pulse budget slice {name} --range 1:120",
        f"pulse budget slice {name} --match REGEX",
    ]
    if path.lower().endswith(_DIFFS):
        return [f"git apply --stat {name}", *commands]
    if not path.lower().endswith(_LOGS):
        return commands
    commands.insert(0, f"pulse budget digest {name}")
    if size.kind == "text" and size.text_bytes <= size.lines * _WIDE_LINE:
        end = f"tail -n 40 {name}" if posix else f"Get-Content -LiteralPath {name} -Tail 40"
        commands.append(end)
    return commands
