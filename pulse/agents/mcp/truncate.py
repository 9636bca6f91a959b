"""Cut a result down to the budget, and say what was cut."""

import json
from collections.abc import Iterator
from typing import Any

#: 8 KB, less the room that `left_out` takes.
BUDGET_BYTES = 7600
#: Half a command is worse than none.
_COMMANDS = ("next", "rewrite", "advice")
#: In these the end matters most.
_KEEP_THE_END = ("tail", "done")
#: Of a run, what the caller knows already or has no use for.
_BOOKKEEPING = (
    *("command", "cwd", "pid", "started_at", "ended_at", "timeout_s", "timeout_source", "log"),
    *("output_bytes", "longest_silence_s", "cpu_s", "peak_memory_bytes", "reaped", "stack"),
)
#: These answer by being null, false or 0.
_KEEP_IF_EMPTY = ("ending", "exit_code", "ready", "ok", "live")
_SHORT_ENOUGH = 200
_MOST_NAMED = 8

#: A container, a key in it, and the dotted name of that place.
_Place = tuple[Any, Any, str]


def as_text(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "replace").decode()  # A lone surrogate cannot go on the wire.


def answer_only(value: Any) -> Any:
    """Without what is empty, and without a run's bookkeeping."""
    if isinstance(value, list):
        return [answer_only(each) for each in value]
    if not isinstance(value, dict):
        return value
    dropped = _BOOKKEEPING if "ending" in value or "cause" in value else ()
    kept = (key for key in value if key in _KEEP_IF_EMPTY or (value[key] and key not in dropped))
    return {key: answer_only(value[key]) for key in kept}


def fit(value: dict[str, Any]) -> dict[str, Any]:
    """A copy within the budget. `left_out` names each part that lost something."""
    fitted: dict[str, Any] = json.loads(as_text(value))
    cut: dict[str, None] = {}
    while (excess := _size(fitted) - BUDGET_BYTES) > 0 and (places := list(_places(fitted, ""))):
        holder, key, name = max(places, key=lambda place: _size(place[0][place[1]]))
        holder[key] = _shortened(holder[key], key, excess)
        cut[name] = None
    return fitted | {"left_out": list(cut)[:_MOST_NAMED]} if cut else fitted


def _places(holder: Any, name: str) -> Iterator[_Place]:
    """Whatever can still be made shorter."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        its_name = f"{name}.{key}".lstrip(".") if isinstance(key, str) else name
        if isinstance(value, str | list) and len(value) > (
            _SHORT_ENOUGH if isinstance(value, str) else 1
        ):
            yield holder, key, its_name
        elif isinstance(value, dict | list):
            yield from _places(value, its_name)


def _shortened(value: str | list[Any], key: object, excess: int) -> object:
    # Never more than half at a time, so that the other long parts give their share.
    share = max(1 - excess / _size(value), 0.5)
    kept = min(int(len(value) * share), len(value) - 1)
    if isinstance(value, list):
        return value[-max(kept, 1) :] if key in _KEEP_THE_END else value[: max(kept, 1)]
    return None if key in _COMMANDS else value[: kept - 3] + "..."


def _size(value: object) -> int:
    return len(as_text(value).encode())
