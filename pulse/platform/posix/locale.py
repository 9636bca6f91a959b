"""In the C locale Python sets LC_CTYPE for itself, which would change what `wc -m` says."""

import os
import sys


def without_coerced_locale(environment: dict[str, str]) -> dict[str, str]:
    if environment.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return environment
    if not (original := _first_environment()):
        return environment
    others = {name: value for name, value in environment.items() if name != "LC_CTYPE"}
    return others | ({"LC_CTYPE": original["LC_CTYPE"]} if "LC_CTYPE" in original else {})


def _first_environment() -> dict[str, str]:
    if sys.platform != "linux":
        from pulse.platform import processes

        return processes.environment(os.getpid())
    try:  # Not through `processes`, which `pulse-shell` has no time to load.
        with open("/proc/self/environ", "rb") as file:
            entries = os.fsdecode(file.read()).split("\0")
    except OSError:
        return {}
    return dict(entry.partition("=")[::2] for entry in entries if entry)
