"""What the user asked for: the command, its limits, and how its output is handled."""

import os
import signal
import zlib
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace
from pulse.platform import system
from pulse_io import quoting

DEFAULT_TIMEOUT_S = 120.0
AUTO_FLOOR_S = 30.0


class Spec(NamedTuple):
    """Each field that has a flag is named after it. A limit of 0 is no limit."""

    command: list[str]
    cwd: str
    name: str | None = None

    timeout: float = 0.0
    idle: float = 0.0
    stuck: float = 0.0
    stall: float = 0.0
    max_memory: int = 0
    live_port: int | None = None
    live_url: str | None = None
    live_every: float = 5.0
    signal: str | None = None
    grace: float = 5.0
    keep_background: bool = False

    stdin: bool = False
    pty: bool = False
    tail: int | None = None
    max_log: int = 1 << 30
    keepalive: float = 0.0

    progress_file: str | None = None
    progress_match: str | None = None
    signed_pause: bool = False
    attempt_of: str | None = None

    step: str | None = None
    needs: tuple[str, ...] = ()
    produces: tuple[str, ...] = ()
    force: bool = False
    strikes: str = "remind"
    assumption: str | None = None
    attempts: int = 1
    retry_on: tuple[str, ...] = ()
    backoff: float = 0.0

    # The rest has no flag.
    timeout_source: str | None = None
    #: Whether output also goes to pulse's own stdout and stderr.
    passthrough: bool = False
    #: For a run in the background: what `pulse start` waited for. None for any other run.
    service: dict[str, Any] | None = None
    watched: bool = False
    #: The words after `pulse` that come before a run's own flags, as `start --port 80`.
    verb: tuple[str, ...] = ("run",)
    shell: quoting.Shell = "bash"

    @property
    def job(self) -> str:
        """A short key for this command in this folder."""
        # Not a cryptographic hash: hashlib takes long to load, and nothing here is a secret.
        text = os.fsencode("\0".join((self.cwd, *self.command)))
        return f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"

    @property
    def text(self) -> str:
        """The command, as it would be typed."""
        return quoting.join(self.command, self.shell)

    def flags(self) -> list[str]:
        """The flags that would ask for this again."""
        words: list[str] = []
        for field in self._fields[2 : self._fields.index("timeout_source")]:
            value, flag = getattr(self, field), "--" + field.replace("_", "-")
            if field == "timeout":
                # A watched run had no timeout, and must not get the default one next time.
                source = self.timeout_source or ("given" if self.watched else None)
                spelled = _spell_timeout(value, source)
                words += [flag, spelled] if spelled else []
            elif value is True:
                words.append(flag)
            elif value != self._field_defaults[field]:
                for each in value if isinstance(value, tuple) else (value,):
                    words += [flag, _spell(field, each)]
        return words

    def again(self, **changes: Any) -> str:
        """The command that repeats this run, with `changes`."""
        spec = self._replace(**changes)
        return quoting.join(["pulse", *spec.verb, *spec.flags(), "--", *spec.command], self.shell)

    def to_json(self) -> dict[str, Any]:
        """What is stored of it, which leaves out a password in the liveness URL."""
        url = self.live_url and _spell("live_url", self.live_url)
        return self._replace(live_url=url)._asdict()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Spec":
        known = {key: value for key, value in stored.items() if key in cls._fields}
        if not (known["command"] and all(isinstance(word, str) for word in known["command"])):
            raise ValueError("it has no command")
        for key in known.keys() & {"needs", "produces", "retry_on", "verb"}:
            known[key] = tuple(known[key])
        return cls(**known)


def timeout_value(text: str) -> float | Literal["auto"]:
    return "auto" if text.strip().lower() == "auto" else units.duration(text)


def signal_name(text: str) -> str:
    """`TERM`, from `TERM`, `sigterm` or `15`."""
    name = text.strip().upper().removeprefix("SIG")
    for known in signal.Signals:
        if name in (known.name.removeprefix("SIG"), str(known.value)):
            return known.name.removeprefix("SIG")
    raise ValueError(f"{text!r} is not a signal such as TERM, INT or HUP")


