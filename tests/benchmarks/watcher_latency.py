"""How long after a real job's last advance its alert is heard, as a share of the bound.

The bound is threshold + interval + 0.5 s. Healthy and paused jobs must give no alert.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

THRESHOLD, EVERY = 2.0, 0.5
BOUND = THRESHOLD + EVERY + 0.5
ADVANCE = "for n in 1 2 3; do sleep 0.37; echo step $n {}; touch moved; done"
REPORTS, PRINTS = ADVANCE.format(">>$PULSE_PROGRESS"), ADVANCE.format("")
NOISE = "for n in $(seq 80); do date; echo retry $n; sleep 0.05; done"
STALLS = {
    "silent, by its reports": f"{REPORTS}; sleep 4",
    "silent, by its output": f"{PRINTS}; sleep 4",
    "noisy, by its reports": f"{REPORTS}; {NOISE}",
    "noisy, by its output": f"echo retry 0; {PRINTS}; {NOISE}",
    "a flood": f"echo y; {PRINTS}; timeout 4 yes",
}
WELL = {
    "slow but healthy": "for n in 1 2 3; do sleep 1.7; echo $n >$PULSE_PROGRESS; done",
    "paused": f"{sys.executable} -m pulse pause --for 5s --reason quota; sleep 4.8",
}


def delay(script):
    """Seconds from the last advance to the first alert on stderr, or None if there was none."""
    watch = ["--watch", "--threshold", str(THRESHOLD), "--every", str(EVERY), "--max-log", "50M"]
    command = [sys.executable, "-m", "pulse", "run", *watch, "--json", "--", "sh", "-c", script]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(command, cwd=folder, text=True, **streams) as run:
            heard = [time.time() for line in run.stderr if line.startswith("  next: pulse why")]
        moved = Path(folder, "moved")
        return heard[0] - (moved.stat().st_mtime if moved.exists() else 0) if heard else None


if __name__ == "__main__":
    for name, script in STALLS.items():
        late = delay(script)
        print(f"{name:24}", f"{late:.2f} s, {late / BOUND:.2f} of the bound" if late else "MISSED")
    for name, script in WELL.items():
        print(f"{name:24}", "no alert" if delay(script) is None else "FALSE ALERT")
