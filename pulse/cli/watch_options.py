"""The watcher's settings, which `watch` and `run --watch` share. Every run loads this module."""

from typing import TYPE_CHECKING, Any

from pulse.base import units
from pulse.cli import output
from pulse.cli.options import Command, flag, option

if TYPE_CHECKING:
    from pulse.watcher.arming import NotArmed


class WatchOptions(Command):
    threshold: float | None = option(
        "D", units.duration, "Suspect a stall after this long with no progress."
    )
    every: float | None = option("D", units.duration, "Time between wakes; less than --threshold.")
    cooldown: float | None = option("D", units.duration, "Repeat an alert no sooner than this.")
    accept: bool = flag("Take the recommended --threshold and --every.")
    max_pause: float | None = option("D", units.duration, "Reject a longer pause (24h).")
    on_alert: list[str] = option("CMD", str, "Run this, with the alert on stdin.", many=True)
    webhook: list[str] = option("URL", str, "POST each alert here, as JSON.", many=True)
    notify: list[str] = option("URL", str, "Send each alert to this Apprise URL.", many=True)
    recover: str | None = option(
        "HOW", units.one_of("resume", "restart"), "On a stall, propose to `resume` or `restart`."
    )
    max_attempts: int | None = option("N", units.whole(0), "Propose at most this many attempts.")
    max_elapsed: float | None = option(
        "D", units.duration, "Propose nothing once the trouble has lasted this long."
    )
    retry_spacing: float | None = option("D", units.duration, "The least time between attempts.")
    watchdog: bool = flag("Feed systemd's watchdog while no stall is suspected.")

    def watch_flags(self) -> list[str]:
        """The attributes above that were given."""
        return [name for name, _ in self.given if name in vars(WatchOptions)]

    def watch_settings(self) -> dict[str, Any]:
        """Those of them that an arm record keeps."""
        kept = (name for name in self.watch_flags() if name not in ("accept", "watchdog"))
        return {name: getattr(self, name) for name in kept}

    def decline(self, refusal: "NotArmed", run: str | None) -> int:
        next_step = [f"next: {refusal.facts['next']}"] if "next" in refusal.facts else []
        output.say(str(refusal), *refusal.details, *next_step)
        if self.json:
            facts = {"error": str(refusal), "exit_code": refusal.exit_code, **refusal.facts}
            output.emit({"run": run, "armed": False, **facts})
        return refusal.exit_code
