"""Kill every writer at each call that changes a file, one after another. Needs strace.

Each time, what is stored must read as the old state or the new, and a retry must succeed.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

from timing import PULSE, scratch

sys.path.append(str(Path(__file__).parents[1] / "support"))
from harness import Pulse, eventually
from writers import WRITERS, is_changed

CALLS = ("write", "rename", "fsync", "mkdir", "unlink", "chmod", "flock")


def killed_at(writer, call, count):
    """None if the writer makes fewer such calls. Otherwise whether it had made its change."""
    cli = Pulse()
    with scratch() as folder:
        os.environ |= dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), str(folder))
        for command in writer.before:
            cli(*command)
        inject = f"inject=/^{call}(at2?)?$:signal=KILL:when={count}"
        traced = subprocess.run(
            ["strace", "-f", "-e", inject, PULSE, *writer.change], capture_output=True
        )
        changed = is_changed(cli, writer)
        if not changed:
            cli(*writer.change)
            eventually(lambda: is_changed(cli, writer))
        cli("stop", "--all")
    return changed if b"killed by SIGKILL" in traced.stderr else None


for name, writer in WRITERS.items():
    states = []
    for call in CALLS:
        for count in itertools.count(1):
            if (changed := killed_at(writer, call, count)) is None:
                break
            states.append(changed)
    print(f"{name:<16} {len(states):3} kills: {states.count(False)} old, {states.count(True)} new")
