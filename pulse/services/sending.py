"""Typing at a job's terminal, and waiting for its answer."""

import os
import time
from collections.abc import Sequence

from pulse.base.errors import PulseError
from pulse.platform import system
from pulse.runs import excerpt, follow, outside
from pulse.runs.polling import ShowStatus
from pulse.runs.records import INPUT, Run
from pulse.runs.result import Result
from pulse.services.following import FollowedRun

TIMEOUT_S = 30.0
#: Typed before its prompt, a password would be echoed into the log, or thrown away.
_PROMPT_S = 3.0
#: Where a wait for input cannot be seen, a prompt is a line left unfinished for this long.
_QUIET_PROMPT_S = 2.0
_TAKING_S, _POLL_S = 5.0, 0.02
_KEYS = {"enter": "\r", "tab": "\t", "space": " ", "esc": "\x1b", "backspace": "\x7f"}
_KEYS |= {"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D"}


def key(text: str) -> str:
    """What a terminal sends for the key of this name."""
    name = text.lower().replace("+", "-").replace("escape", "esc").replace("return", "enter")
    modifier, _, letter = name.rpartition("-")
    if modifier in ("ctrl", "c") and len(letter) == 1 and "a" <= letter <= "z":
        return chr(ord(letter) - ord("a") + 1)
    if name in _KEYS or len(text) == 1:
        return _KEYS.get(name, text)
    raise ValueError(f"{text!r} is not one character, ctrl-a to ctrl-z, or {', '.join(_KEYS)}")


def send(
    run: Run, text: str | None, keys: Sequence[str], timeout: float, show: ShowStatus | None = None
) -> tuple[bytes, Result]:
    """Type the text and then the keys, or Enter if there are none. Returns the new output too."""
    pipe = _pipe_of(run)
    if text is not None:
        _await_prompt(run, 0, _PROMPT_S, show)
    start = os.path.getsize(run.log)
    try:
        system.send_keys(pipe, os.fsencode((text or "") + ("".join(keys) or "\r")), _TAKING_S)
    except OSError as error:
        _pipe_of(run)  # It may have ended meanwhile, which is the better reason.
        raise PulseError(f"cannot type at {run.id}: {error.strerror}") from None
    followed, prompted = _await_prompt(run, start, timeout or float("inf"), show)
    if prompted:
        result = Result(followed.result(), state="asking", next=f"pulse send {run.id} TEXT")
    else:
        result = (
            followed.result() if followed.has_ended() else followed.account(timeout, or_stuck=True)
        )
    answer = b"".join(follow.chunks(run, start=start))
    result["output"] = excerpt.fit(excerpt.last_lines(answer, 100), excerpt.TAIL_BYTES // 2)
    return answer, result


def _pipe_of(run: Run) -> str:
    record = run.read()
    if record.result.ending:
        raise PulseError(f"{run.id} has ended; `pulse show {run.id}` says how")
    if not record.spec.pty:
        again = record.spec.again(pty=True)
        raise PulseError(f"{run.id} has no terminal to type at; stop it, and run: {again}")
    if not run.is_ours(record):
        raise PulseError(f"{run.id} was copied here, or is another user's")
    return os.path.join(outside.find(run.workspace, run.id) or run.folder, INPUT)


def _await_prompt(
    run: Run, start: int, within: float, show: ShowStatus | None
) -> tuple[FollowedRun, bool]:
    followed, deadline = FollowedRun(run), time.monotonic() + within
    while not followed.has_ended() and time.monotonic() < deadline:
        if followed.look() == "asking" or _looks_like_a_prompt(run, start):
            return followed, True
        if show:
            show("".join(excerpt.last_lines_of(run.log, 1)))
        time.sleep(_POLL_S)
    return followed, False


def _looks_like_a_prompt(run: Run, start: int) -> bool:
    with open(run.log, "rb") as log:
        info = os.fstat(log.fileno())
        if info.st_size <= start or time.time() - info.st_mtime < _QUIET_PROMPT_S:
            return False
        log.seek(max(info.st_size - 200, 0))
        end = log.read()
    last = "".join(excerpt.last_lines(end, 1)).rstrip()
    return not end.endswith(b"\n") and last.endswith((":", "?", ">", "$", "#", "]", ")"))
