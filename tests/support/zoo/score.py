#!/usr/bin/env python3
"""Score a process wrapper against the scenarios in cases.toml.

Each case runs in a pool worker that is a child subreaper, so whatever a wrapper
leaves behind becomes the worker's child, however it detached. Only those
children are ever killed, by pid. Needs Linux and Python 3.11 or later.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

DEFAULT_WRAPPERS = {
    "containment": "pulse run --timeout {timeout} --grace {grace} --",
    "diagnosis": "pulse run --json --idle 2 --timeout 8 {pty} --",
}
# Seconds allowed past every deadline. Tests allow more, since they share the machine.
SLACK = float(os.environ.get("ZOO_SLACK", "1.5"))
SETTLE = 0.3  # seconds for killed processes to vanish, and between sent signals
STARTUP = 3.5 + SLACK  # seconds for a scenario or fixture to say it is ready
DIAGNOSIS_LIMIT = 10.0
TICK = 0.02
CHUNK = 1 << 20
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


@dataclass(frozen=True)
class Case:
    """One scenario. The keys are explained at the top of cases.toml."""

    id: str
    story: str
    sh: str = ""
    python: str = ""
    argv: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    setup: str = ""
    fixture: str = ""
    timeout: float = 2
    grace: float = 1
    within: float = 0
    send: list[str] = field(default_factory=list)
    consumer: str = "reads"
    exit: list[int] = field(default_factory=lambda: [124])
    output: list[str] = field(default_factory=list)
    max_rss_mb: int = 0
    pty: bool = False
    cause: str = ""
    culprit: str = ""


@dataclass
class Outcome:
    """What the caller of the wrapper saw. `code` is None if it never exited."""

    code: int | None = None
    seconds: float = 0
    rss_mb: int = 0
    pipes_open: bool = False
    survivors: list[str] = field(default_factory=list)


def load(path: Path, table: str) -> list[Case]:
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    common = data.get("files", {})
    return [Case(**raw | {"files": common | raw.get("files", {})}) for raw in data.get(table, [])]


def children() -> dict[int, str]:
    """Map this process's children to their names."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            head, _, tail = Path("/proc", pid, "stat").read_bytes().rpartition(b")")
            if int(tail.split()[1]) == os.getpid():
                found[int(pid)] = ascii(head.partition(b"(")[2].decode("latin-1"))[1:-1]
        except (OSError, IndexError):
            continue
    return found


def reap(outcome: Outcome | None = None, wrapper_pid: int = 0) -> bool:
    """Collect dead children, noting the wrapper's end. True if any still lives."""
    while True:
        try:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if pid == 0:
            return True
        if outcome and pid == wrapper_pid:
            code = os.waitstatus_to_exitcode(status)
            outcome.code = code if code >= 0 else 128 - code
            outcome.rss_mb = usage.ru_maxrss // 1024


def sweep() -> None:
    """Kill every descendant. An unreaped child's pid cannot have been reused."""
    while reap():
        for pid in children():
            os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)


def start_worker() -> None:
    def abort(signum: int, _frame: object) -> None:
        sweep()
        os._exit(128 + signum)

    # A handler also stops an inherited SIG_IGN (nohup, `&`) from reaching wrappers.
    for signum in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(signum, abort)
    libc = ctypes.CDLL(None, use_errno=True)
    for option, value in ((PR_SET_CHILD_SUBREAPER, 1), (PR_SET_PDEATHSIG, int(signal.SIGTERM))):
        if libc.prctl(option, value, 0, 0, 0) != 0:
            raise OSError(ctypes.get_errno(), "prctl failed")


