"""What `pulse start` and `pulse with` share."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pulse.base import units, urls
from pulse.base.addresses import Address
from pulse.base.errors import PulseError
from pulse.cli import output
from pulse.cli.options import Command, flag, option
from pulse.services import startup
from pulse.services.criteria import DEFAULT_READY_TIMEOUT_S, Criteria


class ServiceOptions(Command):
    port: list[Address] = option(
        "PORT", Address.parse, "Ready once its own processes listen here.", many=True
    )
    url: list[str] = option("URL", urls.checked, "Ready once this answers 2xx.", many=True)
    ready_log: str | None = option("REGEX", units.pattern, "Ready once it prints such a line.")
    any_owner: bool = flag("Accept a port that a helper, such as Docker's, opens for it.")
    ready_timeout: float = option(
        "D",
        units.duration,
        "End a service that is not ready by then: exit 124 (60s; `0` for never).",
        default=DEFAULT_READY_TIMEOUT_S,
    )

    def criteria(self, given: Iterable[tuple[str, Any]]) -> Criteria:
        """The criteria among these of the options that were typed."""
        pairs = list(given)
        ports, urls = (tuple(v for k, v in pairs if k == key) for key in ("port", "url"))
        last = dict(pairs)
        return Criteria(ports, urls, last.get("ready_log"), self.ready_timeout, "any_owner" in last)

    def show(self, found: startup.Startup) -> int:
        if self.json:
            output.emit(found)
        else:
            output.say(*startup.words(found))
        return found.exit_code


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Turn a request to stop into an error, so that services have ended by the time we exit."""

    def unwind(number: int, _frame: object) -> None:
        raise PulseError(f"cancelled by {signal.Signals(number).name}", 128 + number)

    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))
    # One that is ignored, as under nohup, stays so.
    caught = [number for number in known if number and signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, unwind) for number in caught}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
