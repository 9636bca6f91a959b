"""`ps`, `queue` and `metrics` with 100 live runs and 10,000 finished ones, and with none.

The live runs are real. They are measured three times: as they only print, once each reports
a count, and once each has a watcher. The finished ones are copies of one real run's files.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import timing
from timing import PULSE

LIVE, FINISHED, ROUNDS = 100, 10_000, 15
JOB = ["sh", "-c", "seq 200 | sed 's/^/compiling unit /'; exec sleep 900"]
PRIVATE = Path("work/.pulse")


def pulse(*words):
    done = subprocess.run([PULSE, *words], capture_output=True, text=True, check=True)
    return done.stdout


def finish_many():
    model = json.loads(pulse("run", "--json", "--name", "build", "--", "true"))["run"]
    record = (PRIVATE / "runs" / model / "record.json").read_text()
    entries = (PRIVATE / "history.jsonl").read_text()
    with open(PRIVATE / "history.jsonl", "a") as history:
        for number in range(FINISHED - 1):
            run = f"old-{number:06x}"
            shutil.copytree(PRIVATE / "runs" / model, PRIVATE / "runs" / run)
            (PRIVATE / "runs" / run / "record.json").write_text(record.replace(model, run))
            Path(f"work/logs/{run}.log").touch()
            history.write(entries.replace(model, run))


def measure(title, empty, full, *more):
    print(title)
    for command in ("ps", "queue", "metrics", *more):
        times = {empty: [], full: []}
        for _ in range(ROUNDS):
            for folder, samples in times.items():
                samples.append(timing.seconds([PULSE, *command.split()], cwd=folder, check=True))
        # The best of each, since the runs themselves keep the machine busy at odd moments.
        alone, among = (min(samples) * 1000 for samples in times.values())
        print(f"  {command:<24} {alone:6.1f} ms empty {among:7.1f} ms full {among / alone:6.2f} x")


def spawn(*words):
    with open("said", "a") as said:
        quiet = subprocess.DEVNULL
        return subprocess.Popen([PULSE, *words], stdin=quiet, stdout=quiet, stderr=said)


def wait_for(pattern):
    deadline = time.monotonic() + 120
    while len(list(Path().glob(pattern))) < LIVE:
        if time.monotonic() > deadline:
            sys.exit(f"fewer than {LIVE} of {pattern}:\n{Path('said').read_text()[-2000:]}")
        time.sleep(0.5)
    time.sleep(3)


def main():
    started = []
    with timing.scratch() as top:
        empty, full = top / "empty", top / "full"
        empty.mkdir()
        full.mkdir()
        with chdir(full):
            try:
                finish_many()
                for number in range(LIVE):
                    started.append(spawn("run", "--name", f"job{number}", "--timeout", "15m", *JOB))
                wait_for("work/logs/job*.log")
                measure("runs that only print", empty, full)
                runs = os.listdir(PRIVATE / "live")
                for run in runs:
                    (PRIVATE / "runs" / run / "progress").write_text("42/100 units\n")
                measure("runs that report a count", empty, full, "metrics --threshold 30m")
                for run in runs:
                    started.append(spawn("watch", run, "--threshold", "30m", "--every", "1m"))
                wait_for("work/.pulse/runs/job*/arm.json")
                measure("runs that have a watcher", empty, full)
            finally:
                for process in started:
                    process.terminate()
                for process in started:
                    process.wait()


if __name__ == "__main__":
    main()
