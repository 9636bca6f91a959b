"""A declared pause: `PAUSE_UNTIL=<UTC time> RUN=<id> REASON=<code>`, then perhaps `SIG=<hex>`."""

import math
import os
import re
import time

from pulse.base import units
from pulse.base.workspace import shown
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking import waits
from pulse.tracking.model import MAX_PAUSE_S, Pause
from pulse_io.files import read_text, replace_file
from pulse_io.text import one_line

FORM = "PAUSE_UNTIL=<YYYY-MM-DDTHH:mm:ssZ> RUN=<id> REASON=<code>"
_LINE = re.compile(
    r"(PAUSE_UNTIL=(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ) RUN=(\S+) REASON=(\S+))(?: SIG=(\S+))?"
)
_SIGNATURE_LENGTH = 64
_LIMIT = 1 << 20


def in_force(run: Run, spec: Spec) -> bool:
    pause = read(run, spec)
    return pause.state == "declared" and time.time() < pause.until


def read(run: Run, spec: Spec, max_pause: float = MAX_PAUSE_S) -> Pause:
    path = run.file("pause")
    try:
        text, modified = read_text(path, limit=_LIMIT), os.path.getmtime(path)
        key = _key(run) if spec.signed_pause and text.strip() else None
    except OSError as error:
        return Pause("unknown", f"{shown(error.filename or path)}: {error.strerror}")
    # After the clock is set back, an empty file would seem to have been cleared at every look.
    written = modified if modified <= (now := time.time()) else now if text.strip() else 0.0
    pause, wait = judge(text, run.id, key, written, max_pause), waits.read(run, max_pause)
    return wait if pause.state in ("none", "declared") and wait.until > pause.until else pause


def judge(text: str, run: str, key: bytes | None, written: float, max_pause: float) -> Pause:
    """What a pause file says. Of several lines, the last one counts."""
    if not text.strip():
        return Pause(until=written)
    line = " ".join(text.strip().rpartition("\n")[2].split())
    if not text.rstrip(" \t").endswith("\n") and _is_cut_short(line, signed=key is not None):
        return Pause("unknown", f"the pause is cut short: {one_line(line, 120)!r}")
    found = _LINE.fullmatch(line)
    try:
        until = units.epoch(found[2] if found else "")
    except ValueError:
        found = None
    if not found:
        return Pause("rejected", f"{one_line(line, 120)!r} is not of the form {FORM}")
    if found[3] != run:
        return Pause("rejected", f"it is for the run {one_line(found[3], 80)}, not {run}")
    if key is not None and not _verifies(found[1], found[5] or "", key):
        return Pause("rejected", "it is not signed with the run's key, as `pulse pause` would")
    # From when it was written, so that a pause too long does not turn valid by growing old.
    # The line has whole seconds only.
    if until - written > max_pause + 1:
        limit = units.show_duration(max_pause)
        return Pause("rejected", f"it lasts until {found[2]}, over the --max-pause of {limit}")
    return Pause("declared", one_line(found[4], 100), until, written)


def declare(run: Run, spec: Spec, seconds: float, reason: str) -> str:
    """Write a pause, and return the time at which it runs out. Raises OSError."""
    until, line = spell(run.id, seconds, reason)
    if spec.signed_pause:
        line += f" SIG={_signature(line, _key(run))}"
    _write(run, f"{line}\n")
    return until


def spell(run: str, seconds: float, reason: str) -> tuple[str, str]:
    """When a pause from now would run out, and its line."""
    until = units.utc(math.ceil(time.time() + seconds))
    return until, f"PAUSE_UNTIL={until} RUN={run} REASON={reason}"


def clear(run: Run) -> None:
    # An empty file's time is when the last pause ended, so it is not touched for nothing.
    if not os.path.exists(run.file("pause")) or os.path.getsize(run.file("pause")):
        _write(run, "")


def reason_code(text: str) -> str:
    if not re.fullmatch(r"\S{1,100}", text) or not text.isprintable():
        raise ValueError(f"{text!r} is not a code: use one word, such as rate-limit")
    return text


def _write(run: Run, text: str) -> None:
    run.make()
    replace_file(run.file("pause"), text.encode(), durable=False)


def _is_cut_short(line: str, *, signed: bool) -> bool:
    """Whether more text could make a whole line of it."""
    if found := _LINE.fullmatch(line):
        return signed and 0 < len(found[5] or "") < _SIGNATURE_LENGTH
    model = "PAUSE_UNTIL=2000-01-01T00:00:00Z RUN=x REASON=x SIG=x"
    return any(_LINE.fullmatch(line + model[start:]) for start in range(len(model)))


def _key(run: Run) -> bytes:
    return read_text(run.file("key"), limit=_LIMIT).strip().encode()


def _signature(line: str, key: bytes) -> str:
    import hmac  # Slow to load, and few runs sign their pauses.

    return hmac.new(key, line.encode(errors="replace"), "sha256").hexdigest()


def _verifies(line: str, signature: str, key: bytes) -> bool:
    from hmac import compare_digest

    return compare_digest(
        signature.lower().encode(errors="replace"), _signature(line, key).encode()
    )
