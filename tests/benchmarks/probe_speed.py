"""Probes beside npm's wait-on, and services tried on real servers.

    python tests/benchmarks/probe_speed.py [FOLDER]

wait-on and Vite are installed into a temporary folder, unless FOLDER has them in node_modules.
"""

import json
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from timing import PULSE

QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
ROUNDS = 9
HEAD = b"HTTP/1.1 200 OK\r\n\r\n"
#: What each bad server sends first, then sends for ever, and the pause between those.
BAD_SERVERS = {
    "never answers": (b"", b"", 1),
    "drips its head": (b"HTTP/1.1 200 OK\r\nX: ", b"x", 1),
    "drips its body": (HEAD, b"x", 1),
    "streams for ever": (HEAD, b"x" * 65536, 0),
    "redirects in a loop": (b"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n", b"", 0),
}


def listening(port=0):
    return socket.create_server(("127.0.0.1", port))


def free_port():
    with listening() as server:
        return server.getsockname()[1]


def timed(command, code=0):
    began = time.perf_counter()
    # No timeout here: with one, subprocess polls, and the time would be its own.
    assert subprocess.run(command, **QUIET).returncode == code, command
    return time.perf_counter() - began


def against_an_open_port(waiter, _round):
    with listening() as server:
        return timed(waiter(server.getsockname()[1]))


def from_opening_to_exit(waiter, round_number):
    port = free_port()
    with subprocess.Popen(waiter(port), **QUIET) as waiting:
        # Past its start-up, and at a different point of its polling each time.
        time.sleep(2 + round_number * 0.031)
        with listening(port):
            opened = time.perf_counter()
            assert waiting.wait() == 0
            return time.perf_counter() - opened


def compare(title, measure, waiters):
    rounds = [[measure(waiter, n) * 1000 for waiter in waiters] for n in range(ROUNDS)]
    ours, theirs = zip(*rounds, strict=True)
    median, peer = statistics.median(ours), statistics.median(theirs)
    print(
        f"{title}: pulse {median:.0f} ms (worst {max(ours):.0f}), "
        f"wait-on {peer:.0f} ms (worst {max(theirs):.0f}), ratio {median / peer:.2f}"
    )


def misbehave(server, first, then, pause):
    def answer(client):
        with suppress(OSError), client:
            client.recv(4096)
            client.sendall(first)
            while then or pause:
                client.sendall(then)
                time.sleep(pause)

    with suppress(OSError):
        while True:
            threading.Thread(target=answer, args=(server.accept()[0],), daemon=True).start()


def overruns():
    for name, script in BAD_SERVERS.items():
        with listening() as server:
            threading.Thread(target=misbehave, args=(server, *script), daemon=True).start()
            url = f"http://127.0.0.1:{server.getsockname()[1]}/"
            probe = [PULSE, "probe", "--url", url, "--contains", "ready", "--timeout", "2"]
            worst = max(timed(probe, 124) for _ in range(3)) - 2
        print(f"overrun of --timeout 2, with start-up, if it {name}: {worst * 1000:.0f} ms")


def real_servers(programs, folder):
    port = free_port()
    (folder / "index.html").write_text("<h1>hello</h1>")
    page = [PULSE, "probe", "--once", "--url", f"http://localhost:{port}/", "--contains", "hello"]
    trials = {
        "http.server": (f"{shlex.quote(sys.executable)} -m http.server -b 127.0.0.1 {port}", page),
        "Vite": (f"{shlex.quote(str(programs / 'vite'))} --port {port}", page),
    }
    if shutil.which("redis-server"):
        ping = ["redis-cli", "-p", str(port), "ping"]
        trials["Redis"] = (f"redis-server --bind 127.0.0.1 --port {port}", ping)
    for name, (line, test) in trials.items():
        command = [PULSE, "with", "--json", "--start", line, "--port", str(port), "--", *test]
        found = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
        assert found["exit_code"] == 0, found
        timed([PULSE, "wait-port", "--free", "--once", str(port)])
        with listening(port):
            stale = subprocess.run(command, cwd=folder, **QUIET).returncode
        ready = found["services"][0]["waited_s"] * 1000
        print(f"{name}: ready after {ready:.0f} ms, tested, port freed; port taken: exit {stale}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) == 1:
            install = ["npm", "install", "--silent", "--prefix", scratch, "wait-on", "vite"]
            subprocess.run(install, check=True)
        programs = Path([scratch, *sys.argv[1:]][-1], "node_modules", ".bin").absolute()
        waiters = (
            lambda port: [PULSE, "wait-port", f"127.0.0.1:{port}"],
            lambda port: [programs / "wait-on", "--timeout", "30000", f"tcp:127.0.0.1:{port}"],
        )
        compare("against an open port", against_an_open_port, waiters)
        compare("from a port's opening to exit", from_opening_to_exit, waiters)
        overruns()
        real_servers(programs, Path(scratch))


if __name__ == "__main__":
    main()
