"""Steps under SIGKILL, and the cost of a skip.

A ten-step script is killed at 200 seeded instants and run again each time. Its outputs must
equal an uninterrupted run's, and no step that STATE.md had under Done may run again.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import DEVNULL

from timing import PULSE, compare, medians, scratch, seconds

import checkpoint

KILLS = int(sys.argv[1]) if sys.argv[1:] else 200
STEPS = range(1, 11)
# Each step writes its output in two halves, so that a kill can leave the first alone.
SCRIPT = "set -e\n" + "".join(
    f"{PULSE} run --step s{n} --needs o{n - 1} --produces o{n} -- sh -c "
    f"'echo s{n} >>work/ran; cat o{n - 1} >o{n}; sleep 0.01; echo {n} >>o{n}'\n"
    for n in STEPS
)


def reset():
    shutil.rmtree("work", ignore_errors=True)
    for n in STEPS:
        Path(f"o{n}").unlink(missing_ok=True)


def outputs():
    return [Path(f"o{n}").read_text() for n in STEPS]


def kill_and_resume(after):
    with subprocess.Popen(["sh", "script"], stderr=DEVNULL, start_new_session=True) as script:
        time.sleep(after)
        os.killpg(script.pid, signal.SIGKILL)
    state = checkpoint.read("work/STATE.md")
    done = {item.key.name for item in state.items("done")} if state else set()
    subprocess.run(["sh", "script"], stderr=DEVNULL, check=True)
    ran = Path("work/ran").read_text().split()
    return sum(ran.count(name) > 1 for name in done)


with scratch():
    Path("script").write_text(SCRIPT)
    Path("o0").write_text("seed\n")
    whole, expected = seconds(["sh", "script"]), outputs()
    wrong = repeated = 0
    instants = random.Random(1)
    for _ in range(KILLS):
        reset()
        repeated += kill_and_resume(instants.uniform(0, whole))
        wrong += outputs() != expected
    print(f"{KILLS} kills: {wrong} wrong outputs, {repeated} done steps repeated")

    with open("large", "wb") as large:
        for _ in range(1000):
            large.write(os.urandom(1000) * 1000)
    commands = {
        "pulse run -- true": [PULSE, "run", "--", "true"],
        "a skipped step with a 1 GB input": [PULSE, "run", "--step=big", "--needs=large", "true"],
    }
    compare(medians(commands, rounds=30), "pulse run -- true")
sys.exit(bool(wrong or repeated))
