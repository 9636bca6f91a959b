"""What the user asked for: the command, its limits, and how its output is handled."""

import os
import zlib
from collections.abc import Mapping

from pulse.base import settings
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.platform import NATIVE_SHELL, system
from pulse.runs.options import (
    ALERT_OPTIONS,
    RUN_OPTIONS,
    RunOptions,
    age_and_size,
    spell_seconds,
    without_password,
)
from pulse_io import quoting
from pulse_io.hints import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from pulse.runs.result import TimeoutSource

DEFAULT_TIMEOUT_S = 120.0
AUTO_FLOOR_S = 30.0
#: What still holds when a command turns out to be a server. Its time limits do not.
_KEPT_BY_A_SERVER = ("name", "max_memory", "signal", "grace", "pty", "max_log", "shell")


class Spec(RunOptions):  # noqa: PLW1641
    """A value for every option of a run, and the fields below. Change it only with `_replace`."""

    timeout_source: "TimeoutSource | None" = None
    #: Whether output also goes to pulse's own stdout and stderr.
    passthrough: bool = False
    #: For a run in the background: what `pulse start` waited for. None for any other run.
    service: dict[str, Any] | None = None
    watched: bool = False
    #: Begun by `resume --run` or `restart`, so whatever called those is not the step's script.
    resumed: bool = False
    #: For a job in the background with work to do after a try: its process's pid and start.
    front: tuple[Any, ...] = ()
    #: The `keep` setting: the age and the size past which earlier runs are removed.
    keep: tuple[float, ...] = ()
    #: Those of `AlertOptions` that were given. They may hold secrets, and stay out of the record.
    alerts: Mapping[str, Any] = {}
    #: From the setting: more rows for `daemons.SHARED`.
    shared_daemons: tuple[str, ...] = ()
    #: From the setting `pty`. `auto` becomes `taken` once it has turned on `pty` and `stdin`.
    terminal: Literal["off", "auto", "taken"] = "off"
    #: The words after `pulse` that come before a run's own flags, as `start --port 80`.
    verb: tuple[str, ...] = ("run",)
    shell: quoting.Shell = "bash"
    #: For a run of `pulse-shell`: the line that the user typed, without any host's wrapping.
    typed: str | None = None

    def __init__(self, command: list[str], cwd: str, **fields: Any) -> None:
        self.command, self.cwd = command, cwd
        if unknown := fields.keys() - _DEFAULTS.keys():
            raise TypeError(f"a run has no {min(unknown)}")
        vars(self).update(_DEFAULTS | fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and vars(self) == vars(other)

    def _asdict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _replace(self, **changes: Any) -> "Spec":
        return Spec(**vars(self) | changes)

    @property
    def job(self) -> str:
        """A short key for this command in this folder."""
        # Not a cryptographic hash: hashlib takes long to load, and nothing here is a secret.
        text = os.fsencode("\0".join((self.cwd, *self.command)))
        return f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"

    @property
    def alerted(self) -> bool:
        return self.watched or bool(self.alerts)

    @property
    def text(self) -> str:
        """The command, as it would be typed."""
        return self.typed or quoting.join(self.command, self.shell)

    def flags(self) -> list[str]:
        """The flags that would ask for this again."""
        if self.terminal == "taken":
            return self._replace(terminal="auto", pty=False, stdin=False).flags()
        words: list[str] = []
        for key, row in RUN_OPTIONS.items():
            if row.needs and getattr(self, row.needs) == _DEFAULTS[row.needs]:
                continue
            words += self._timeout_flag() if key == "timeout" else row.words(getattr(self, key))
        return words

    def again(self, **changes: Any) -> str:
        """The command that repeats this run, with `changes`. Nothing else spells one."""
        spec = self._replace(**changes)
        if self.typed and spec.verb == self.verb:
            return self.typed if spec.command == self.command else quoting.join(spec.command)
        if spec.verb[0] == "start" != self.verb[0]:
            kept = {key: getattr(spec, key) for key in (*_KEPT_BY_A_SERVER, "verb")}
            spec = Spec(spec.command, spec.cwd, **kept)
        return quoting.join(["pulse", *spec.verb, *spec.flags(), "--", *spec.command], self.shell)

    def to_json(self) -> dict[str, Any]:
        """What is stored of it, which leaves out a password in the liveness URL."""
        url = self.live_url and without_password(self.live_url)
        return vars(self) | {"live_url": url, "alerts": {}}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Spec":
        command = stored["command"]
        if not (command and all(isinstance(word, str) for word in command)):
            raise ValueError("it has no command")
        known = {
            key: tuple(value) if isinstance(_DEFAULTS[key], tuple) else value
            for key, value in stored.items()
            if key in _DEFAULTS
        }
        return cls(command, stored["cwd"], **known)

    def _timeout_flag(self) -> list[str]:
        # A watched run had no timeout, and must not get the default one next time.
        source = self.timeout_source or ("given" if self.watched else None)
        if source == "given":
            return ["--timeout", spell_seconds(self.timeout)]
        return ["--timeout", "auto"] if source in ("history", "no-history") else []


_DEFAULTS = {key: () if row.many else row.default for key, row in RUN_OPTIONS.items()}
_DEFAULTS |= {key: getattr(Spec, key) for key in Spec.__annotations__}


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
    chosen = settings.Settings(workspace)
    values = {key: value for key, value in given.items() if value is not None and value != []}
    service = "service" in values
    if not service:
        keys = (key for key in settings.KEYS if key in RUN_OPTIONS and key != "pty")
        found = {key: chosen.get(key, RUN_OPTIONS[key].parse) for key in keys}
        found["terminal"] = chosen.get("pty", _terminal_setting)
        values = {key: value for key, value in found.items() if value is not None} | values
    values["keep"] = chosen.get("keep", age_and_size) or ()
    values["alerts"] = {key: values[key] for key in values if key in ALERT_OPTIONS}
    values["shared_daemons"] = chosen.get("shared_daemons", _programs) or ()
    timeout = values.pop("timeout", None)
    place = {"command": command, "cwd": os.path.abspath(cwd or os.getcwd())}
    shell = chosen.shell(NATIVE_SHELL)
    spec = Spec.from_json(values | place | {"shell": shell, "watched": watched})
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
    if service or watched or spec.yield_ or spec.idle or spec.stall:
        return spec
    return spec._replace(timeout=DEFAULT_TIMEOUT_S, timeout_source="default")


def auto_timeout(recent_successes: list[float]) -> tuple[float, "TimeoutSource"]:
    if not recent_successes:
        return DEFAULT_TIMEOUT_S, "no-history"
    return max(round(2 * max(recent_successes), 1), AUTO_FLOOR_S), "history"


def _terminal_setting(text: str) -> str:
    if (word := text.strip().lower()) not in ("auto", "off", "false", "0"):
        raise ValueError(f'{text!r} is not "auto" or "off"; to have one always, give --pty')
    return "auto" if word == "auto" else "off"


def _programs(text: str) -> list[str]:
    return [row.strip() for row in text.split(",") if row.strip()]


def _check(spec: Spec) -> None:
    for key, row in RUN_OPTIONS.items():
        if row.needs and getattr(spec, key) and getattr(spec, row.needs) == _DEFAULTS[row.needs]:
            raise UsageError(f"{row.name} means nothing without {RUN_OPTIONS[row.needs].name}")
    if unsupported := system.unsupported(spec._asdict()):
        raise UsageError(unsupported)
    if spec.needs and spec.no_needs:
        raise UsageError("--needs cannot go with --no-needs")
    if spec.stdin and spec.attempts > 1:
        raise UsageError("--stdin cannot go with --attempts: the first try would use up the input")
    if spec.stdin and spec.yield_:
        raise UsageError("--stdin cannot go with --yield; use --pty, and type with `pulse send`")
    if not spec.live_every:
        raise UsageError("--live-every: 0 is not an interval")
    if not os.path.isdir(spec.cwd):
        raise UsageError(f"{spec.cwd}: no such folder")
