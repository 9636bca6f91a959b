"""What diagnosing a tree of 200 processes costs, beside `ps` listing the same tree."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import diagnosis_zoo as zoo
from harness import PULSE, eventually

from pulse.diagnose import RunContext
from pulse.diagnose.collect import diagnose
from pulse.diagnose.stuck import StuckDetector

TREE = ["sh", "-c", "for i in $(seq 100); do sleep 60 | cat & done; wait"]


def best(work, tries=5):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(tries))


def main():
    with zoo.started(TREE) as tree:
        members = zoo.members_of(tree)
        eventually(lambda: len(members()) > 200)
        listing = ["ps", "-o", "pid,stat,wchan,args", "-p", ",".join(map(str, members()))]
        peer = best(lambda: subprocess.run(listing, capture_output=True))
        print(f"ps                 {peer:.3f}s")
        for name, work in {
            "one --stuck look": lambda: StuckDetector().look(members, RunContext(), 0),
            "a diagnosis": lambda: diagnose(members, RunContext()),
        }.items():
            seconds = best(work)
            print(f"{name:18} {seconds:.3f}s  {seconds / peer:.1f} x ps")
        print("it said:", diagnose(members, RunContext())["summary"])

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = (
            best(lambda w=w: subprocess.run([*w, *TREE], cwd=folder, capture_output=True), 3)
            for w in ([*PULSE, "run", "--timeout", "2", "--"], ["timeout", "2"])
        )
    print(f"a 2s limit returns in {ours:.2f}s; under timeout {theirs:.2f}s ({ours / theirs:.2f} x)")


if __name__ == "__main__":
    main()
