"""What guard costs: to start, for each command in --batch, and as the text grows."""

import json
import os
import subprocess
import sys
import tempfile
import time

import guard
from guard import tables

ONE_LINE = "cd web && npm run dev"
PARSER_ALONE = f"""
import tree_sitter, tree_sitter_bash
tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse({ONE_LINE.encode()})
"""


def best_of(count, *args, stdin=b""):
    """The shortest wall time, which is the one least disturbed by other work."""
    times = []
    for _ in range(count):
        began = time.perf_counter()
        subprocess.run([sys.executable, *args], input=stdin, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return min(times)


def start_up():
    cases = {
        "python -c pass": ("-c", "pass"),
        "tree-sitter-bash parsing a line": ("-c", PARSER_ALONE),
        "import json, re, typing": ("-c", "import json, re, typing"),
        "guard.check, OK": ("-c", "import json, guard; guard.check('git status')"),
        "guard.check, BLOCK": ("-c", f"import json, guard; guard.check({ONE_LINE!r})"),
        "pulse guard": ("-m", "pulse", "guard", ONE_LINE),
    }
    rounds = [[best_of(1, *args) for args in cases.values()] for _ in range(20)]
    times = [min(column) for column in zip(*rounds, strict=True)]
    for name, seconds in zip(cases, times, strict=True):
        print(f"{name:34} {seconds * 1000:6.1f} ms  {seconds / times[0]:.1f}x")


def batch():
    lines = [
        json.dumps({"command": command, "shell": "powershell" if entry.cmdlet else "bash"})
        for entry in tables.entries()
        for command in (*entry.flags, *entry.allows)
    ] * 8
    seconds = best_of(3, "-m", "pulse", "guard", "--batch", stdin="\n".join(lines).encode())
    print(f"--batch, over the tables' examples {len(lines) / seconds:,.0f} commands a second")


def growth():
    def cpu_time(count):
        began = time.process_time()
        guard.check("cd web && npm test | tail -5\n" * count)
        return time.process_time() - began

    print(f"ten times the text takes {cpu_time(10_000) / cpu_time(1_000):.1f}x as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start_up()
        batch()
        growth()
