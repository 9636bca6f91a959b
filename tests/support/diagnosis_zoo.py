"""Real commands that do not finish, from diagnosis_cases/, for tests and benchmarks to run."""

import os
import select
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE

from pulse.platform.processes import descendants

SOURCES = Path(__file__).with_name("diagnosis_cases")
BUILDS = {
    "waits-c": ["gcc", "-pthread", "-o", "waits-c", SOURCES / "waits.c"],
    "waits-go": ["go", "build", "-o", "waits-go", SOURCES / "waits.go"],
    "waits-rust": ["rustc", "-o", "waits-rust", SOURCES / "waits.rs"],
    "waits-java": ["javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", SOURCES / "Waits.java"],
}
# Taken before any test gets a HOME of its own: rustup finds its toolchain through the real one.
BUILD_ENVIRONMENT = os.environ | {"CGO_ENABLED": "0"}
# An orphan in the same process group, and so outside the tree, ends it all if the test cannot.
EXPIRING = '( (sleep 80; kill -KILL 0) </dev/null >/dev/null 2>&1 & ); exec "$@"'


class Unavailable(Exception):
    """This machine cannot run the case."""


@dataclass
class Case:
    id: str
    cause: str
    sh: str = ""
    python: str = ""
    node: str = ""
    fixture: str = ""
    needs: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    pty: bool = False
    culprit: str = ""
    says: str = ""
    stuck: bool | str = False

    @property
    def command(self):
        if self.sh:
            return ["sh", "case.sh"]
        return ["python3", "case.py"] if self.python else ["node", "case.js"]


def load():
    data = tomllib.loads((SOURCES / "cases.toml").read_text(encoding="utf-8"))
    return [
        Case(name, **raw | {"files": data["files"] | raw.get("files", {})})
        for name, raw in data["case"].items()
    ]


def build(name, programs):
    if (programs / name).exists():
        return
    if not shutil.which(BUILDS[name][0]):
        raise Unavailable(f"needs {BUILDS[name][0]}")
    built = subprocess.run(BUILDS[name], cwd=programs, env=BUILD_ENVIRONMENT, capture_output=True)
    if built.returncode:
        raise Unavailable(f"cannot build {name}: {built.stderr[-300:]!r}")
    if name == "waits-java":
        (programs / name).write_text('#!/bin/sh\nexec java -cp "${0%/*}" Waits "$@"\n')
        (programs / name).chmod(0o755)


@contextmanager
def prepared(case, folder, programs):
    """Write the case into `folder` and start its fixture. Yields the environment to run it in."""
    for program in [*case.needs, case.command[0]]:
        if not shutil.which(program):
            raise Unavailable(f"needs {program}")
    for name in BUILDS:
        if name in case.sh:
            build(name, programs)
    for name, text in {case.command[1]: case.sh or case.python or case.node, **case.files}.items():
        (folder / name).write_text(text, encoding="utf-8")
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(folder), "TERM": "xterm", "GIT_CONFIG_NOSYSTEM": "1"}
    with ExitStack() as stack:
        if case.fixture:
            outside = started(["sh", "-c", case.fixture], cwd=folder, env=env, stdout=PIPE)
            pipe = stack.enter_context(outside).stdout
            assert select.select([pipe], [], [], 30)[0], "the fixture never became ready"
            env["FIXTURE"] = pipe.readline().decode().strip()
        yield env


@contextmanager
def started(command, pty=False, **options):
    """Run a command in a session of its own, and end that session afterwards."""
    streams = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": DEVNULL}
    words = ["sh", "-c", EXPIRING, "sh", *command]
    with ExitStack() as stack:
        if pty:
            for end in (ends := os.openpty()):
                stack.callback(os.close, end)
            # A session's leader takes the first terminal it opens as its own.
            words = ["sh", "-c", f'exec "$@" <>{os.ttyname(ends[1])} >&0 2>&0', "sh", *words]
        process = subprocess.Popen(words, start_new_session=True, **streams | options)
        stack.enter_context(process)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def members_of(process):
    def members():
        return [process.pid, *(p.pid for p in descendants(process.pid))]

    return members


def may_copy_descriptors():
    """Whether pidfd_getfd works. Containers usually refuse it."""
    import ctypes

    try:
        myself = os.pidfd_open(os.getpid())
    except (OSError, AttributeError):  # conda-forge's Python is built without it.
        return False
    copy = ctypes.CDLL(None).syscall(438, myself, myself, 0)
    for fd in {myself, copy} - {-1}:
        os.close(fd)
    return copy >= 0
