"""What tests share: the real command, and waiting for evidence."""

import json
import socket
import subprocess
import sys
import time
from subprocess import DEVNULL, PIPE

import psutil

PULSE = [sys.executable, "-m", "pulse"]


class Pulse:
    def __init__(self):
        self.started = []

    def __call__(self, *args, **options):
        """Run to the end, and return the CompletedProcess with its output as text."""
        defaults = {"stdout": PIPE, "stderr": PIPE, "encoding": "utf-8", "timeout": 60}
        if "input" not in options:
            defaults["stdin"] = DEVNULL
        return subprocess.run([*PULSE, *map(str, args)], **defaults | options)

    def json(self, *args, **options):
        """Run with --json, and return the object printed."""
        at = args.index("--") if "--" in args else len(args)
        return json.loads(self(*args[:at], "--json", *args[at:], **options).stdout)

    def spawn(self, *args, **options):
        """Start in the background, and return the Popen."""
        defaults = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "encoding": "utf-8"}
        self.started.append(subprocess.Popen([*PULSE, *map(str, args)], **defaults | options))
        return self.started[-1]

    def close(self):
        for process in self.started:
            with process:
                process.kill()


def python(code):
    """The command that runs this snippet."""
    return [sys.executable, "-c", code]


def eventually(evidence, within=20):
    """Poll until `evidence()` is true, and return it."""
    deadline = time.monotonic() + within
    while not (found := evidence()):
        assert time.monotonic() < deadline, f"no evidence within {within}s"
        time.sleep(0.02)
    return found


def alive(pid):
    assert pid, "psutil would take this for our own process"
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def git(*args):
    return subprocess.run(["git", *args], check=True, capture_output=True, text=True).stdout
