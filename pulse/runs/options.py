"""The options of a run, one row each.

A row is at once a flag, an argument of the Python API, a field of `Spec` and a part of every
suggested command. Naming it in `settings.KEYS` makes it a setting too.
"""

import re
import signal

from pulse.base import units
from pulse.base.params import declared, flag, option
from pulse_io.hints import Any, Literal

LIMITS, OUTPUT, STEPS, RETRIES, ALERTS = "Limits", "Output", "Steps", "Retries", "Alerts"
#: In the order of help, which begins with the options that have no group.
GROUPS = (None, LIMITS, OUTPUT, STEPS, RETRIES, ALERTS)

#: The endings that each value of `--retry-on` stands for.
RETRYABLE = {
    "timeout": ("timeout",),
    "idle": ("idle", "stalled", "stuck"),
    "failure": ("exited", "matched"),
}
#: What `--choice` offers after three strikes.
WAYS_ON = {
    "level": "change level: read the log or the source",
    "scope": "shrink the scope: make a minimal reproduction",
    "help": "ask for help",
}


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


def path(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is not a path")
    return text


def variable(text: str) -> str:
    # The text is never repeated: `TOKEN=secret` is the likely mistake.
    if not text.strip().isidentifier():
        raise ValueError(
            "give only a variable's name, and set it as in `LR=0.5 pulse run --env LR`"
        )
    return text.strip()


def web_address(text: str) -> str:
    from pulse.base.urls import checked

    return checked(text)


def without_password(url: str) -> str:
    from pulse.base.urls import masked

    return masked(url)


def log_size(text: str) -> int:
    if 0 < (size := units.size(text)) < 1024:
        raise ValueError(f"{text!r} is too small for a log; use 1K or more, or 0 for no limit")
    return size


def age_and_size(text: str) -> tuple[float, int]:
    """The `keep` setting, from `7d`, `2GiB` or both. 0 stands for the one that is not given."""
    age, size = 0.0, 0
    for part in re.findall(r"(?:[\d.]+ ?[a-zA-Z]+)+|[^\s,]+", text) or [""]:
        try:  # `30m` is minutes, and `30M` megabytes.
            if re.search(r"(?:[bB]|[\d ](?:[kKMgGtT]i?|mi))$", part):
                size = units.size(part)
            else:
                age = units.duration(part if part[-1:].isalpha() else "")
        except ValueError:
            raise ValueError(f"{text!r} is not an age, a size or both, as in '7d, 2GiB'") from None
    return age, size


def spell_seconds(seconds: float) -> str:
    return f"{seconds:.3f}".rstrip("0").rstrip(".")


def spell_size(size: int) -> str:
    return f"{size >> 20}M" if size and not size % (1 << 20) else str(size)


def duration(help: str, group: str, default: float | None = 0.0, **details: Any) -> Any:
    details |= {"group": group, "default": default, "spell": spell_seconds}
    return option("D", units.duration, help, **details)


strikes_mode = units.one_of("remind", "refuse", "off")


# fmt: off
class RunOptions:
    """A limit of 0 is no limit."""

    name: str | None = option("NAME", label, "A label, by which other commands find the run.")

    timeout: float = option(
        "D", timeout_value, "End it after this long: exit 124. `0` for none, or `auto`.",
        group=LIMITS, default=0.0)
    yield_: float = duration(
        "Return after this long, and leave it running: 75. It then has no default timeout.", LIMITS)
    idle: float = duration("End it after this long with no output: 125.", LIMITS)
    stuck: float = duration("End it after this long in a wait that time cannot cure: 125.", LIMITS)
    stall: float = duration("End it after this long with no progress: 125.", LIMITS)
    fail_on: str | None = option(
        "REGEX", units.pattern, "End it at a line that matches, such as `loss nan`: 125.",
        group=LIMITS)
    max_memory: int = option(
        "SIZE", units.size, "End it if the tree uses more: 122.",
        group=LIMITS, default=0, spell=spell_size)
    live_port: int | None = option(
        "PORT", units.port, "End it if this port, once open, fails three probes in a row: 125.",
        group=LIMITS)
    live_url: str | None = option(
        "URL", web_address, "The same for a URL.", group=LIMITS, spell=without_password)
    live_every: float = duration("Time between those probes (5s).", LIMITS, 5.0)
    signal: str | None = option(
        "SIGNAL", signal_name, "What a limit sends first (TERM).", group=LIMITS)
    grace: float = duration("Time from that signal to KILL (5s).", LIMITS, 5.0)
    keep_background: bool = flag("Spare what is still running after a normal exit.", group=LIMITS)

    stdin: bool = flag(
        "Pass stdin through. Otherwise the command reads the null device.", group=OUTPUT)
    pty: bool = flag("Give the command a terminal.", group=OUTPUT)
    tail: int | None = option(
        "N", units.whole(0), "Print only the last N lines, at the end.", group=OUTPUT)
    max_log: int = option(
        "SIZE", log_size, "Past this the log keeps its head and tail (1GiB).",
        group=OUTPUT, default=1 << 30, spell=spell_size)
    keepalive: float = duration(
        "Print a status line whenever nothing was printed for this long.", OUTPUT)
    junit: str | None = option(
        "PATH", path, "Write a JUnit file with the failures, or with why it hung.", group=OUTPUT)

    progress_file: str | None = option(
        "PATH", str, "A progress file that the job already writes.", group=LIMITS)
    progress_match: str | None = option(
        "REGEX", units.pattern, "Only lines that match count as progress.", group=LIMITS)
    signed_pause: bool = flag(
        "Honour only pauses that are signed with the run's key.", group=LIMITS)
    attempt_of: str | None = option(
        "RUN", str, "Count this as a recovery attempt of that run.", group=RETRIES)

    step: str | None = option(
        "NAME", label, "Keep it in STATE.md, and skip it once done.", group=STEPS)
    needs: tuple[str, ...] = option(
        "PATH", path, "An input of the step: a file, a folder, or a glob in quotes.",
        group=STEPS, many=True, needs="step")
    no_needs: bool = flag(
        "The step has no inputs but the files that its command names.", group=STEPS, needs="step")
    needs_env: tuple[str, ...] = option(
        "NAME", variable, "A variable that the step depends on. Only a salted hash is kept.",
        group=STEPS, many=True, needs="step", name="--env")
    produces: tuple[str, ...] = option(
        "PATH", path, "An output of the step.", group=STEPS, many=True, needs="step")
    updates: tuple[str, ...] = option(
        "PATH", path, "A file or folder that the step reads and changes, such as a database.",
        group=STEPS, many=True, needs="step")
    force: bool = flag("Run the step even if it is done.", group=STEPS, needs="step")

    strikes: Literal["remind", "refuse", "off"] = option(
        "MODE", strikes_mode, "After three failures: `remind` (default), `refuse` or `off`.",
        group=RETRIES, default="remind")
    assumption: str | None = option(
        "TEXT", str, "Pool the strikes of commands that test one idea.", group=RETRIES)
    attempts: int = option(
        "N", units.whole(1, 1000), "Try a flaky command up to N times.", group=RETRIES, default=1)
    retry_on: tuple[str, ...] = option(
        "KIND", units.one_of(*RETRYABLE), "Retry only on `timeout`, `idle` or `failure`.",
        group=RETRIES, many=True, needs="attempts")
    backoff: float = duration("Time between tries.", RETRIES, needs="attempts")


class AlertOptions:
    """A watcher's options, for `watch` too. A `Spec` keeps them in `alerts`."""

    threshold: float | None = duration(
        "Suspect a stall after this long with no progress.", ALERTS, None)
    every: float | None = duration("Time between wakes; less than --threshold.", ALERTS, None)
    cooldown: float | None = duration("Repeat an alert no sooner than this.", ALERTS, None)
    accept: bool = flag("Take the recommended --threshold and --every.", group=ALERTS)
    max_pause: float | None = duration("Reject a longer pause (24h).", ALERTS, None)
    on_alert: list[str] = option(
        "CMD", str, "Run this, with the alert or the ending on stdin.", group=ALERTS, many=True)
    webhook: list[str] = option(
        "URL", str, "POST the same here, as JSON.", group=ALERTS, many=True)
    notify: list[str] = option(
        "URL", str, "Send the same to this Apprise URL.", group=ALERTS, many=True)
    ping: str | None = option(
        "URL", web_address, "Report the start and the exit code here, as Healthchecks expects.",
        group=ALERTS)
    recover: str | None = option(
        "HOW", units.one_of("resume", "restart"), "On a stall, propose to `resume` or `restart`.",
        group=ALERTS)
    max_attempts: int | None = option(
        "N", units.whole(0), "Propose at most this many attempts.", group=ALERTS)
    max_elapsed: float | None = duration(
        "Propose nothing once the trouble has lasted this long.", ALERTS, None)
    retry_spacing: float | None = duration("The least time between attempts.", ALERTS, None)
    watchdog: bool = flag("Feed systemd's watchdog while no stall is suspected.", group=ALERTS)
# fmt: on


RUN_OPTIONS, ALERT_OPTIONS = declared(RunOptions), declared(AlertOptions)
#: These mean nothing for a run in the background.
IN_FRONT_ONLY = ("stdin", "tail", "keepalive", "yield_")
