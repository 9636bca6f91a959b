"""`pulse.run`."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import alive, eventually, python

import pulse as api


def test_the_result_is_what_json_prints(pulse):
    result = api.run(["sh", "-c", "echo $WORD; exit 3"], timeout="1m", env={"WORD": "hello"})
    assert (result.ending, result.exit_code, result.tail) == ("exited", 3, ["hello"])
    assert json.loads(json.dumps(result)) == pulse.json("show")


def test_threads_handlers_and_other_children_are_left_alone():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGCHLD)]
    with subprocess.Popen(["sh", "-c", "exit 9"]) as bystander, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: api.run(["sh", "-c", f"exit {n}"]), range(4)))
        assert bystander.wait() == 9
    assert [result.exit_code for result in results] == [0, 1, 2, 3]
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGCHLD)]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_tree_ends_with_its_caller(number):
    code = "import pulse; pulse.run(['sh', '-c', 'echo $$ >pid; exec sleep 30'])"
    with subprocess.Popen(
        python(code), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as caller:
        pid = int(eventually(lambda: Path("pid").exists() and Path("pid").read_text()))
        caller.send_signal(number)
    eventually(lambda: not alive(pid))


@pytest.mark.parametrize(
    ("command", "options"), [("make all", {}), ([], {}), (["true"], {"timeout": -1})]
)
def test_bad_arguments_are_refused(command, options):
    with pytest.raises(api.UsageError):
        api.run(command, **options)
