"""A change to one of the user's files, which can be shown before it is made."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pulse.base.errors import PulseError
from pulse.base.workspace import shown
from pulse_io.files import explain, read_bytes, replace_file
from pulse_io.text import for_editing

LIMIT = 1 << 20


class Change(NamedTuple):
    """A file's bytes before and after. None is no file."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def action(self) -> str:
        if self.old == self.new:
            return "keep"
        return "create" if self.old is None else "delete" if self.new is None else "update"

    def apply(self) -> None:
        if self.action == "delete":
            os.unlink(self.path)
        elif self.action != "keep" and self.new is not None:
            target = os.path.realpath(self.path)  # Only the user's own links get this far.
            os.makedirs(os.path.dirname(target), exist_ok=True)
            replace_file(target, self.new, mode=0o644)


class TextFile:
    """Saved again with its own encoding and byte-order mark."""

    def __init__(self, path: str) -> None:
        self._path, self._old = path, bytes_of(path)
        with self.refusing():
            self.text, self._encode = for_editing(self._old or b"")

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise PulseError(f"{shown(self._path)}: {error}; it has been left as it is") from None

    def change(self, text: str) -> Change:
        if text == self.text:
            return Change(self._path, self._old, self._old)
        if not text and not os.path.islink(self._path):
            return Change(self._path, self._old, None)
        return Change(self._path, self._old, self._encode(text))


def bytes_of(path: str) -> bytes | None:
    try:
        return read_bytes(path, limit=LIMIT)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise PulseError(explain(error)) from None
