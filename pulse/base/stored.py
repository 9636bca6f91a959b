"""JSON files that pulse keeps for itself. Each has a version, and none is lost to a misreading."""

import os
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress

from pulse.base.errors import PulseError
from pulse.base.workspace import shown
from pulse_io import own_json
from pulse_io.files import explain, open_regular, read_bytes, remove_drafts, replace_file
from pulse_io.hints import Any, Generic, TypeVar

T = TypeVar("T")
_LIMIT = 64 << 20
_SEAL = "seal"
_SMALL_WINDOW = 10


class Unreadable(PulseError):
    """A stored file is damaged, out of reach, or from a newer release. It is left as it is."""


class File(Generic[T]):
    """A JSON object of the type `shape`: a NamedTuple, a TypedDict or a `JsonObject`.

    A class inside it may choose its own form, with `to_json` and `from_json`.
    """

    def __init__(
        self, path: str, version: int, shape: type[T], *, durable: bool = False, mine: bool = False
    ) -> None:
        """`durable` and `mine` are as for `replace_file`."""
        self._mine = mine
        self.path, self._version, self._durable = path, version, durable
        self._shape: Any = shape

    def read(self) -> T | None:
        """None if there is no such file. Raises Unreadable."""
        value = _load(self.path, self._version)
        return None if value is None else self._decode(value)

    def pack(self, value: T) -> bytes:
        """A form in which no search of a folder finds the words."""
        return zlib.compress(_dumps(self._version, _as_json(value)), 1, _SMALL_WINDOW)

    def read_packed(self) -> T | None:
        """None also if the file is empty, or still being written."""
        try:
            packed = read_bytes(self.path, limit=_LIMIT)
            value = own_json.parse(zlib.decompressobj().decompress(packed, _LIMIT))
        except (OSError, zlib.error, ValueError, RecursionError):
            return None
        return self._decode(_versioned(self.path, value, self._version))

    def _decode(self, value: dict[str, Any]) -> T:
        from pulse.base.shapes import decoder  # A run that only writes is spared loading it.

        del value["version"]
        try:
            found: T = decoder(self._shape)(value)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise damaged(self.path, str(error)) from None
        return found

    def write(self, value: T) -> None:
        """Raises OSError."""
        data = _dumps(self._version, _as_json(value))
        replace_file(self.path, data, durable=self._durable, mine=self._mine)

    def edit(self, change: Callable[[T | None], T], lock: AbstractContextManager[object]) -> T:
        """Store what `change` makes of the content. Raises OSError or Unreadable."""
        with lock:
            self.write(value := change(self.read()))
            remove_drafts(self.path)
        return value


def _as_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(type(value), "to_json"):
        value = value.to_json()
    elif hasattr(type(value), "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    return [_as_json(each) for each in value] if isinstance(value, list | tuple | set) else value


def _load(path: str, version: int) -> dict[str, Any] | None:
    """The stored object, or None if there is no such file."""
    try:
        value = own_json.parse(read_bytes(path, limit=_LIMIT))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(explain(error)) from None
    except (ValueError, RecursionError) as error:
        raise damaged(path, str(error)) from None
    return _versioned(path, value, version)


def _versioned(path: str, value: Any, version: int) -> dict[str, Any]:
    found = value.get("version") if isinstance(value, dict) else None
    if not isinstance(found, int):
        raise damaged(path, "it has no version")
    if found > version:
        raise Unreadable(
            f"{shown(path)} has format version {found}, and this pulse reads up to {version}; "
            "upgrade pulse"
        )
    return dict(value)


def load_folder(folder: str, load_one: Callable[[str], T | None]) -> tuple[list[T], list[str]]:
    """What can be read of a folder's JSON files, and what is wrong with the others."""
    found, problems = [], []
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        try:
            if name.endswith(".json") and (value := load_one(os.path.join(folder, name))):
                found.append(value)
        except Unreadable as error:
            problems.append(str(error))
    return found, problems


def _dumps(version: int, value: Mapping[str, Any]) -> bytes:
    return own_json.dumps({**value, "version": version}).encode() + b"\n"


def make_seal(folder: str) -> str:
    """A mark for files that pulse writes into `folder`, which a clone or a copy cannot carry.

    It is the identity of an empty file that is never touched again: an archive can set that
    file's time but not its inode, and git can set neither.
    """
    path = os.path.join(folder, _SEAL)
    with suppress(FileExistsError):
        os.close(open_regular(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    return _identity(path)


def is_sealed(folder: str, seal: object) -> bool:
    try:
        return seal == _identity(os.path.join(folder, _SEAL))
    except OSError:
        return False


def _identity(path: str) -> str:
    info = os.lstat(path)
    return f"{info.st_ino}:{info.st_mtime_ns}"


def damaged(path: str, why: str) -> Unreadable:
    return Unreadable(f"{shown(path)} is damaged ({why}); it has been left as it is")
