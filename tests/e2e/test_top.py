import shlex
import shutil
import subprocess

import pytest
from harness import PULSE, eventually, python

from pulse.base.workspace import Workspace
from pulse.cli import top_view
from pulse.fleet.overview import Overview, Survey

MARKUP = "[/bold] :smile: [red]x"
SERVER = f"""
import pulse, socket, time
server = socket.create_server(("127.0.0.1", 0))
time.sleep(0.1)
pulse.progress(1, 4)
print(server.getsockname()[1], "\\x1b]0;title\\x07{MARKUP}\\n", flush=True)
time.sleep(60)
"""


@pytest.fixture
def row(pulse):
    pulse.spawn("run", "--name", "web", "--", *python(SERVER))
    survey = Survey(Workspace.find())
    eventually(lambda: [row for row in survey.look().rows if row.last_line])
    return survey.look().rows[0]


def test_off_a_terminal_it_prints_once(pulse, row):
    port = int(row.last_line.split()[0])
    [found] = pulse.json("top")["runs"]
    wanted = {"state": "running", "count": 1, "total": 4, "ports": [port], "strikes": 0}
    assert wanted.items() <= found.items()
    assert min(found[key] for key in ("silence_s", "memory_bytes")) > 0
    assert found["cpu_percent"] is not None
    text = pulse("top").stdout
    assert "##------ 25%" in text
    assert text.endswith(f"{port} {MARKUP}\n")
    assert "\x1b" not in text


def test_what_needs_a_person_comes_first(pulse, row):
    pulse("pause", "web", "--for", "1m", "--reason", "quota")
    pulse.spawn("run", "--name", "later", "--", *python("import time; time.sleep(60)"))
    survey = Survey(Workspace.find(), threshold=0.1)
    eventually(lambda: [each.state for each in survey.look().rows] == ["silent-stall", "paused"])
    assert "next: pulse why later-" in top_view.lines(survey.look())[0]


def test_a_thousand_runs_fit_a_summary(row):
    lines = top_view.lines(Overview([row._replace(last_line="界" * 200)] * 1000, []))
    assert len("\n".join(lines).encode()) < 8000
    assert lines[-1] == f"and {1000 - len(lines) + 3} more, with --json"


def test_an_empty_folder_stays_empty(pulse, project):
    assert "no live runs" in pulse("top").stdout
    assert not list(project.iterdir())


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_on_a_terminal_it_follows_the_runs_until_interrupted(pulse, row):
    def tmux(*words):
        command = ["tmux", "-u", "-f", "/dev/null", "-L", name, *words]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout

    def shows(text):
        return eventually(lambda: text in tmux("capture-pane", "-p"))

    name = f"pulse-{row.run}"
    script = f"trap : INT; {shlex.join(PULSE)} top --every 0.1; echo left $?; sleep 60"
    try:
        tmux("new-session", "-d", "-x", "120", "-y", "10", "sh", "-c", script)
        assert shows(MARKUP)
        pulse("pause", "web", "--for", "1m", "--reason", "quota")
        assert shows("1 paused")
        tmux("send-keys", "C-c")
        assert shows("left 0")
    finally:
        tmux("kill-server")