def label(text: str) -> str:
    """A run's or a step's name."""
    if not text.strip() or len(text) > 100 or not text.isprintable() or text == "last":
        raise ValueError(f"{text!r} is not a name: use up to 100 printable characters, not 'last'")
    return text.strip()


def web_address(text: str) -> str:
    from pulse.base.urls import checked

    return checked(text)


def log_size(text: str) -> int:
    if 0 < (size := units.size(text)) < 1024:
        raise ValueError(f"{text!r} is too small for a log; use 1K or more, or 0 for no limit")
    return size


strikes_mode = units.one_of("remind", "refuse", "off")

#: The fields that can also be settings, each with its parser.
SETTINGS: dict[str, Callable[[str], Any]] = {
    "timeout": timeout_value,
    "idle": units.duration,
    "stuck": units.duration,
    "stall": units.duration,
    "max_memory": units.size,
    "grace": units.duration,
    "signal": signal_name,
    "max_log": log_size,
    "tail": units.whole(0),
    "keepalive": units.duration,
    "strikes": strikes_mode,
}


def make_spec(
    workspace: Workspace,
    command: list[str],
    given: Mapping[str, Any],
    *,
    cwd: str | None = None,
    watched: bool = False,
) -> Spec:
    """Fill in what the user left out of `given`, from settings and defaults, and check it all.

    A service (`given["service"]` is set) takes only its own flags: a project's usual timeout
    is meant for commands that end.
    """
    if not command or not command[0] or any("\0" in word for word in command):
        raise UsageError("give a command to run, as in `pulse run -- make`")
    settings = Settings(workspace)
    values = {key: value for key, value in given.items() if value is not None and value != []}
    service = "service" in values
    if not service:
        found = {key: settings.get(key, parse) for key, parse in SETTINGS.items()}
        values = {key: value for key, value in found.items() if value is not None} | values
    timeout = values.pop("timeout", None)
    place = {"command": command, "cwd": os.path.abspath(cwd or os.getcwd())}
    spec = Spec.from_json(values | place | {"shell": settings.shell, "watched": watched})
    _check(spec)
    if spec.assumption and not given.get("strikes"):
        spec = spec._replace(strikes="refuse")
    if timeout == "auto":
        from pulse.runs import history

        seconds, source = auto_timeout(history.durations(workspace, spec.job))
        return spec._replace(timeout=seconds, timeout_source=source)
    if timeout is not None:
        return spec._replace(timeout=float(timeout), timeout_source="given")
    # --stuck is not among these: by itself it would wait for ever on a job that sleeps.
    if service or watched or spec.idle or spec.stall:
        return spec
    return spec._replace(timeout=DEFAULT_TIMEOUT_S, timeout_source="default")


def auto_timeout(recent_successes: list[float]) -> tuple[float, str]:
    if not recent_successes:
        return DEFAULT_TIMEOUT_S, "no-history"
    return max(round(2 * max(recent_successes), 1), AUTO_FLOOR_S), "history"


def _check(spec: Spec) -> None:
    needed = {
        "step": ("needs", "produces", "force"),
        "attempts": ("retry_on", "backoff"),
    }
    for main, dependents in needed.items():
        for field in dependents:
            if getattr(spec, field) and getattr(spec, main) == Spec._field_defaults[main]:
                raise UsageError(f"--{field.replace('_', '-')} means nothing without --{main}")
    if unsupported := system.unsupported(spec._asdict()):
        raise UsageError(unsupported)
    if spec.stdin and spec.attempts > 1:
        raise UsageError("--stdin cannot go with --attempts: the first try would use up the input")
    if not spec.live_every:
        raise UsageError("--live-every: 0 is not an interval")
    if not os.path.isdir(spec.cwd):
        raise UsageError(f"{spec.cwd}: no such folder")


def _spell(field: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    if isinstance(value, int) and field.startswith("max_") and value and not value % (1 << 20):
        return f"{value >> 20}M"
    if field == "live_url":
        from pulse.base.urls import masked

        return masked(str(value))
    return str(value)


def _spell_timeout(seconds: float, source: str | None) -> str | None:
    if source == "given":
        return _spell("timeout", seconds)
    return "auto" if source in ("history", "no-history") else None
