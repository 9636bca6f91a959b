"""`pulse run --stuck 1` on hangs that time cannot cure, and on quiet jobs that are healthy.

Each case of diagnosis_cases/ runs under a 5 s total limit, which is the peer: an incurable one
should end well before it, and any other should reach it. The real jobs should simply succeed.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import diagnosis_zoo as zoo
from harness import PULSE

LIMIT_S = 5
ROOT = Path(__file__).parents[2]
SERVE = "python3 -m http.server -b 127.0.0.1 0"
MANY_FUNCTIONS = "seq 2500 | sed 's/.*/int f&(int n){int s=0;while(n--)s+=n*&%7;return s;}/' > a.c"
OWN_SERVER = """
const server = require('http').createServer((_, reply) => setTimeout(() => reply.end(), 2500))
server.listen(0, '127.0.0.1', async () => {
  await fetch(`http://127.0.0.1:${server.address().port}`)
  setTimeout(process.exit, 2500)
})"""
GO_TEST = """package a
import ("net/http"; "net/http/httptest"; "testing"; "time")
func TestA(t *testing.T) {
  server := httptest.NewServer(http.NotFoundHandler()); time.Sleep(2500*time.Millisecond)
  http.Get(server.URL)
}"""
#: By name: the program it needs, and the script.
REAL_JOBS = {
    "gcc": ("gcc", f"{MANY_FUNCTIONS}; gcc -O2 -pipe -c a.c"),
    "make -j": ("make", "printf 'all: a b c\\na b c: ; sleep 1.5\\n' > Makefile; make -s -j2"),
    "go build": ("go", f"CGO_ENABLED=0 go build -a -o out {zoo.SOURCES}/waits.go"),
    "go test": ("go", f"go mod init a; echo '{GO_TEST}' > a_test.go; go test -vet=off"),
    "rustc": ("rustc", f"rustc -O -C lto {zoo.SOURCES}/waits.rs"),
    "cargo": ("cargo", "cargo init -q --name a --vcs none; cargo test -q --offline --release"),
    "javac": ("javac", f"for i in 1 2 3; do javac -d . {zoo.SOURCES}/Waits.java; done"),
    "venv": ("python3", "python3 -m venv v"),
    "pip install": ("pip", f"pip install -q --no-deps --target t {ROOT}"),
    "npm install": (
        "npm",
        """echo '{"scripts": {"postinstall": "sleep 2.5"}}' > package.json
        npm install --offline --silent --no-audit --no-update-notifier""",
    ),
    "git clone and gc": ("git", f"git clone -q --no-local {ROOT} c; git -C c gc -q --aggressive"),
    "compression": ("xz", "seq 500000 | xz -T2 | xz -d | sort | tail -n 1"),
    "compileall": ("python3", f"cp -r {ROOT}/pulse .; python3 -m compileall -qf -j2 pulse"),
    "lock queue": ("flock", "flock l sleep 2.5 & sleep 0.2; flock l true"),
    "node and its own server": ("node", f"node -e {shlex.quote(OWN_SERVER)}"),
    "server for a while": ("timeout", f"timeout 3 {SERVE} || true"),
    "server beside a sleep": ("python3", f"{SERVE} & sleep 3; kill $!"),
}


def run(command, folder, *flags, env=None):
    began = time.monotonic()
    words = [*PULSE, "run", "--json", "--stuck", "1", "--grace", "1", *flags, "--", *command]
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, stdin=subprocess.DEVNULL)
    return json.loads(done.stdout), time.monotonic() - began


def run_case(case, programs):
    flags = ["--timeout", str(LIMIT_S), *(["--pty"] if case.pty else [])]
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zoo.prepared(case, Path(folder), programs) as env:
                return run(case.command, folder, *flags, env=env)
        except zoo.Unavailable:
            return None


def score_cases(programs):
    cases = zoo.load()
    for name in zoo.BUILDS:
        if shutil.which(zoo.BUILDS[name][0]):
            zoo.build(name, programs)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda case: run_case(case, programs), cases))
    ran = [(case, *result) for case, result in zip(cases, results, strict=True) if result]
    for case, *_ in ran:
        case.stuck = case.stuck is True  # A minute of doubt is longer than these runs.
    right = 0
    for case, result, seconds in ran:
        cause = (result["diagnosis"] or {}).get("cause")
        right += cause == case.cause
        if cause != case.cause or result["ending"] != ("stuck" if case.stuck else "timeout"):
            print(f"WRONG {case.id}: {result['ending']} after {seconds:.1f}s, {cause}")
    times = [s for case, result, s in ran if case.stuck and result["ending"] == "stuck"]
    wrongly = sum(result["ending"] == "stuck" for case, result, _ in ran if not case.stuck)
    incurable = sum(case.stuck for case, *_ in ran)
    print(f"causes: {right}/{len(ran)}")
    print(f"incurable: {len(times)}/{incurable} ended, the slowest in {max(times):.1f}s", end="")
    print(f" ({max(times) / LIMIT_S:.2f} x the total limit)")
    print(f"curable: {wrongly}/{len(ran) - incurable} ended as stuck")


def score_real_jobs():
    endings = []
    for name, (program, script) in REAL_JOBS.items():
        if shutil.which(program):
            with tempfile.TemporaryDirectory(prefix="job") as folder:
                result, seconds = run(["sh", "-ec", script], folder, "--timeout", "120")
            endings.append(result["ending"])
            print(f"  {name}: {result['ending']} {result['exit_code']} after {seconds:.1f}s")
    print(f"real jobs: {endings.count('stuck')}/{len(endings)} ended as stuck")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as built:
        score_cases(Path(built))
    score_real_jobs()
