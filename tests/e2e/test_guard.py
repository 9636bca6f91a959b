import json
from subprocess import PIPE

import pytest


def test_block_gives_the_reason_and_the_rewrite(pulse):
    done = pulse("guard", "cd web && npm run dev")
    assert done.returncode == 1
    assert done.stdout == (
        "BLOCK  foreground-server: npm run dev keeps running until it is stopped\n"
        "  instead: cd web && pulse start --name dev --any-port -- npm run dev\n"
    )


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["make"], 0),
        (["--strict", "make"], 1),
        (["git diff", "--no-tty"], 0),
        (["--", "tail", "-f", "a b"], 1),
        (["--shell", "powershell", "Read-Host"], 1),
    ],
)
def test_exit_codes(pulse, args, code):
    assert pulse("guard", *args).returncode == code


def test_nothing_is_run_or_written(pulse, project):
    assert pulse.json("guard", "touch a; echo $(touch b)")["verdict"] == "OK"
    assert list(project.iterdir()) == []


def test_a_script_gets_line_numbers_however_it_was_saved(pulse, project):
    (project / "go.ps1").write_bytes("# é\r\nGet-Date\r\nRead-Host\r\n".encode("utf-16"))
    assert pulse("guard", "--file", "go.ps1").stdout.startswith("go.ps1:3: BLOCK  prompt: ")


def test_many_findings_stay_within_the_summary_budget(pulse):
    shown = pulse("guard", "-", input="make\n" * 500 + "vim \x1b[2J\n").stdout
    assert len(shown.encode()) <= 8000 and shown.count("\n") <= 200
    assert shown.startswith("line 501: BLOCK") and "more; --json" in shown and "\x1b" not in shown


def test_batch_answers_each_line_as_it_comes_and_survives_a_bad_one(pulse):
    batch = pulse.spawn("guard", "--batch", stdin=PIPE)
    answers = []
    for line in ('{"command": "vim"}', "vim", '{"command": "ping a", "shell": "powershell"}'):
        print(line, file=batch.stdin, flush=True)
        answers.append(json.loads(batch.stdout.readline()))
    batch.stdin.close()
    assert [answer["verdict"] for answer in answers] == ["BLOCK", None, "OK"]
    assert answers[1]["error"].startswith("line 2")
    assert batch.wait() == 2


def test_explain(pulse):
    about = pulse.json("guard", "--explain", "follow-mode")
    assert about["verdict"] == "BLOCK" and about["flags"] and about["allows"]


def test_settings(pulse, project):
    settings = '[guard]\nsilence = ["blind-sleep"]\nlong-running = ["make up"]\n'
    (project / "pulse.toml").write_text(settings)
    findings = pulse.json("guard", "sleep 30; make up")["findings"]
    assert [finding["rule"] for finding in findings] == ["long-running"]


@pytest.mark.parametrize(
    ("args", "settings", "message"),
    [
        ([], "", "give one of"),
        (["--explain", "pagers"], "", "did you mean pager?"),
        (["--file", "gone.sh"], "", "gone.sh"),
        (["--file", "big.sh"], "", "over the limit"),
        (["npm run", "dev"], "", "quote all of it"),
        (["ls"], 'silence = ["edtor"]', "did you mean editor?"),
        (["ls"], "long_running = 3", "should be a list"),
    ],
)
def test_bad_input_is_one_line(pulse, project, args, settings, message):
    (project / "pulse.toml").write_text(f"[guard]\n{settings}")
    (project / "big.sh").write_text("#" * (2**20 + 1))
    done = pulse("guard", *args)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
