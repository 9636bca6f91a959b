"""What the benchmarks share: a scratch folder, and timing commands side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from subprocess import DEVNULL

PULSE = str(Path(sys.executable).with_name("pulse"))
BARE_PYTHON = [sys.executable, "-c", "pass"]


@contextmanager
def scratch():
    for name in [name for name in os.environ if name.startswith("PULSE_")]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield Path(folder)


def seconds(command, **options):
    began = time.perf_counter()
    subprocess.run(command, **{"stdin": DEVNULL, "stdout": DEVNULL, "stderr": DEVNULL} | options)
    return time.perf_counter() - began


def medians(commands, rounds, between=lambda: None):
    """Median seconds by name. The commands take turns, so a busy moment touches them alike."""
    samples = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            samples[name].append(seconds(command))
            between()
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def compare(times, peer):
    for name, took in times.items():
        print(f"{name:<44} {took * 1000:9.1f} ms  {took / times[peer]:6.2f} x {peer}")
