"""Time and memory of a digest, as ratios to grep on the same log.

Run as `python tests/benchmarks/budget_digest.py [MEGABYTES]`. POSIX only.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time

NEEDLE = b"src/route.c:9:36: error: no member named 'km'\n"
NAMES = ["".join(letters) for letters in itertools.permutations("ghijklmn")]
SHAPES = {
    "quiet build": lambda n, name: f"[{n}/9999999] Building CXX object src/{name}.cpp.o\n",
    "one error repeated": lambda n, name: f"error: retry {n} failed\n",
    "a clue on every line": lambda n, name: f"tests/test_{name}.py::test_error_{name} PASSED\n",
}
DIGEST = [sys.executable, "-m", "pulse", "budget", "digest"]


def write_log(path, shape, size):
    lines = map(shape, itertools.count(), itertools.cycle(NAMES))
    with open(path, "wb") as log:
        for goal, after in ((size // 2, NEEDLE), (size, b"")):
            while log.tell() < goal:
                log.write("".join(itertools.islice(lines, 1000)).encode())
            log.write(after)


def cost(command):
    """CPU seconds, peak megabytes and output."""
    # Through a pipe, because grep stops at the first match when it writes to /dev/null.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, output


def bounded(path):
    """Wall seconds of a digest that is allowed 1.5 s, as after a failed run."""
    code = f"import budget; budget.digest({path!r}, within=1.5)"
    start = time.monotonic()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.monotonic() - start


def main(megabytes=100):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "build.log")
        for name, shape in SHAPES.items():
            write_log(path, shape, megabytes << 20)
            grep = min(cost(["grep", "-ciE", "error|fail", path])[0] for _ in range(3))
            seconds, memory, output = min(cost([*DIGEST, path]) for _ in range(2))
            found = "found" if NEEDLE in output else "MISSED"
            print(
                f"{name}: {seconds / grep:.1f} x grep, {memory:.0f} MB, error {found}; "
                f"{bounded(path):.2f} s when allowed 1.5 s"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
