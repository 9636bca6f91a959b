"""Ten times the job should cost about ten times the time and memory, and no more."""

import os
import subprocess
import time
from pathlib import Path
from subprocess import DEVNULL

from timing import PULSE, scratch


def cost(*words):
    began = time.perf_counter()
    process = subprocess.Popen([PULSE, *words], stdout=DEVNULL, stderr=DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    process.returncode = 0
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def stream(gigabytes):
    return cost("run", "--timeout", "0", "--", "head", "-c", f"{gigabytes}000000000", "/dev/zero")


def tree(count):
    """The time from the limit to pulse's return."""
    script = f"for i in $(seq {count}); do sleep 60 & done; wait"
    seconds, megabytes = cost("run", "--timeout", "5", "--", "sh", "-c", script)
    return seconds - 5, megabytes


def state(kilobytes):
    Path("work").mkdir()
    items = "".join(f"- item {n:07} {'of some length ' * 5}\n" for n in range(kilobytes * 11))
    Path("work/STATE.md").write_text(f"## Goal\n\nScale\n\n## Done\n\n{items}")
    return cost("checkpoint", "update", "--next", "more")


def past_runs(*words):
    def measure(count):
        subprocess.run([PULSE, "run", "-q", "true"], check=True)
        (folder,) = Path("work/.pulse/runs").iterdir()
        record, history = (folder / "record.json").read_text(), Path("work/.pulse/history.jsonl")
        names = [f"past-{n:06}" for n in range(count)]
        for name in names:
            folder.with_name(name).mkdir()
            (folder.with_name(name) / "record.json").write_text(record.replace(folder.name, name))
        lines = history.read_text()
        history.write_text("".join(lines.replace(folder.name, name) for name in names))
        return cost(*words)

    return measure


JOBS = {
    "a stream, GB": (stream, 1),
    "a tree ended, processes": (tree, 100),
    "an update of STATE.md, KB": (state, 500),
    "run, past runs": (past_runs("run", "--timeout", "auto", "false"), 1000),
    "ps --all, past runs": (past_runs("ps", "--all"), 1000),
    "clean, past runs": (past_runs("clean", "--older-than", "0"), 1000),
}
for name, (measure, size) in JOBS.items():
    results = []
    for each in (size, size * 10):
        with scratch():
            results.append(measure(each))
    (small_s, small_mb), (large_s, large_mb) = results
    small = f"{size:>5}: {small_s:5.2f} s {small_mb:4.0f} MB"
    large = f"{size * 10:>6}: {large_s:5.2f} s {large_mb:4.0f} MB"
    growth = f"{large_s / small_s:4.1f} x time, {large_mb / small_mb:3.1f} x memory"
    print(f"{name:<26} {small}   {large}   {growth}")