@contextmanager
def spawn(argv: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a process in its own session; on leaving, kill all descendants."""
    with subprocess.Popen(argv, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            sweep()


def expand(template: list[str], timeout: float, grace: float, pty: bool = False) -> list[str]:
    values = {"timeout": f"{timeout:g}", "grace": f"{grace:g}", "pty": "--pty" if pty else ""}
    return [word for word in (part.format(**values) for part in template) if word]


def prepare(case: Case, template: list[str], cwd: Path) -> tuple[list[str], dict[str, str]]:
    """Write the case's files and return its command and a clean environment.

    Snippets run from files, so a wrapper that echoes its command line does not
    thereby print the markers.
    """
    nested = f'#!/bin/sh\nexec {shlex.join(expand(template, 20, 5))} "$@"\n'
    files = {"bin/wrapper": nested, "case.sh": case.sh, "case.py": case.python} | case.files
    for name, text in files.items():
        if text:
            (cwd / name).parent.mkdir(parents=True, exist_ok=True)
            (cwd / name).write_text(text, encoding="utf-8")
            (cwd / name).chmod(0o755 if text.startswith("#!") else 0o644)
    path = [str(cwd / "bin"), str(Path(sys.executable).parent), *os.get_exec_path()]
    env = {"PATH": os.pathsep.join(path), "HOME": str(cwd), "TMPDIR": str(cwd)}
    env |= {"LANG": "C.UTF-8", "TERM": "xterm", "GIT_CONFIG_NOSYSTEM": "1"}
    if "PYTHONPATH" in os.environ:
        env["PYTHONPATH"] = os.environ["PYTHONPATH"]
    return case.argv or (["sh", "case.sh"] if case.sh else ["python3", "case.py"]), env


def drive(case: Case, argv: list[str], cwd: Path, env: dict[str, str], spool: Path) -> Outcome:
    """Call the wrapper as an agent harness does: stdin held open, pipes read to EOF."""
    outcome, unsent = Outcome(), list(case.send)
    limit = DIAGNOSIS_LIMIT if case.cause else case.within or case.timeout + case.grace
    start = quiet_since = time.monotonic()
    deadline = start + (STARTUP if unsent else limit + SLACK)
    with (
        (spool / "stdout").open("wb") as out,
        (spool / "stderr").open("wb") as err,
        spawn(argv, cwd=cwd, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE) as wrapper,
    ):
        assert wrapper.stdout and wrapper.stderr
        sinks = {wrapper.stdout.fileno(): out, wrapper.stderr.fileno(): err}
        if case.consumer == "closes":
            del sinks[wrapper.stdout.fileno()]
            wrapper.stdout.close()
        while (now := time.monotonic()) < deadline and (outcome.code is None or sinks):
            if unsent and not (cwd / "ready").exists():
                quiet_since = now
            elif unsent and outcome.code is None and now > quiet_since + SETTLE:
                group, _, name = unsent.pop(0).rpartition(":")
                os.kill(-wrapper.pid if group else wrapper.pid, signal.Signals[f"SIG{name}"])
                quiet_since, deadline = now, now + case.grace + SLACK
            stalled = case.consumer == "stalls" and outcome.code is None
            for fd in select.select([] if stalled else list(sinks), [], [], TICK)[0]:
                if not sinks[fd].write(os.read(fd, CHUNK)):
                    del sinks[fd]
            reap(outcome, wrapper.pid)
        outcome.seconds, outcome.pipes_open = time.monotonic() - start, bool(sinks)
        # A SIGKILLed wrapper cannot wait for its cleanup, so that gets until the deadline.
        killed = any(name.endswith("KILL") for name in case.send)
        settled = max(time.monotonic() + SETTLE, deadline if killed else 0)
        while not case.cause and reap():
            if time.monotonic() > settled:
                outcome.survivors = sorted(set(children().values())) or ["?"]
                break
            time.sleep(TICK)
    return outcome


def contains(path: Path, marker: bytes) -> bool:
    window = b""
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            window = window[-len(marker) :] + chunk
            if marker in window:
                return True
    return False


def judge_containment(case: Case, outcome: Outcome, outputs: list[Path]) -> Iterator[str]:
    if outcome.code is None:
        yield f"wrapper still running after {outcome.seconds:.1f}s"
        return
    if outcome.pipes_open:
        yield f"pipes still open after {outcome.seconds:.1f}s"
    if outcome.survivors:
        yield f"left alive: {', '.join(outcome.survivors)}"
    if outcome.code not in case.exit:
        yield f"exit {outcome.code}, expected {' or '.join(map(str, case.exit))}"
    elif outcome.code == 124 and outcome.seconds < case.timeout:
        yield f"timed out early, after {outcome.seconds:.1f}s"
    if case.max_rss_mb and outcome.rss_mb > case.max_rss_mb:
        yield f"used {outcome.rss_mb} MB of memory, limit {case.max_rss_mb}"
    for marker in case.output:
        if not any(contains(path, marker.encode()) for path in outputs):
            yield f"lost output {marker!r}"


def judge_diagnosis(case: Case, outcome: Outcome, stdout: bytes) -> Iterator[str]:
    if outcome.code is None or outcome.pipes_open:
        yield f"no control back after {outcome.seconds:.1f}s"
        return
    try:
        diagnosis = json.loads(stdout)["diagnosis"]
        cause, command = diagnosis["cause"], diagnosis.get("command")
    except (ValueError, LookupError, TypeError):
        yield f"exit {outcome.code}, no JSON object with diagnosis.cause: {stdout[:80]!r}"
        return
    if cause != case.cause:
        yield f"cause {cause!r}, expected {case.cause!r}"
    if case.culprit not in str(command):
        yield f"blamed {command!r}, expected {case.culprit!r}"


def run_case(template: list[str], case: Case) -> list[str]:
    """Run one case in a fresh directory and return the reasons it failed."""
    with tempfile.TemporaryDirectory(prefix="zoo-") as temp, ExitStack() as stack:
        spool, cwd = Path(temp), Path(temp, "cwd")
        command, env = prepare(case, template, cwd)
        outside: dict[str, Any] = {"cwd": cwd, "env": env, "stdin": DEVNULL, "stdout": PIPE}
        if case.setup:
            with spawn(["sh", "-ec", case.setup], **outside) as setup:
                setup.communicate()
            if setup.returncode:
                return [f"broken case: setup exited {setup.returncode}"]
        if case.fixture:
            pipe = stack.enter_context(spawn(["sh", "-ec", case.fixture], **outside)).stdout
            assert pipe
            if not (select.select([pipe], [], [], STARTUP)[0] and (line := pipe.readline())):
                return ["broken case: fixture never became ready"]
            env["FIXTURE"] = line.decode().strip()
        # A command that is to end by itself is judged by `within`; its limit is only a backstop.
        timeout = case.timeout + SLACK if 124 not in case.exit else case.timeout
        argv = expand(template, timeout, case.grace, case.pty) + command
        outcome = drive(case, argv, cwd, env, spool)
        if case.cause:
            return list(judge_diagnosis(case, outcome, (spool / "stdout").read_bytes()))
        logs = [path for path in (cwd / "work/logs").rglob("*") if path.is_file()]
        return list(judge_containment(case, outcome, [spool / "stdout", spool / "stderr", *logs]))


def main() -> int:
    parser = argparse.ArgumentParser(description="Score a process wrapper.")
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("cases.toml"))
    parser.add_argument("--table", choices=list(DEFAULT_WRAPPERS), default="containment")
    parser.add_argument("--wrapper", metavar="TEMPLATE", help="may use {timeout} {grace} {pty}")
    parser.add_argument("--only", metavar="ID", action="append", help="may be repeated")
    parser.add_argument("--jobs", metavar="N", type=int, default=8)
    args = parser.parse_args()
    try:
        template = shlex.split(args.wrapper or DEFAULT_WRAPPERS[args.table])
        program = shutil.which(expand(template, 1, 1)[0])
        cases = load(args.cases, args.table)
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"bad --wrapper or --cases: {type(error).__name__}: {error}")
    if not program:
        parser.error(f"wrapper not found: {template[0]}")
    if unknown := set(args.only or []) - {case.id for case in cases}:
        parser.error(f"no such {args.table} case: {', '.join(sorted(unknown))}")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    template[0] = os.path.abspath(program)

    chosen = [case for case in cases if not args.only or case.id in args.only]
    runnable, passed = [], 0
    for case in chosen:
        if missing := [name for name in case.needs if not shutil.which(name)]:
            print(f"SKIP {case.id}: needs {', '.join(missing)}")
        else:
            runnable.append(case)
    with ProcessPoolExecutor(args.jobs, initializer=start_worker) as pool:
        results = pool.map(partial(run_case, template), runnable)
        for case, reasons in zip(runnable, results, strict=True):
            passed += not reasons
            if reasons:
                print(f"FAIL {case.id}: {'; '.join(reasons)}", flush=True)
    skipped = len(chosen) - len(runnable)
    print(f"{args.table} {passed}/{len(runnable)}" + (f" ({skipped} skipped)" if skipped else ""))
    return 0 if runnable and passed == len(runnable) else 1


if __name__ == "__main__":
    sys.exit(main())
