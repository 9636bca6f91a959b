"""Ask git a question, within a time limit, without running anything that a repository names."""

import os
from collections.abc import Iterable

from pulse_io.programs import run_tool

TIMEOUT = 20.0

_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",  # `git status` would otherwise rewrite the index.
    # A partial clone fetches what it lacks. Older versions know only the second way to stop it.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
# Inside a hook, other variables point at the repository that is running the hook.
_INHERITED = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES")


class GitFailed(Exception):
    """git is missing, too slow, or refused. The message says which."""


def ask(folder: str, *words: str, without: Iterable[str] = (), timeout: float = TIMEOUT) -> str:
    """What git prints, with the settings named in `without` switched off.

    A quiet exit code of 1, which is how git says "none", gives no text.
    """
    line = ["-C", folder, *_options(without), *words]
    try:
        code, answer, errors = run_tool("git", line, timeout, _environment())
    except ChildProcessError as error:
        raise GitFailed(error) from None
    if code and (code != 1 or errors):
        complaint = errors.decode("utf-8", "replace").strip().partition("\n")[0]
        raise GitFailed(complaint.removeprefix("fatal: ") or f"git exited with {code}")
    return os.fsdecode(answer)


def _options(switched_off: Iterable[str]) -> list[str]:
    options = ["-c", f"core.hooksPath={os.devnull}"]
    for name in ("core.fsmonitor", *switched_off):
        if "=" in name:  # git would end the name there, and leave the real setting on.
            raise GitFailed(f"the repository's setting {name!r} cannot be switched off")
        options += ["-c", f"{name}="]
    return options


def _environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED)
    }
    return inherited | _ENVIRONMENT
