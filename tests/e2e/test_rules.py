import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import eventually, python

from pulse.fleet.rules.places import Places

FAIL = ("run", "--", *python("raise SystemExit('password=hunter2222')"))


@pytest.fixture
def inbox():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.taken.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.taken = 200, []
        server.url = f"http://127.0.0.1:{server.server_port}/hook/s3cr3t-path"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def test_add_update_merge_and_remove(pulse, project):
    added = pulse("rules", "add", "am", "--weekdays", "9:00", "--timezone", "Europe/Paris")
    assert "every weekday at 09:00 Europe/Paris" in added.stdout
    assert "no manifest" in added.stderr
    assert '"9:00" -> "08:30"' in pulse("rules", "update", "am", "--weekdays", "08:30").stdout
    twin = pulse.json("rules", "list")["rules"][0] | {"id": "pm", "action": {"prompt": "Plan"}}
    [proposal] = pulse.json("rules", "add", "-", input=json.dumps(twin))["overlaps"]
    assert pulse.json(*proposal["next"].split()[1:])["rule"] == twin | {"id": "am"}
    unasked = pulse("rules", "remove", "am")
    assert (unasked.returncode, "--yes" in unasked.stderr) == (2, True)
    assert pulse("rules", "remove", "am", "--yes").returncode == 0
    assert json.loads(Path(Places.find().rules).read_text()) == {"schema_version": 1, "rules": []}
    assert not list(project.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_remove_asks_on_a_terminal(pulse):
    pulse("rules", "add", "ci", "--on", "failed")
    for answer, code in ((b"\n", 1), (b"y\n", 0)):
        ours, theirs = os.openpty()
        with open(ours, "wb", 0) as keyboard, open(theirs) as terminal:
            keyboard.write(answer)
            done = pulse("rules", "remove", "ci", stdin=terminal)
        assert (done.returncode, "when a run fails" in done.stderr) == (code, True)


def test_a_failed_delivery_is_tried_again_and_only_by_that_channel(pulse, inbox, tmp_path):
    pulse("rules", "project", "add", ".")
    added = pulse("rules", "add", "ci", "--on", "failed", "--prompt", "Fix", "--webhook", inbox.url)
    run = pulse.json(*FAIL)["run"]
    hook = ("--on-alert", f'echo got>>"{tmp_path / "got"}"')
    inbox.status = 503
    refused = pulse("rules", "tick", *hook)
    assert (refused.returncode, "HTTP 503" in refused.stderr) == (1, True)
    inbox.status = 200
    assert [pulse("rules", "tick", *hook).returncode for _ in range(2)] == [0, 0]
    [message] = inbox.taken
    assert (message["prompt"], message["events"][0]["run"]) == ("Fix", run)
    assert (tmp_path / "got").read_text().split() == ["got"]
    assert "hunter2222" not in json.dumps(message)
    assert "s3cr3t" not in added.stdout + refused.stderr + pulse("rules", "list", "--json").stdout


def test_ticks_at_the_same_time_fire_once_and_change_nothing(pulse, project, inbox, tmp_path):
    place = ("--rules", tmp_path / "rules.json")
    pulse("rules", "project", "add", ".", *place)
    triggers = {
        "daily": {"type": "schedule", "kind": "daily", "time": "00:00"},
        "out": {"type": "event", "kind": "struck_out"},
        "done": {"type": "event", "kind": "finished"},
    }
    common = {"scope": {"projects": "active"}, "action": {}, "enabled": True}
    rules = [common | {"id": name, "trigger": each} for name, each in triggers.items()]
    place[1].write_text(json.dumps({"schema_version": 1, "rules": rules}))
    for _ in range(3):
        pulse(*FAIL)
    before = snapshot(project)
    ticks = [pulse.spawn("rules", "tick", *place, "--webhook", inbox.url) for _ in range(3)]
    assert [each.wait(60) for each in ticks] == [0, 0, 0]
    daily, out, done = inbox.taken
    assert daily["projects"][0]["failed_count"] == done["count"] == out["events"][0]["strikes"] == 3
    assert snapshot(project) == before


def test_a_job_that_only_repeats_itself_is_told_of_once(pulse, project):
    pulse("rules", "project", "add", ".")
    pulse("rules", "add", "stall", "--no-progress", "500ms")
    code = "import time\nfor _ in range(1200): print('waiting', flush=True); time.sleep(0.05)"
    pulse.spawn("run", "--", *python(code))
    log = eventually(lambda: next(project.glob("work/logs/*.log"), None))
    eventually(log.read_text)
    [message] = eventually(lambda: pulse.json("rules", "tick")["fired"])
    assert message["events"][0]["stalled"]
    assert pulse("rules", "tick").stdout == ""
    assert not [*project.rglob("check.json"), *project.rglob("queue")]
