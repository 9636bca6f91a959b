"""How late a limit fires (target: 50 ms), and what a quiet wait costs (target: 0.5% of a core)."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
from timing import PULSE, scratch

LIMIT = 2.0
# The job's own start comes a little after the clock's, so it is taken from the kernel instead.
JOB = """
import os, signal, sys, time
ticks = int(open("/proc/self/stat").read().rpartition(")")[2].split()[19])
def report(*_):
    born = (ticks + 0.5) / os.sysconf("SC_CLK_TCK")
    open("late", "w").write(str(time.clock_gettime(time.CLOCK_BOOTTIME) - born))
    os._exit(0)
signal.signal(signal.SIGTERM, report)
time.sleep(30)
"""


def lateness(wrapper):
    samples = []
    for _ in range(10):
        subprocess.run([*wrapper, sys.executable, "-c", JOB], capture_output=True)
        samples.append((float(Path("late").read_text()) - LIMIT) * 1000)
    return f"median {statistics.median(samples):4.0f} ms late, worst {max(samples):4.0f} ms"


def quiet_share(*flags):
    def cpu(processes):
        tasks = (task for each in processes for task in Path(f"/proc/{each.pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    with psutil.Popen([PULSE, "run", "-q", *flags, "--", "sleep", "13"]) as front:
        time.sleep(2)
        ours = [front, *front.children()]
        before = cpu(ours)
        time.sleep(10)
        return f"{(cpu(ours) - before) / 10:.3%} of a core"


with scratch():
    print("timeout            ", lateness(["timeout", str(LIMIT)]))
    print("pulse run --timeout", lateness([PULSE, "run", "--timeout", str(LIMIT), "--"]))
    print("pulse run --idle   ", lateness([PULSE, "run", "--idle", str(LIMIT), "--"]))
    print("a quiet wait:            ", quiet_share("--timeout", "60"))
    print("a quiet wait with --idle:", quiet_share("--idle", "60"))
