"""Telling whether variables have changed, without ever keeping their values."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

#: What differs from one login, terminal or shell to the next, and is nothing to a job.
_OF_THE_SESSION = (
    r"_|_[A-Z_].*|(OLD)?PWD|SHLVL|PS[0-4]|PROMPT.*|HIST.*|COLUMNS|LINES|MAIL|MOTD_SHOWN|S?TTY"
    r"|TERM.*|COLOR.*|LS_?COLORS|LC_TERMINAL.*|TMUX.*|STY|WINDOW(ID|PATH)?|ZELLIJ.*|GPG_TTY"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_(SEAT|VTNR|RUNTIME).*|DBUS_.*|XPC_.*|SUDO_.*|SSH_.*"
    r"|(VSCODE|ITERM|KITTY|KONSOLE|WEZTERM|ALACRITTY|GHOSTTY|GNOME|VTE|WT|STARSHIP|ATUIN)_.*"
    r"|.*SESSION_?(ID|KEY|TYPE|CLASS|DESKTOP|MANAGER|NAME)|INVOCATION_ID|JOURNAL_STREAM"
    r"|SYSTEMD_EXEC_PID|WSL_INTEROP|MAKE(FLAGS|LEVEL|_TERM.*)|MFLAGS|PYTHONUNBUFFERED|PULSE_.*"
)


class Fingerprint(NamedTuple):
    salt: str
    #: A hash for each variable that was set.
    hashes: dict[str, str]

    @classmethod
    def take(cls, declared: Iterable[str] = ()) -> "Fingerprint":
        salt = os.urandom(16).hex()
        return cls(salt, {name: _hash(salt, name) for name in _names(declared)})

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of these variables that have been set, unset or changed since."""
        return [name for name in names if self.hashes.get(name, "") != _hash(self.salt, name)]

    def all_changed(self) -> list[str]:
        """Those that it had come first, as they are the likeliest to matter."""
        return self.changed(dict.fromkeys([*self.hashes, *_names()]))


def listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def lasting(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: text for name, text in variables.items() if not re.fullmatch(_OF_THE_SESSION, name)
    }


def _names(declared: Iterable[str] = ()) -> list[str]:
    return sorted({*lasting(os.environ), *(name for name in declared if name in os.environ)})


def _hash(salt: str, name: str) -> str:
    if name not in os.environ:
        return ""
    import hashlib  # Slow to load, and most steps that are skipped declare no variable.

    return hashlib.sha256(os.fsencode(f"{salt}{name}={os.environ[name]}")).hexdigest()[:16]
