"""This system's way to read evidence.

`sample(pids)` describes those processes now, and `representatives(pids)` thins out a crowd of them.
`live_variable(pid, name)` reads a variable that a process may have set since it started.
`bytes_received(pids)` counts what has come over their open connections.
"""

import os
import sys

if sys.platform == "linux" and os.environ.get("PULSE_BACKEND") != "portable":
    from pulse.platform.evidence.linux.environment import live_variable
    from pulse.platform.evidence.linux.netlink import bytes_received
    from pulse.platform.evidence.linux.processes import representatives, sample
else:
    from pulse.platform.evidence.portable import (
        bytes_received,
        live_variable,
        representatives,
        sample,
    )

__all__ = ["bytes_received", "live_variable", "representatives", "sample"]
