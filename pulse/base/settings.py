"""Settings: a flag wins, then a `PULSE_*` variable, the project's `pulse.toml`, the user's.

A cloned repository brings its own `pulse.toml`, so no setting may name a command to run or
an address to send to.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from pulse.base.errors import UsageError
from pulse.base.workspace import APPLICATION, Workspace, shown
from pulse_io.files import explain, read_text
from pulse_io.hints import Any, TypeVar
from pulse_io.quoting import Shell
from pulse_io.text import did_you_mean

T = TypeVar("T")

#: What `pulse.toml` may hold at its top level. Each table's owner checks the keys inside it.
KEYS = (
    *("timeout", "idle", "stuck", "stall", "max_memory", "grace", "signal"),
    *("max_log", "tail", "keepalive", "strikes", "shell", "keep"),
    *("pty", "shared_daemons"),
    *("threshold", "every", "cooldown"),
)
TABLES = ("guard", "budget")
_LIMIT = 1 << 20


def user_file() -> str:
    """The same place on every system, as git has it. `~/.config/pulse` is PulseAudio's."""
    folder = os.environ.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(folder):
        folder = os.path.join(os.path.expanduser("~"), ".config")
    return os.path.join(folder, APPLICATION, "pulse.toml")


class Settings:
    def __init__(self, workspace: Workspace) -> None:
        self.path = os.path.join(workspace.root, "pulse.toml")
        #: By keys such as `timeout` and `budget.ok_lines`: the value, and the file that gave it.
        self._found: dict[str, tuple[Any, str]] = {}
        with suppress(PermissionError):  # Under `sudo -u`, HOME may still be someone else's.
            self._read(user_file())
        try:
            self._read(self.path)
        except PermissionError as error:
            raise UsageError(explain(error)) from None

    def get(self, key: str, parse: Callable[[str], T]) -> T | None:
        """The value of `timeout` or `budget.ok_lines`, or None if the user has not set it.

        A list reaches `parse` as a variable would give it, with commas between its items.
        """
        variable = "PULSE_" + key.upper().replace(".", "_")
        if text := os.environ.get(variable, "").strip():
            source = variable
        elif key in self._found:
            value, path = self._found[key]
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            source = f"{shown(path)}: {key}"
        else:
            return None
        try:
            return parse(text)
        except ValueError as error:
            raise UsageError(f"{source}: {error}") from None

    def table(self, name: str, keys: Iterable[str]) -> dict[str, Any]:
        """The table `[name]`, which may hold only `keys`."""
        if name in self._found:
            value = self._found[name][0]
            raise self.error(name, f"{name} = {value!r} should be a table, under the line [{name}]")
        prefix, known = f"{name}.", tuple(keys)
        inside = (key for key in self._found if key.startswith(prefix))
        table = {key.removeprefix(prefix): self._found[key][0] for key in inside}
        for key in table:
            if key not in known:
                raise self.error(prefix + key, _no_such(prefix + key, did_you_mean(key, known)))
        return table

    def error(self, key: str, message: str) -> UsageError:
        """A complaint that names the file which has `key`."""
        return UsageError(f"{shown(self._found[key][1])}: {message}")

    def shell(self, native: Shell) -> Shell:
        """The shell that suggested commands are written for."""
        return self.get("shell", shell_name) or default_shell(native)

    def _read(self, path: str) -> None:
        for key, value in _underscored(_parsed(path)).items():
            if key not in (known := (*KEYS, *TABLES)):
                raise UsageError(f"{shown(path)}: {_no_such(key, did_you_mean(key, known))}")
            if key in TABLES and isinstance(value, dict):
                self._found |= {f"{key}.{k}": (v, path) for k, v in _underscored(value).items()}
            else:
                self._found[key] = value, path


def _parsed(path: str) -> dict[str, Any]:
    try:
        text = read_text(path, limit=_LIMIT)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except PermissionError:
        raise
    except OSError as error:
        raise UsageError(explain(error)) from None
    import tomllib  # Slow to load, and most folders have no settings.

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{shown(path)}: is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{shown(path)}: {_with_line(str(error), text)}") from None


def _no_such(key: str, hint: str) -> str:
    return f"no setting is called {key!r}; {hint}"


def shell_name(text: str) -> Shell:
    name = text.strip().lower()
    if name in ("powershell", "pwsh"):
        return "powershell"
    if name in ("bash", "sh", "zsh"):
        return "bash"
    raise ValueError(f"{text!r} is not one of bash, sh, powershell")


def default_shell(native: Shell) -> Shell:
    """`native` is the shell that the system comes with."""
    login = os.path.basename(os.environ.get("SHELL", ""))
    if not login:  # Git Bash sets SHELL on Windows, and PowerShell does not.
        return native
    return "powershell" if login == "pwsh" else "bash"


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    # People copy the flag's spelling, `max-log`, as often as they write `max_log`.
    return {key.replace("-", "_"): value for key, value in table.items()}


def _with_line(message: str, text: str) -> str:
    """Add the offending line to tomllib's message, which only gives its number."""
    lines = text.rstrip().split("\n")
    number = message.rpartition("at line ")[2].partition(",")[0]
    line = lines[min(int(number), len(lines)) - 1] if number.isdigit() else lines[-1]
    return f"{message}: {line.strip()[:80]!r}"
