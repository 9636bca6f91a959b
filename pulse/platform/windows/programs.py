"""Find a program as PowerShell would, and write the command line that gives it its arguments.

Windows passes a program one string, which it splits for itself. A batch file's is first read by
cmd.exe, under rules of its own, by which an argument could otherwise run a second command.
This module makes no Windows calls, so it can be tested anywhere.
"""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_BATCH = (".bat", ".cmd")
_RUNNABLE = (".com", ".exe", *_BATCH)
_LONGEST_LINE, _LONGEST_BATCH_LINE = 32766, 8191
#: cmd has no escape for a percent sign. Followed by an empty slice of %cd%, it opens no variable.
_PERCENT = "%%cd:~,%"
#: To PowerShell these are cmdlets, even where PATH has a program of the same name.
_ALIASES = r"cat|clear|compare|cp|curl|diff|dir|echo|fc|kill|ls|mkdir|more|mv|ps|pwd|rm|rmdir|sc"
_ALIASES += r"|sleep|sort|start|tee|type|wget|where|write"


class Invocation(NamedTuple):
    program: str
    line: str


def invocation(command: Sequence[str], cwd: str, environment: Mapping[str, str]) -> Invocation:
    """Raises the OSError that keeps the command from starting."""
    name, *arguments = command
    path = find(name, cwd, environment)
    if path.lower().endswith(_BATCH):
        shell = os.path.join(environment.get("SYSTEMROOT", "C:\\Windows"), "System32", "cmd.exe")
        found = Invocation(shell, batch_line(path, arguments))
    elif _is_cmd(path):
        found = Invocation(path, cmd_line(path, arguments))
    else:
        found = Invocation(path, " ".join(map(quote, [path, *arguments])))
    limit = _LONGEST_BATCH_LINE if _is_cmd(found.program) else _LONGEST_LINE
    if len(found.line) > limit:
        raise OSError(errno.E2BIG, f"its command line is over {limit:,} characters", name)
    return found


def find(name: str, cwd: str, environment: Mapping[str, str]) -> str:
    """The file that `name` stands for. As in PowerShell, the current folder is not searched."""
    has_folder = bool(os.path.dirname(name))
    folders = [""] if has_folder else filter(None, environment.get("PATH", "").split(os.pathsep))
    preferred = environment.get("PATHEXT", "").lower().split(";")
    endings = [ending for ending in dict.fromkeys((*preferred, *_RUNNABLE)) if ending in _RUNNABLE]
    # Beside npm.cmd lies a shell script called npm, so a bare name is never taken as it stands.
    names = [name] if name.lower().endswith(_RUNNABLE) else [name + ending for ending in endings]
    places = [os.path.join(cwd, folder.strip('"')) for folder in folders]
    if path := _first_file(places, names):
        return path
    if _first_file(places, [name if name.lower().endswith(".ps1") else f"{name}.ps1"]):
        raise OSError(errno.ENOEXEC, "is a PowerShell script, which needs `powershell -File`", name)
    if path := _first_file(places, [name]):
        return path  # A program may have any name. Windows will say if this is none.
    if has_folder and os.path.isdir(os.path.join(cwd, name)):
        raise OSError(errno.EACCES, "is a folder", name)
    raise OSError(errno.ENOENT, "command not found", name)


def powershell_command(line: str) -> list[str]:
    return plain_words(line) or ["powershell", "-NoProfile", "-Command", line]


def plain_words(line: str) -> list[str] | None:
    """The words of a line of PowerShell that only calls a program on PATH, else None.

    Such a line is better off with no shell. PowerShell would turn its exit code into 1, and take
    `npm` for npm.ps1, which its default policy forbids.
    """
    if not re.fullmatch(r"\w[\w+=:./\\ -]*", line):
        return None
    words = line.split()
    try:
        found = find(words[0], os.getcwd(), os.environ)
    except OSError:
        return None
    is_program = found.lower().endswith(_RUNNABLE) and not re.fullmatch(_ALIASES, words[0].lower())
    return words if is_program else None


def quote(word: str) -> str:
    """One argument, by the rules of the C runtime, which nearly all programs follow."""
    if word and not re.search(r'[\s"]', word):
        return word
    return _enclosed(word, quote_as='\\"')


def batch_line(path: str, arguments: Sequence[str]) -> str:
    if any("\n" in word or "\r" in word for word in arguments):
        raise OSError(errno.EINVAL, "is a batch file, and cannot be given a line break", path)
    # To cmd a backslash escapes nothing, so only a doubled quote keeps it inside the quotes.
    words = (
        word if re.fullmatch(r"[\w#$*+./:?@\\-]+", word) else _enclosed(word, quote_as='""')
        for word in arguments
    )
    line = " ".join([f'"{path}"', *words]).replace("%", _PERCENT)
    return f'cmd.exe /d /e:on /v:off /s /c "{line}"'


def cmd_line(path: str, arguments: Sequence[str]) -> str:
    """In `cmd /c LINE` the user has written for cmd, and their quotes must arrive as they are."""
    if len(arguments) >= 2 and arguments[-2].lower() == "/c" and not _is_a_path(arguments[-1]):
        return " ".join([*map(quote, [path, *arguments[:-2]]), "/s", "/c", f'"{arguments[-1]}"'])
    return " ".join(map(quote, [path, *arguments]))


def _is_cmd(path: str) -> bool:
    return os.path.basename(path).lower() == "cmd.exe"


def _is_a_path(text: str) -> bool:
    # cmd also takes the path of a program, with its spaces, for a whole line.
    return any(os.path.isfile(text + ending) for ending in ("", *_RUNNABLE))


def _enclosed(word: str, quote_as: str) -> str:
    # Backslashes are plain, except in front of a quote.
    doubled = re.sub(r'(?<!\\)\\++(?="|\Z)', r"\g<0>\g<0>", word)
    return '"' + doubled.replace('"', quote_as) + '"'


def _first_file(folders: list[str], names: list[str]) -> str | None:
    paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders for name in names)
    # Not `isfile`: the Store's python.exe and winget.exe are links that only CreateProcess follows.
    return next((path for path in paths if os.path.lexists(path) and not os.path.isdir(path)), None)
