"""In the C locale Python sets LC_CTYPE for itself, which would change what `wc -m` says."""

import os
import sys


def without_coerced_locale(environment: dict[str, str]) -> dict[str, str]:
    if environment.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return environment
    if sys.platform == "linux":  # Not through `processes`, which `pulse-shell` has no time to load.
        original = first_environment("self")
    else:
        from pulse.platform import processes

        original = processes.environment(os.getpid())
    if not original:
        return environment
    others = {name: value for name, value in environment.items() if name != "LC_CTYPE"}
    return others | ({"LC_CTYPE": original["LC_CTYPE"]} if "LC_CTYPE" in original else {})


def first_environment(entry: int | str) -> dict[str, str]:
    """The variables that the process behind this entry of /proc was started with."""
    try:
        with open(f"/proc/{entry}/environ", "rb") as file:
            pairs = os.fsdecode(file.read()).split("\0")
    except OSError:
        return {}
    return dict(pair.partition("=")[::2] for pair in pairs if pair)
