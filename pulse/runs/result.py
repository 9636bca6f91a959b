"""What a run came to. The same value is stored, printed by `--json` and returned to Python."""

from __future__ import annotations

from pulse_io.hints import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from pulse.diagnose import Diagnosis

Ending = Literal[
    "exited",
    "timeout",
    "idle",
    "stalled",
    "stuck",
    "matched",
    "memory",
    "cancelled",
    "refused",
    "skipped",
    "not-started",
    "lost",
]
#: Where a time limit came from. `no-history` is `auto` with nothing to go by.
TimeoutSource = Literal["given", "default", "history", "no-history"]

#: The endings that a limit brings about, with their exit codes.
LIMIT_CODES: dict[Ending | None, int] = {
    "timeout": 124,
    "idle": 125,
    "stalled": 125,
    "stuck": 125,
    "matched": 125,
    "memory": 122,
}
REFUSED, NOT_EXECUTABLE, NOT_FOUND = 123, 126, 127
BROKEN_PIPE = 128 + 13


class JsonObject(dict[str, Any]):
    """A dict whose keys are declared, and read, as typed attributes.

    A key that is absent takes its declared default, so what an earlier release stored still
    opens. A key that is not declared is kept.
    """

    _defaults: ClassVar[dict[str, Any]] = {}
    #: The keys whose default is an empty list, of which each object needs its own.
    _lists: ClassVar[list[str]] = []

    def __init_subclass__(cls) -> None:
        declared = {name: vars(cls)[name] for name in cls.__annotations__}
        cls._defaults = cls._defaults | declared
        cls._lists = [key for key, default in cls._defaults.items() if default == []]
        for name in declared:
            delattr(cls, name)

    def __init__(self, /, *stored: dict[str, Any], **values: Any) -> None:
        super().__init__(self._defaults, **{key: [] for key in self._lists})
        self.update(*stored, **values)

    if not TYPE_CHECKING:  # Hidden, so that a type checker still catches a misspelt attribute.
        __setattr__ = dict.__setitem__

        def __getattr__(self, name):
            try:
                return self[name]
            except KeyError:
                raise AttributeError(name) from None


class Result(JsonObject):
    """One run. Use it as `result.exit_code` or as `result["exit_code"]`."""

    #: The run's id. None if nothing was started: the ending is `skipped` or `refused`.
    run: str | None = None
    name: str | None = None
    step: str | None = None
    command: list[str] = []
    cwd: str = ""
    pid: int | None = None
    started_at: str | None = None
    ended_at: str | None = None

    #: None while it runs. A command can exit with 124 by itself, so this is the authority.
    ending: Ending | None = None
    exit_code: int | None = None
    #: The ending in words.
    reason: str = ""
    #: The signal that the command died of, or that cancelled the run.
    signal: str | None = None
    duration_s: float = 0.0
    timeout_s: float | None = None
    timeout_source: TimeoutSource | None = None

    #: None if the log could not be written.
    log: str | None = None
    tail: list[str] = []
    #: The last line printed before a limit came. The tail also has what followed the signal.
    last_line: str | None = None
    #: The one line that best says why the command failed.
    error_line: str | None = None
    output_bytes: int = 0
    longest_silence_s: float = 0.0
    cpu_s: float = 0.0
    peak_memory_bytes: int = 0

    #: Processes that pulse ended, each with `pid` and `command`; the first 50 of `reaped_count`.
    reaped: list[dict[str, Any]] = []
    reaped_count: int = 0
    #: Processes left running: by `--keep-background`, or because they could not be killed.
    survivors: list[dict[str, Any]] = []

    diagnosis: Diagnosis | None = None
    #: The lines of the log that explain a failure, each with `number` and `text`.
    digest: list[dict[str, Any]] = []
    #: Each distinct failure in the log, with `name`, `message`, `file`, `line` and `count`.
    failures: list[dict[str, Any]] = []
    #: Failures in a row with this same error.
    strikes: int = 0
    #: The tries before this one under `--attempts`, each with its `run`, `ending` and `failures`.
    earlier_attempts: list[dict[str, Any]] = []
    flaky: bool = False
    #: Whatever else the user should know, such as what was not saved.
    notes: list[str] = []
    #: What to type or do next.
    next: str | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def failed(self) -> bool:
        """Whether the command was at fault: it was not cancelled, lost or cut off by `| head`."""
        excused = self.ending in (None, "cancelled", "lost") or self.exit_code == BROKEN_PIPE
        return not self.ok and not excused

    @property
    def cause(self) -> str:
        """Why it did not succeed, in one sentence."""
        if self.diagnosis:
            return f"{self.reason}: {self.diagnosis['summary']}"
        if self.ending != "exited":
            return self.reason
        ended = f"{self.reason} with exit {self.exit_code}"
        first = self.failures[0] if self.failures else {"file": None}
        untold = first["file"] and first["file"] not in (self.error_line or "")
        where = f" ({place_of(first)})" if untold else ""
        return f"{ended}: {self.error_line}{where}" if self.error_line else ended


def place_of(failure: dict[str, Any]) -> str:
    """`file:line`, or as much of that as is known."""
    return ":".join(str(part) for part in (failure["file"], failure["line"]) if part)


def title_of(failure: dict[str, Any]) -> str | None:
    """The test or target that failed. A compiler's error or a crash has none."""
    return None if failure["name"] in (place_of(failure), "error") else str(failure["name"])


def hung_tests(found: Diagnosis | None) -> list[str]:
    return [found["test"], *found.get("other_tests", ())] if found and found["test"] else []
