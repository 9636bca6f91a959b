import pytest

from guard import tables
from pulse.cli.run import RunCommand
from pulse.runs.options import RUN_OPTIONS, age_and_size
from pulse.runs.spec import Spec


def test_guard_knows_every_flag_that_takes_a_value():
    """If this fails, add the flag to `values:` under [pulse] in guard/tables/wrappers.rules."""
    taking_a_value = {row.name for row in RunCommand.params().values() if row.kind == "option"}
    assert taking_a_value - tables.get("pulse").values == set()


def test_a_suggested_command_is_read_back_as_the_same_run():
    chosen = {"idle": 1.5, "max_memory": 3 << 20, "tail": 0, "max_log": 0, "pty": True}
    spec = Spec(["make"], "/", step="a b", needs=("x", "y"), attempts=2, **chosen)
    parsed = RunCommand.parse([*spec.flags(), "--", "make"])
    typed = {key: getattr(parsed, key) for key in RUN_OPTIONS}
    assert Spec.from_json(typed | {"command": parsed.command, "cwd": "/"}) == spec


def test_a_command_that_is_a_server_leaves_its_time_limits_behind():
    spec = Spec(["serve"], "/", idle=2, timeout=9, timeout_source="given", step="s", pty=True)
    assert spec.again(verb=("start", "--port", "80")) == "pulse start --port 80 --pty -- serve"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("7d", (7 * 86400, 0)),
        ("7 days", (7 * 86400, 0)),
        ("2 weeks, 2 GB", (14 * 86400, 2 << 30)),
        ("30m", (1800, 0)),
        ("30M", (0, 30 << 20)),
        ("500 mb", (0, 500 << 20)),
        ("2GiB,1h30m", (5400, 2 << 30)),
        ("1d 2g", (86400, 2 << 30)),
    ],
)
def test_keep_is_an_age_a_size_or_both(text, kept):
    assert age_and_size(text) == kept


@pytest.mark.parametrize("text", ["", "7", "3 moons", "True", "-1d"])
def test_keep_does_not_guess(text):
    with pytest.raises(ValueError, match="is not"):
        age_and_size(text)
