"""Telling whether variables have changed, without ever keeping their values."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pulse.runs.named_files import named_variables
from pulse.runs.spec import Spec

#: What differs from one login, terminal or shell to the next, and is nothing to a job.
_OF_THE_SESSION = (
    r"_|_[A-Z_].*|(OLD)?PWD|SHLVL|PS[0-4]|PROMPT(_COMMAND|_DIRTRIM)?|COLUMNS|LINES|MAIL|MOTD_SHOWN"
    r"|HIST(FILE|SIZE|FILESIZE|CONTROL|IGNORE|TIMEFORMAT)|TERM(CAP|INFO.*|_PROGRAM.*|INAL_EMULATOR)?"
    r"|COLOR(TERM|FGBG)|LS_?COLORS|LC_TERMINAL.*|TMUX.*|S?TTY|STY|WINDOW(ID|PATH)?|ZELLIJ.*|GPG_TTY"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_(SEAT|VTNR|RUNTIME).*|DBUS_.*|XPC_.*|SUDO_.*|SSH_.*"
    r"|(VSCODE|ITERM|KITTY|KONSOLE|WEZTERM|ALACRITTY|GHOSTTY|GNOME|VTE|WT|STARSHIP|ATUIN)_.*"
    r"|.*SESSION_?(ID|KEY|TYPE|CLASS|DESKTOP|MANAGER|NAME)|INVOCATION_ID|JOURNAL_STREAM"
    r"|SYSTEMD_EXEC_PID|WSL_INTEROP|MAKE(FLAGS|LEVEL|_TERM.*)|MFLAGS|PYTHONUNBUFFERED|PULSE_.*"
)


class Fingerprint(NamedTuple):
    salt: str
    #: A hash for each variable that was set.
    hashes: dict[str, str]
    #: Where the project was when they were taken and where it is now, if it has been moved.
    moved: tuple[str, str] | None = None

    @classmethod
    def take(cls, declared: Iterable[str] = ()) -> "Fingerprint":
        salt = os.urandom(16).hex()
        return cls(salt, {name: _hash(salt, name, os.environ[name]) for name in _names(declared)})

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of these variables that have been set, unset or changed since."""
        return [name for name in names if not self._is_same(name)]

    def all_changed(self) -> list[str]:
        """Those that it had come first, as they are the likeliest to matter."""
        return self.changed(dict.fromkeys([*self.hashes, *_names()]))

    def after_move(self, old: str, new: str) -> "Fingerprint":
        return self._replace(moved=(self.moved[0] if self.moved else old, new))

    def _is_same(self, name: str) -> bool:
        if (value := os.environ.get(name)) is None:
            return name not in self.hashes
        spellings = [value, value.replace(self.moved[1], self.moved[0])] if self.moved else [value]
        return any(self.hashes.get(name) == _hash(self.salt, name, each) for each in spellings)


def counted(spec: Spec) -> list[str]:
    """The variables that a step depends on: those of `--env`, and those its command names."""
    named = lasting(dict.fromkeys(named_variables(spec.command), ""))
    return [*spec.needs_env, *named]


def listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def lasting(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: text for name, text in variables.items() if not re.fullmatch(_OF_THE_SESSION, name)
    }


def _names(declared: Iterable[str] = ()) -> list[str]:
    return sorted({*lasting(os.environ), *(name for name in declared if name in os.environ)})


def _hash(salt: str, name: str, value: str) -> str:
    import hashlib  # Slow to load, and most steps that are skipped declare no variable.

    return hashlib.sha256(os.fsencode(f"{salt}{name}={value}")).hexdigest()[:16]
