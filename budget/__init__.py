"""Measure text before reading it, and show only the lines that matter.

`check` measures. `digest` (L0), `excerpt` (L1) and `save` (L2) show a little and keep the rest.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from budget.checks import Check, check
    from budget.digests import Digest, digest
    from budget.failures import Failure
    from budget.limits import Limits
    from budget.lines import Line
    from budget.places import locate
    from budget.saving import Saved, save
    from budget.slices import Slice, excerpt
    from budget.tokens import estimate_tokens

__all__ = [
    "Check",
    "Digest",
    "Failure",
    "Limits",
    "Line",
    "Saved",
    "Slice",
    "check",
    "digest",
    "estimate_tokens",
    "excerpt",
    "locate",
    "save",
]

# Each name loads on first use: a size check must not pay for the digest's patterns.
_HOMES = {
    "checks": ("Check", "check"),
    "digests": ("Digest", "digest"),
    "failures": ("Failure",),
    "limits": ("Limits",),
    "lines": ("Line",),
    "places": ("locate",),
    "saving": ("Saved", "save"),
    "slices": ("Slice", "excerpt"),
    "tokens": ("estimate_tokens",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(__import__(f"budget.{module}", fromlist=names), name)
        raise AttributeError(f"module 'budget' has no attribute {name!r}")
