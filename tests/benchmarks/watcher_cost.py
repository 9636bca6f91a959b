"""What a wake costs with a 1 GB log or a million progress lines, beside the same with small ones.

Each figure is the least CPU time of several first wakes, which have the most to read.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

PULSE = [sys.executable, "-m", "pulse"]
ROUNDS = 5


def pulse(*words):
    return subprocess.run([*PULSE, *words], capture_output=True, text=True).stdout


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def first_wake(run):
    arm = Path("work/.pulse/runs", run, "arm.json")
    arm.unlink(missing_ok=True)
    before = children_cpu()
    wake = pulse("watch", run, "--once", "--threshold", "1h", "--every", "1m", "--json")
    assert json.loads(wake)["outcome"] == "healthy", wake
    return children_cpu() - before, arm.stat().st_size


def fill_log(run, lines, size=0):
    with open(f"work/logs/{run}.log", "ab") as log:
        log.truncate(size)  # A hole: a wake that read it would pay, and the disk does not.
        log.writelines(b"10:00:00.%d compiling module %d\n" % (n, n) for n in range(lines))


def fill_progress(run, lines):
    text = "".join(f"{n}/{lines} rows\n" for n in range(lines))
    Path("work/.pulse/runs", run, "progress").write_text(text)


def main():
    cases = {
        "small": lambda run: (fill_log(run, 10), fill_progress(run, 10)),
        "1 GB log": lambda run: fill_log(run, 100_000, 1 << 30),
        "a million progress lines": lambda run: fill_progress(run, 1_000_000),
    }
    runs = {}
    try:
        for name, fill in cases.items():
            runs[name] = json.loads(pulse("start", "--json", "--", "sleep", "300"))["run"]
            fill(runs[name])
        rounds = [{name: first_wake(run) for name, run in runs.items()} for _ in range(ROUNDS)]
    finally:
        pulse("stop", "--all")
    best = {name: min(each[name] for each in rounds) for name in cases}
    for name, (cpu, kept) in best.items():
        print(f"{name:26}{cpu * 1000:5.0f} ms  {cpu / best['small'][0]:.2f}x  keeps {kept:,} bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
