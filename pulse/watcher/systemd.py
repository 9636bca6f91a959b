"""Feed systemd's watchdog for as long as no stall is suspected."""

import os
import socket
import threading
import time
from contextlib import suppress

from pulse.base.errors import UsageError
from pulse.watcher.model import WakeReport
from pulse_io.text import one_line

#: A watcher that has itself hung for this long past its interval stops vouching for the job.
_LEASE_S = 60.0


def check() -> float:
    """The seconds between pings. Raises UsageError if systemd has not asked this process."""
    period = os.environ.get("WATCHDOG_USEC", "")
    if not (os.environ.get("NOTIFY_SOCKET") and period.isdecimal() and int(period)):
        raise UsageError("--watchdog needs a systemd unit that sets WatchdogSec=")
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        raise UsageError("--watchdog: systemd watches another process; start pulse with `exec`")
    return int(period) / 2e6


class Watchdog:
    def __init__(self, every: float) -> None:
        self._period, self._lease = check(), every + _LEASE_S
        self._vouched_until = time.monotonic() + self._lease
        _notify("READY=1")
        # Its own thread, since the unit's period may be shorter than a wake or a delivery.
        threading.Thread(target=self._keep_feeding, daemon=True).start()

    def update(self, wake: WakeReport) -> None:
        stalled, status = wake["stalled"], f"{wake['outcome']}: {wake['reason']}"
        self._vouched_until = 0.0 if stalled else time.monotonic() + self._lease
        _notify(f"STATUS={one_line(status)}" + ("" if stalled else "\nWATCHDOG=1"))

    def _keep_feeding(self) -> None:
        while True:
            time.sleep(self._period)
            if time.monotonic() < self._vouched_until:
                _notify("WATCHDOG=1")


def _notify(text: str) -> None:
    address = os.environ["NOTIFY_SOCKET"]
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.settimeout(1)
        line.sendto(text.encode(), "\0" + address[1:] if address[0] == "@" else address)
