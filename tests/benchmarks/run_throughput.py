"""A flood of output, beside `tee`. Target: 1 GB in at most 1.25 times as long, under 50 MB.

An argument gives another size in GB. Past 1 GiB pulse keeps the log's head and tail.
"""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from timing import PULSE, compare, medians, scratch

SIZE = int(float(sys.argv[1]) * 10**9) if sys.argv[1:] else 10**9
FLOOD = f"yes 'compiling one more file' | head -c {SIZE}"
THROUGH_PULSE = f'{PULSE} run --timeout 0 -- sh -c "{FLOOD}" | cat >/dev/null'


def tidy():
    shutil.rmtree("work", ignore_errors=True)
    Path("tee.log").unlink(missing_ok=True)
    os.sync()


def peak_memory():
    """Of pulse's two processes together, with the pages that they share counted once."""
    shell = psutil.Popen(["sh", "-c", THROUGH_PULSE], stderr=subprocess.DEVNULL)
    waiter = threading.Thread(target=shell.wait)
    waiter.start()
    peak = 0
    while waiter.is_alive():
        with suppress(psutil.Error):
            ours = [child for child in shell.children(recursive=True) if child.name() == "pulse"]
            peak = max(peak, sum(each.memory_full_info().pss for each in ours))
        time.sleep(0.05)
    return peak


with scratch():
    commands = {
        "tee": ["sh", "-c", f"{FLOOD} | tee tee.log | cat >/dev/null"],
        "pulse run": ["sh", "-c", THROUGH_PULSE],
    }
    compare(medians(commands, rounds=5 if SIZE <= 10**9 else 1, between=tidy), "tee")
    print(f"pulse's peak memory: {peak_memory() / 1e6:.0f} MB")
