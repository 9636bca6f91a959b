"""The user's `[budget]` settings, as the limits that the `budget` library takes."""

from budget import Limits
from pulse.base import units
from pulse.base.settings import Settings


def limits(settings: Settings) -> Limits:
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
