import pytest

from pulse.diagnose.context import unknown
from pulse.executor import outcome
from pulse.runs.result import Result
from pulse.runs.spec import Spec


@pytest.mark.parametrize(
    ("file", "more_time"), [("src/a.js", False), ("node_modules/tar/index.js", True)]
)
def test_silent_computing_gets_more_time_unless_it_is_in_the_users_code(file, more_time):
    found = unknown("") | {"cause": "busy", "working": True, "pid": 7}
    found["places"] = [{"file": file, "pid": 7}]
    result = Result(ending="idle")
    outcome.diagnosed(result, Spec(["npm"], ".", idle=5.0), found, 5)
    assert ("--idle 15" in result.next) == more_time
