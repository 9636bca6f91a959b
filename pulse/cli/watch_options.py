"""The watcher's settings, which `watch` and `run --watch` share. Every run loads this module."""

from pulse.cli import output
from pulse.cli.options import Command
from pulse.runs.options import ALERT_OPTIONS, AlertOptions
from pulse_io.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pulse.watcher.arming import NotArmed


class WatchOptions(AlertOptions, Command):
    def watch_settings(self) -> dict[str, Any]:
        """Those of the options given that a watcher keeps."""
        kept = ALERT_OPTIONS.keys() - {"accept", "watchdog"}
        return {name: getattr(self, name) for name, _ in self.given if name in kept}

    def decline(self, refusal: "NotArmed", run: str | None) -> int:
        next_step = [f"next: {refusal.facts['next']}"] if "next" in refusal.facts else []
        output.say(str(refusal), *refusal.details, *next_step)
        if self.json:
            facts = {"error": str(refusal), "exit_code": refusal.exit_code, **refusal.facts}
            output.emit({"run": run, "armed": False, **facts})
        return refusal.exit_code
