"""Measure text before reading it, and show only the lines that matter."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from budget.digests import Digest, digest
    from budget.lines import Line
    from budget.places import locate

__all__ = ["Digest", "Line", "digest", "locate"]

# Each name loads on first use: a size check must not pay for the digest's patterns.
_HOMES = {"Digest": "digests", "digest": "digests", "Line": "lines", "locate": "places"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'budget' has no attribute {name!r}")
        return getattr(import_module(f"budget.{_HOMES[name]}"), name)
