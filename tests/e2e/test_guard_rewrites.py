"""Rewrites are run for real, on a terminal at which nobody types."""

import os
import select
import shutil
import subprocess
import time
from contextlib import suppress

import pytest
from harness import free_port, git

from guard import check

pty = pytest.importorskip("pty")

SERVER = "import runpy, signal; signal.alarm(90); runpy.run_module('http.server', {}, '__main__')"


def on_a_terminal(text):
    """The exit code and the output, once nothing holds the terminal any more."""
    master, slave = pty.openpty()
    env = os.environ | {
        "TERM": "xterm",
        "LINES": "24",
        "EDITOR": "cat -",
        "PAGER": "cat - /dev/tty",
    }
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    with subprocess.Popen(
        ["bash", "-c", text], env=env, start_new_session=True, **streams
    ) as shell:
        os.close(slave)
        shown, deadline = b"", time.monotonic() + 45
        try:
            with suppress(OSError):  # Linux says that the other end has closed with an error.
                while select.select([master], [], [], max(0, deadline - time.monotonic()))[0]:
                    if not (chunk := os.read(master, 65536)):
                        break
                    shown += chunk
            assert time.monotonic() < deadline, f"still waiting after {shown[-500:]!r}"
            return shell.wait(10), shown.decode()
        finally:
            shell.kill()
            os.close(master)


def mended(text):
    report = check(text, cwd=".")
    assert report.verdict != "OK" and report.rewrite
    return report.rewrite


@pytest.fixture(autouse=True)
def files(project):
    if not (shutil.which("bash") and shutil.which("git")):
        pytest.skip("needs bash and git")
    (project / "app log").write_text("".join(f"line {n}\n" for n in range(100)))
    (project / "Makefile").write_text("all:\n\t@echo built\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tail -fn2 'app log' | sed s/line/LINE/", "LINE 99"),
        ("sh -c 'tail -F app*' >out && cat out", "line 99"),
        ("less -N 'app log'", "line 99"),
        ("python -i -c 'print(6 * 7)'", "42"),
        ("make 2>&1 | tr a-z A-Z", "BUILT"),
        ("top", "PID"),
        ("while pgrep -f no-such-job-8f2c; do sleep 1; done; echo over", "over"),
    ],
)
def test_rewrite_returns_and_does_the_job(text, expected):
    rewrite = mended(text)
    program = next((name for name in ("make", "top", "pgrep") if name in text), "bash")
    if not shutil.which(program) or (program == "top" and not os.path.isdir("/proc")):
        pytest.skip(f"needs {program}")
    code, shown = on_a_terminal(rewrite)
    assert code == 0 and expected in shown, shown


def test_git_neither_pages_nor_edits():
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "First words")
    code, shown = on_a_terminal(mended("git commit --amend && git show"))
    assert code == 0 and "First words" in shown and "line 99" in shown


def test_a_server_goes_to_the_background_and_serves(pulse, project):
    port = free_port()
    (project / "server.py").write_text(SERVER)
    text = f"python server.py {port} --bind 127.0.0.1 2>requests"
    try:
        code, shown = on_a_terminal(mended(text))
        assert code == 0, shown
        url = f"http://127.0.0.1:{port}/Makefile"
        assert pulse("probe", "--url", url, "--contains", "built").returncode == 0
    finally:
        pulse("stop", "--all")
    with open("requests") as requests:
        assert "GET /Makefile" in requests.read()
