"""Steps under SIGKILL, and the cost of a skip.

A ten-step script is killed at a seeded instant and started again, until it gets to its end. Its
outputs must equal an uninterrupted run's, and no step that STATE.md had under Done may run again.
Only a kill that finds the script still running counts towards the 200. With a number as its
argument, it makes that many kills and nothing else.
"""

import os
import random
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL

from timing import PULSE, compare, medians, scratch, seconds

import checkpoint

KILLS = int(sys.argv[1]) if sys.argv[1:] else 200
WORKERS = min(os.cpu_count(), 8)
STEPS = range(1, 11)
# Each step writes its output in two halves, so that a kill can leave the first alone.
SCRIPT = "set -e\n" + "".join(
    f"{PULSE} run --step s{n} --needs o{n - 1} --produces o{n} -- sh -c "
    f"'echo s{n} >>work/ran; cat o{n - 1} >o{n}; sleep 0.01; echo {n} >>o{n}'\n"
    for n in STEPS
)


def project(name):
    (folder := Path(name)).mkdir()
    (folder / "script").write_text(SCRIPT)
    (folder / "o0").write_text("seed\n")
    return folder


def outputs(folder):
    return [(folder / f"o{n}").read_text() for n in STEPS]


def was_killed(folder, after):
    words = ["sh", "script"]
    with subprocess.Popen(words, cwd=folder, stderr=DEVNULL, start_new_session=True) as script:
        try:
            script.wait(after)
        except subprocess.TimeoutExpired:
            os.killpg(script.pid, signal.SIGKILL)
    assert script.returncode in (0, -signal.SIGKILL), f"the script failed in {folder}"
    return bool(script.returncode)


def starts(folder):
    ran = folder / "work/ran"
    return Counter(ran.read_text().split() if ran.exists() else ())


def kill_until_done(folder, instants, whole, most):
    done, kills = {}, 0
    while was_killed(folder, instants.uniform(0, whole) if kills < most else None):
        kills += 1
        state = checkpoint.read(folder / "work/STATE.md")
        for item in state.items("done") if state else ():
            done.setdefault(item.key.name, starts(folder)[item.key.name])
    return kills, sum(starts(folder)[name] > times for name, times in done.items())


def worker(number):
    """It times the script beside the other workers, so that the instants cover all of it."""
    share, instants = len(range(number, KILLS, WORKERS)), random.Random(number)
    whole = seconds(["sh", "script"], cwd=(calm := project(f"calm-{number}")), check=True)
    found = Counter()
    while left := share - found["kills"]:
        folder = project(f"killed-{number}-{found['trials']}")
        kills, repeated = kill_until_done(folder, instants, whole, left)
        wrong = outputs(folder) != outputs(calm)
        found.update(trials=1, kills=kills, repeated=repeated, wrong=wrong)
    return found


with scratch() as top:
    os.environ["XDG_STATE_HOME"] = str(top / "state")
    seconds(["sh", "script"], cwd=project("warm-up"))
    with ThreadPoolExecutor(WORKERS) as pool:
        found = sum(pool.map(worker, range(WORKERS)), Counter())
    wrong, repeated = found["wrong"], found["repeated"]
    print(f"{found['kills']} kills: {wrong} wrong outputs, {repeated} done steps repeated")
    if sys.argv[1:]:
        sys.exit(bool(wrong or repeated))

    os.chdir(project("large"))
    with open("large", "wb") as large:
        for _ in range(1000):
            large.write(os.urandom(1000) * 1000)
    commands = {
        "pulse run -- true": [PULSE, "run", "--", "true"],
        "a skipped step with a 1 GB input": [PULSE, "run", "--step=big", "--needs=large", "true"],
    }
    compare(medians(commands, rounds=30), "pulse run -- true")
sys.exit(bool(wrong or repeated))
