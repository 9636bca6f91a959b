"""The zoo's cases, 16 at a time in one folder, with signals sent to pulse at seeded instants.

Afterwards no process may be left, no caller hung, no record unreadable, no run without an
ending, and a bystander untouched. An argument gives the number of runs (2,000).
"""

import os
import random
import signal
import subprocess
import sys
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil
from timing import PULSE, scratch

from pulse.base.workspace import Workspace
from pulse.platform import processes
from pulse.runs import lookup

RUNS = int(sys.argv[1]) if sys.argv[1:] else 2000
ZOO = tomllib.loads((Path(__file__).parents[1] / "support/zoo/cases.toml").read_text())
SIGNALS = [signal.Signals[f"SIG{name}"] for name in ("INT", "TERM", "HUP", "KILL", "KILL")]
TARGETS = ("nobody", "front", "group", "supervisor")
# A case's processes end by themselves after 20 s, so a caller that waits for that has hung.
HUNG_S = 15


def lay_out():
    """Write the cases into the current folder, and return the command of each."""
    nested = f'#!/bin/sh\nexec {PULSE} run --timeout 20 --grace 5 -- "$@"\n'
    files, commands = ZOO["files"] | {"bin/wrapper": nested}, []
    for case in ZOO["containment"]:
        files |= case.get("files", {})
        kind = "sh" if "sh" in case else "python"
        # A tenth of each flood: 2,000 runs of the whole would only measure the disk.
        files[case["id"]] = case.get(kind, "").replace("0000000", "000000")
        commands.append(
            case.get("argv") or [sys.executable if kind == "python" else "sh", case["id"]]
        )
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755 if text.startswith("#!") else 0o644)
    os.environ["PATH"] = f"{Path('bin').resolve()}:{Path(PULSE).parent}:{os.environ['PATH']}"
    return commands


def disturb(front, target, number):
    with suppress(psutil.Error, ProcessLookupError, IndexError):
        if target == "front":
            front.send_signal(number)
        elif target == "group":
            os.killpg(front.pid, number)
        elif target == "supervisor":
            psutil.Process(front.pid).children()[0].send_signal(number)


def one_run(commands, seed):
    """Whether the caller got control back: an exit, and the end of both pipes."""
    chance = random.Random(seed)
    wrapper = [PULSE, "run", "--timeout", "1", "--grace", "0.5", "--max-log", "1M", "--"]
    streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
    front = subprocess.Popen(
        [*wrapper, *chance.choice(commands)], start_new_session=True, **streams
    )
    time.sleep(chance.uniform(0, 2))
    disturb(front, chance.choice(TARGETS), chance.choice(SIGNALS))
    try:
        front.communicate(timeout=HUNG_S)
    except subprocess.TimeoutExpired:
        front.kill()
        return False
    return True


class Orphans:
    """As a subreaper we inherit whatever a run leaves. Only pulse's supervisor may come to us.

    They are looked for throughout, since by the end most would have expired by themselves.
    """

    def __init__(self, bystander):
        self.bystander, self.first_seen, self.left = bystander, {}, set()

    def look(self):
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                ours = child.pid == self.bystander.pid or PULSE in child.cmdline()[:2]
                if not ours and child.status() != psutil.STATUS_ZOMBIE:
                    since = self.first_seen.setdefault(child, time.monotonic())
                    if time.monotonic() - since > 3:
                        self.left.add((child.pid, child.name()))


def main():
    processes.adopt_orphans()
    commands = lay_out()
    with subprocess.Popen(["sleep", "7200"]) as bystander, ThreadPoolExecutor(16) as pool:
        orphans = Orphans(bystander)
        callers = [pool.submit(one_run, commands, seed) for seed in range(RUNS)]
        while not all(caller.done() for caller in callers):
            orphans.look()
            time.sleep(0.5)
        time.sleep(2)
        alive = [c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE]
        orphans.left |= {(child.pid, child.name()) for child in alive if child.pid != bystander.pid}
        touched = psutil.Process(bystander.pid).status() != psutil.STATUS_SLEEPING
        bystander.kill()
    found, unreadable = lookup.read_all(lookup.every(Workspace.find()))
    endings = Counter(record.result.ending for _, record in found)
    faults = {
        "processes left": len(orphans.left),
        "callers hung": sum(not caller.result() for caller in callers),
        "records unreadable": len(unreadable),
        "runs without an ending": endings[None],
        "bystanders touched": int(touched),
    }
    print(f"{RUNS} runs; endings on record: {dict(endings)}")
    print(", ".join(f"{count} {fault}" for fault, count in faults.items()), *orphans.left)
    return any(faults.values())


with scratch():
    failed = main()
sys.exit(failed)
