from pathlib import Path

import pytest

STATE = Path("work/STATE.md")


def test_from_goal_to_complete(pulse):
    assert pulse("checkpoint", "init", "--goal", "Ship 1.0").returncode == 0
    pulse("checkpoint", "update", "--next", "Build", "--blocker", "No key\n## Next\n- x")
    Path("dist").mkdir()
    Path("dist/app").write_text("binary")
    pulse(
        *("checkpoint", "update", "--done", "Plan", "--done", "build", "--file", "dist/app"),
        *("--unblock", "no key", "--path", "./dist/", "--complete"),
    )
    state = pulse.json("checkpoint", "show")
    assert (state["goal"], state["complete"]) == ("Ship 1.0", True)
    assert state["next_steps"] == state["blockers"] == []
    assert [len(item["evidence"]) for item in state["done"]] == [0, 1]
    assert state["key_paths"][0]["text"] == "dist"

    result = pulse.json("checkpoint", "verify")
    assert (result["ok"], result["holds"], result["unverifiable"]) == (True, 1, 1)
    Path("dist/app").unlink()
    broken = pulse("checkpoint", "verify")
    assert broken.returncode == 1
    assert "build: file dist/app is missing" in broken.stdout


@pytest.mark.parametrize("content", ["my own notes\n", "## Goal\nMine\n"])
def test_init_never_overwrites(pulse, content):
    STATE.parent.mkdir()
    STATE.write_text(content)
    assert pulse("checkpoint", "init", "--goal", "Other").returncode == 1
    assert STATE.read_text() == content


def test_init_supplies_a_missing_goal(pulse):
    pulse("checkpoint", "update", "--next", "a")
    state = pulse.json("checkpoint", "init", "--goal", "Ship")
    assert (state["goal"], len(state["next_steps"])) == ("Ship", 1)


@pytest.mark.parametrize(
    ("words", "code", "complaint"),
    [
        (["show"], 1, "checkpoint init"),
        (["update"], 2, "nothing to update"),
        (["update", "--done", " "], 2, "empty"),
        (["update", "--file", "."], 2, "add --done"),
        (["update", "--done", "a", "--file", "absent"], 2, "absent"),
        (["update", "--done", "a", "--unblock", "b"], 1, "no blocker matches"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(pulse, words, code, complaint):
    result = pulse("checkpoint", *words)
    assert (result.returncode, result.stderr.count("\n")) == (code, 1)
    assert complaint in result.stderr
    assert not STATE.exists()


def test_show_through_a_pipe_is_short_and_plain(pulse):
    STATE.parent.mkdir()
    items = "".join(f"- \x1b[2J{'word ' * 20}{n}\n" for n in range(300))
    STATE.write_text("".join(f"# {s}\n{items}" for s in ("Done", "Next", "Blockers", "Key paths")))
    shown = pulse("checkpoint", "show").stdout
    assert len(shown.encode()) <= 8192 and "\x1b" not in shown
    assert "more in" in shown and " 299\n" in shown
