"""Errors whose message is written for the user, and which never show as a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from pulse_io.files import explain

PULSE_FAILED = 121


class PulseError(Exception):
    """What was asked cannot be done. The message gives the fact and, if there is one, the cure."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class UsageError(PulseError, ValueError):
    """A flag, argument or setting is wrong. Nothing has been started."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 2)


@contextmanager
def noting_failure(notes: list[str], consequence: str) -> Iterator[None]:
    """For what a run can do without. If that fails, even to load, the run only gains a note."""
    try:
        yield
    except Exception as error:
        notes.append(f"{consequence}: {explain(error)}")
