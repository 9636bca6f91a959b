"""Where rules are kept, and the form that the rules file and the manifest share.

What the user writes is in their configuration folder, and what pulse remembers is in their state
folder. So a rules file may be read-only, or a link into a repository of dotfiles.
"""

import hashlib
import json
import os
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import platformdirs

from pulse.base import stored
from pulse.base.workspace import APPLICATION, shown
from pulse.platform import locks
from pulse_io.files import explain, read_text, replace_file

SCHEMA_VERSION = 1
_LIMIT = 1 << 20


class Places(NamedTuple):
    rules: str

    @classmethod
    def find(cls, chosen: str | None = None) -> "Places":
        usual = os.path.join(platformdirs.user_config_dir(APPLICATION, False), "rules.json")
        return cls(os.path.abspath(os.path.expanduser(chosen or usual)))

    @property
    def manifest(self) -> str:
        return os.path.join(os.path.dirname(self.rules), "projects.json")

    def state(self, name: str) -> str:
        """A file in the folder that belongs to this rules file, which is made if need be."""
        folder = os.path.join(_state_folder(), digest(os.path.normcase(self._resolved)))
        os.makedirs(folder, 0o700, exist_ok=True)
        return os.path.join(folder, name)

    def editing(self) -> AbstractContextManager[None]:
        """One lock for all of a user's files, since two rules files may share a manifest."""
        os.makedirs(_state_folder(), 0o700, exist_ok=True)
        return locks.holding(os.path.join(_state_folder(), "edit.lock"), within=30)

    @property
    def _resolved(self) -> str:
        return os.path.realpath(self.rules)


class ListFile:
    """A file of the form `{"schema_version": 1, KEY: [...]}`. Raises `stored.Unreadable`."""

    def __init__(self, path: str, key: str) -> None:
        self.path = path
        found = _read(path, key)
        self.exists = found is not None
        self._whole = found or {"schema_version": SCHEMA_VERSION, key: []}
        self.entries: list[Any] = self._whole[key]

    def save(self) -> None:
        text = json.dumps(self._whole, indent=2, ensure_ascii=False) + "\n"
        # What cannot be encoded is a lone surrogate, and this spells it as JSON does.
        data = text.encode(errors="backslashreplace")
        if len(data) > _LIMIT:
            raise stored.Unreadable(f"{shown(self.path)} would pass its limit of {_LIMIT:,} bytes")
        target = os.path.realpath(self.path)
        os.makedirs(os.path.dirname(target), 0o700, exist_ok=True)
        replace_file(target, data)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _state_folder() -> str:
    return os.path.join(platformdirs.user_state_dir(APPLICATION, False), "rules")


def _read(path: str, key: str) -> dict[str, Any] | None:
    try:
        text = read_text(path, limit=_LIMIT)
        # An empty file is what `touch` and `mktemp` leave, and has nothing in it to lose.
        if not text.strip():
            return None
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise stored.Unreadable(explain(error)) from None
    except (ValueError, RecursionError) as error:
        raise stored.damaged(path, str(error)) from None
    version = value.get("schema_version") if isinstance(value, dict) else None
    if type(version) is int and version > SCHEMA_VERSION:
        raise stored.Unreadable(
            f"{shown(path)} has schema_version {version}, and this pulse reads up to "
            f"{SCHEMA_VERSION}; upgrade pulse"
        )
    if version != SCHEMA_VERSION or not isinstance(value.get(key), list):
        raise stored.damaged(path, f'it should be {{"schema_version": 1, "{key}": [...]}}')
    return dict(value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, each in pairs:
        if key in value:  # A rewrite would silently drop one of the two.
            raise ValueError(f"an object has the key {key[:60]!r} twice")
        value[key] = each
    return value
