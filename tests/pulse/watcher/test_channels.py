import json
from pathlib import Path

import pytest
from harness import alive, eventually

from pulse.base.secrets import masked
from pulse.watcher.channels import Channel, Message, deliver


@pytest.mark.parametrize(
    "template",
    [
        "postgres://app:{}@db/main",
        "https://{}@example.invalid/repo",
        "GET /v1?x=1&access_token={}&y=2",
        "Authorization: Bearer {}",
        "deploy --password {} now",
        "deploy --api-key='{} two'",
        "AWS_SECRET_ACCESS_KEY={} make",
        '{{"password": "{}"}}',
        "curl -u me:{} host",
        "mysql -u root -p{}",
        "ghp_{}0123456789",
    ],
)
def test_secrets_are_masked(template):
    hidden = masked({"lines": [template.format("hunter2hunter2")]})["lines"][0]
    assert "hunter2" not in hidden
    assert "***" in hidden


def test_a_secret_from_the_environment_is_masked_wherever_it_appears(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    assert masked("refused hunter2hunter2") == "refused ***"


@pytest.mark.parametrize("text", ["12 passed: ok", "tests/test_token.py::test_a", "mkdir -p out"])
def test_ordinary_text_is_left_alone(text):
    assert masked(text) == text


def test_a_command_that_hangs_is_ended_and_holds_up_no_other():
    message = Message("$(touch spliced)", "body", {"n": 1})
    hangs, works = "sleep 30 & echo $! >pid; wait", "cat >got"
    letters = [(Channel("on_alert", command), message) for command in (hangs, works, "exit 7")]
    hung, worked, failed = deliver(letters, within=1.5)
    assert (bool(hung), worked, failed) == (True, None, "exit 7")
    assert json.loads(Path("got").read_text()) == {"n": 1, "text": "$(touch spliced)\nbody"}
    assert not Path("spliced").exists()
    eventually(lambda: not alive(int(Path("pid").read_text())))
