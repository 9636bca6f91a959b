import socket

import pytest
from harness import free_port, python


def test_wait_port_returns_when_all_its_ports_are_open(pulse):
    late = free_port()
    with socket.create_server(("127.0.0.1", 0)) as early:
        waiting = pulse.spawn("wait-port", early.getsockname()[1], f"127.0.0.1:{late}")
        early.settimeout(30)
        early.accept()[0].close()
        assert waiting.poll() is None
        with socket.create_server(("127.0.0.1", late)):
            assert waiting.wait(30) == 0


def test_a_timeout_says_what_was_last_seen(pulse):
    port = free_port()
    done = pulse("wait-port", port, "--timeout", "300ms")
    assert (done.returncode, done.stdout) == (124, "")
    assert f"localhost:{port}: connection refused" in done.stderr


def test_a_server_that_never_answers_does_not_hold_the_command(pulse):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://ann:s3cret@127.0.0.1:{silent.getsockname()[1]}/"
        found = pulse.json("probe", "--url", url, "--timeout", "0.5", "--once")
    assert (found["ready"], found["exit_code"]) == (False, 1)
    assert "no" in found["checks"][0]["seen"]
    assert "s3cret" not in str(found)


def test_the_log_of_a_run_that_has_ended_fails_at_once(pulse):
    pulse("run", "--name", "job", "--", *python("print('built 3 files')"))
    assert pulse("probe", "--log", "job", "--match", r"built \d").returncode == 0
    done = pulse("probe", "--log", "job", "--match", "ready", "--timeout", "0")
    assert done.returncode == 1
    assert "the last is: built 3 files" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["wait-port", "70000"],
        ["probe", "--url", "ann:s3cret@localhost"],
        ["probe", "--url", "http://localhost", "--header", "Bearer s3cret"],
    ],
)
def test_bad_input_is_a_usage_error(pulse, words):
    done = pulse(*words)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "s3cret" not in done.stderr
