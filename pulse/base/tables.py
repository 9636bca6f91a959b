"""The `[guard]` and `[budget]` settings, as those libraries take them.

A hook needs only one of the two libraries, so each is loaded where it is used.
"""

from pulse.base import units
from pulse.base.settings import Settings
from pulse_io.hints import TYPE_CHECKING, Any
from pulse_io.text import did_you_mean

if TYPE_CHECKING:
    from typing import TypedDict

    from budget import Limits

    class ProjectOptions(TypedDict):
        """Keyword arguments for `guard.check` and `guard.wrap`."""

        silence: list[str]
        long_running: list[str]


def project_options(settings: Settings) -> "ProjectOptions":
    table = settings.table("guard", ("silence", "long_running"))
    silence = _strings(settings, table, "silence", example="blind-sleep")
    try:
        silence = [rule_id(name) for name in silence]
    except ValueError as error:
        raise settings.error("guard.silence", f"guard.silence: {error}") from None
    long_running = _strings(settings, table, "long_running", example="make up")
    return {"silence": silence, "long_running": long_running}


def rule_id(text: str) -> str:
    from guard.rules import RULES

    if (name := text.strip().lower().replace("_", "-")) in RULES:
        return name
    raise ValueError(f"no rule is called {text[:100]!r}; {did_you_mean(name, RULES)}")


def _strings(settings: Settings, table: dict[str, Any], key: str, example: str) -> list[str]:
    value = table.get(key, [])
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip() for item in items):
        complaint = f'guard.{key} = {value!r} should be a list such as ["{example}"]'
        raise settings.error(f"guard.{key}", complaint)
    return items


def budget_limits(settings: Settings) -> "Limits":
    from budget import Limits

    settings.table("budget", Limits._fields)
    given = {}
    for name in Limits._fields:
        parse = units.size if name.endswith("_bytes") else units.whole(0)
        if (value := settings.get(f"budget.{name}", parse)) is not None:
            given[name] = value
    chosen = Limits(**given)
    # Whoever raises only what is OK does not mean it to stay blocked.
    return chosen._replace(
        block_bytes=given.get("block_bytes", max(chosen.block_bytes, chosen.ok_bytes)),
        block_lines=given.get("block_lines", max(chosen.block_lines, chosen.ok_lines)),
    )
