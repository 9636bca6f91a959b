"""JSON for the modules that run in front of every command.

A run needs only the compiled half of `json`. The package itself first prepares patterns for doing
without that, which takes a thirtieth of `pulse run -- true`.
"""

import _json
from types import SimpleNamespace

from pulse_io.hints import Any

_PLAIN_READING: Any = SimpleNamespace(
    strict=True,
    object_hook=None,
    object_pairs_hook=None,
    parse_float=float,
    parse_int=int,
    parse_constant=float,
)


def dumps(value: object) -> str:
    """As `json.dumps` gives it."""
    escape = _json.encode_basestring_ascii
    encode = _json.make_encoder({}, _refuse, escape, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))


def loads(line: bytes) -> Any:
    """Only for what `dumps` has just written, in another of our processes."""
    return _json.make_scanner(_PLAIN_READING)(line.decode(), 0)[0]


def parse(data: bytes) -> Any:
    """For a file, which may hold anything. Raises ValueError or RecursionError."""
    import json

    return json.loads(data)


def _refuse(value: object) -> None:
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
