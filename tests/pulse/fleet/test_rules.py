import json
import os
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.units import epoch, utc
from pulse.base.workspace import Workspace
from pulse.fleet.rules import model, wording
from pulse.fleet.rules.places import Places
from pulse.fleet.rules.projects import Manifest
from pulse.fleet.rules.rules_file import RulesFile, merged, overlap
from pulse.fleet.rules.tick import tick
from pulse.runs import history

MORNING = {
    "id": "morning",
    "scope": {"projects": "active"},
    "trigger": {"type": "schedule", "kind": "daily", "time": "09:00", "timezone": "Asia/Shanghai"},
    "action": {"prompt": "Summarize active projects"},
    "cooldown_minutes": 60,
    "enabled": True,
}
FAILED = {"id": "ci", "scope": {"projects": "all"}, "action": {}, "enabled": True}
FAILED |= {"trigger": {"type": "event", "kind": "failed"}}
NINE, DAY = epoch("2040-05-07T01:00:00Z"), 86400


@pytest.fixture
def places(tmp_path, project):
    found = Places.find(str(tmp_path / "rules.json"))
    Manifest(found).add(str(project), None)
    return found


def write(places, *rules):
    Path(places.rules).write_text(json.dumps({"schema_version": 1, "rules": rules}))


def fired(places, now):
    return [message.data for message in tick(places, clock=lambda: now).fired]


def runs_told(places, now):
    return [event["run"] for data in fired(places, now) for event in data["events"]]


def end(folder, run, at, exit_code=1, ending="exited"):
    workspace = Workspace(os.path.join(folder, "work"))
    workspace.make(".pulse")
    history.add(workspace, "ended", run, ending=ending, exit_code=exit_code, ended_at=utc(at))


def changed(rule, **patch):
    return model.patched(rule, patch)


def test_a_rule_in_plain_words():
    assert wording.describe(model.parse(MORNING)) == (
        "morning: every day at 09:00 Asia/Shanghai, send a summary of the active projects "
        'with the prompt "Summarize active projects", at most once in 1h'
    )


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"enabled": None}, "no enabled"),
        ({"enabled": "false"}, "true or false"),
        ({"id": "a\nb"}, "id is"),
        ({"scope": {"projects": []}}, "scope.projects"),
        ({"trigger": {"time": "24:00"}}, "trigger.time"),
        ({"trigger": {"timezone": "Mars/Olympus"}}, "trigger.timezone"),
        ({"trigger": {"timezone": "Asia"}}, "trigger.timezone"),
        ({"trigger": {"kind": "weekly"}}, "trigger.day is missing"),
        ({"trigger": {"type": "event"}}, "failed, finished, struck_out"),
        ({"trigger": {"type": "threshold", "minutes": 0}}, "more than 0"),
        ({"cooldown_minutes": float("nan")}, "cooldown_minutes"),
        ({"cooldown_minutes": True}, "cooldown_minutes"),
        ({"action": {"webhook": [1]}}, "action.webhook"),
    ],
)
def test_a_refusal_names_the_key(patch, words):
    with pytest.raises(ValueError, match=words):
        model.parse(model.patched(MORNING, patch))


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
values = leaves | st.lists(leaves, max_size=2) | st.dictionaries(st.text(max_size=2), leaves)
inner = st.sampled_from(["projects", "type", "kind", "time", "timezone", "prompt", "webhook"])


@given(st.sampled_from(list(MORNING)), values | st.dictionaries(inner, values, max_size=1))
def test_any_value_is_refused_or_can_be_read_back(key, value):
    rule = None
    with suppress(ValueError):
        rule = model.parse(model.patched(MORNING, {key: value}))
    assert rule is None or wording.describe(rule).isprintable()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unknown_keys_and_broken_rules_survive_a_rewrite(places, encoding):
    mine = changed(MORNING, owner={"名": [1, None]}, trigger={"jitter": 5})
    whole = {"schema_version": 1, "note": "é", "rules": [mine, {"id": "half"}, 7]}
    Path(places.rules).write_text(json.dumps(whole, indent=1), encoding, newline="\r\n")
    with RulesFile.edit(places) as book:
        book.add(FAILED)
    whole["rules"].append(FAILED)
    assert json.loads(Path(places.rules).read_bytes()) == whole
    assert len(RulesFile(places).read()[1]) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"schema_version": 2, "rules": []}', "schema_version 2"),
        ('{"schema_version": 1, "rules": [', "damaged"),
        ('{"schema_version": 1, "rules": [1], "rules": []}', "'rules' twice"),
        ("[]", "should be"),
    ],
)
def test_a_file_that_cannot_be_read_is_kept(places, text, words):
    Path(places.rules).write_text(text)
    with pytest.raises(stored.Unreadable, match=words), RulesFile.edit(places) as book:
        book.add(FAILED)
    assert Path(places.rules).read_text() == text


def test_a_rule_is_named_by_its_whole_id_only(places):
    write(places, FAILED | {"id": "ci-2"}, MORNING, MORNING)
    with pytest.raises(PulseError, match="did you mean ci-2"):
        RulesFile(places).remove("ci")
    with pytest.raises(PulseError, match="'morning' is ambiguous"):
        RulesFile(places).remove("morning")


def test_a_merge_says_all_that_either_rule_would():
    weekly = changed(MORNING, id="w", trigger={"kind": "weekly", "day": "mon"}, team="a")
    weekly = changed(weekly, scope={"projects": ["api"]}, action={"prompt": "Plan", "notify": "x"})
    daily = changed(MORNING, scope={"projects": ["api", "web"]}, cooldown_minutes=5)
    assert overlap(model.parse(weekly), model.parse(daily))
    both = merged(model.parse(weekly), model.parse(daily))
    action = {"prompt": "Plan\nSummarize active projects", "notify": ["x"]}
    assert both == daily | {"id": "w", "team": "a", "action": action}
    for apart in ({"trigger": {"time": "09:01"}}, {"scope": {"projects": ["web"]}}, FAILED):
        assert not overlap(model.parse(weekly), model.parse(changed(daily, **apart)))


def test_a_schedule_fires_once_for_each_slot_and_once_for_many_missed(places):
    write(places, MORNING)
    ticks = [NINE - 1, NINE, NINE + 7200, NINE - 100, NINE + 1, NINE + 9 * DAY + 5]
    assert [len(fired(places, now)) for now in ticks] == [0, 1, 0, 0, 0, 1]


def test_a_rule_that_is_added_does_not_fire_for_the_past(places):
    now = time.time()
    with RulesFile.edit(places) as book:
        book.add(changed(MORNING, trigger={"time": utc(now)[11:16], "timezone": "UTC"}))
    assert not fired(places, now + 5)
    assert fired(places, now + DAY)


def test_a_slip_or_a_spell_disabled_repeats_nothing(places):
    write(places, MORNING)
    assert fired(places, NINE)
    Path(places.rules).write_text("")
    assert not fired(places, NINE + 1)
    write(places, changed(MORNING, trigger={"time": "9h"}))
    assert tick(places, clock=lambda: NINE + 4000).invalid
    write(places, MORNING)
    assert not fired(places, NINE + 5000)
    write(places, changed(MORNING, enabled=False))
    assert not fired(places, NINE + DAY + 1)
    write(places, MORNING)
    assert not fired(places, NINE + DAY + 2)


def test_a_clock_that_was_years_ahead_does_not_silence_a_rule(places):
    write(places, MORNING)
    ticks = [NINE + 1000 * DAY, NINE - 60, NINE]
    assert [len(fired(places, now)) for now in ticks] == [1, 0, 1]


def test_each_failure_is_told_once_even_if_written_down_late(places, project):
    end(project, "before", time.time() - 60)
    write(places, FAILED)
    end(project, "bad", NINE)
    end(project, "good", NINE, exit_code=0)
    end(project, "stopped", NINE, exit_code=130, ending="cancelled")
    assert runs_told(places, NINE + 5) == ["bad"]
    end(project, "late", NINE + 4)
    assert [runs_told(places, NINE + wait) for wait in (6, 7, 500, 600)] == [["late"], [], [], []]


def test_a_project_whose_work_folder_is_hidden_is_heard(places, project, pulse, monkeypatch):
    write(places, FAILED)
    (project / ".work" / ".pulse").mkdir(parents=True)
    run = pulse.json("run", "--", "no-such-program")["run"]
    monkeypatch.setenv("PULSE_WORK_DIR", str(project / "elsewhere"))
    assert runs_told(places, time.time()) == [run]


def test_a_cooldown_holds_news_and_drops_none(places, project):
    write(places, FAILED | {"cooldown_minutes": 60})
    end(project, "first", NINE)
    assert runs_told(places, NINE) == ["first"]
    end(project, "second", NINE + 10)
    assert runs_told(places, NINE + 3599) == []
    assert runs_told(places, NINE + 3600) == ["second"]


def test_a_wider_scope_does_not_replay_old_failures(places, tmp_path):
    (other := tmp_path / "other").mkdir()
    Manifest(places).add(str(other), None)
    write(places, changed(FAILED, scope={"projects": ["project"]}))
    end(other, "old", NINE)
    assert runs_told(places, NINE + DAY) == []
    write(places, FAILED)
    end(other, "new", NINE + DAY + 5)
    assert runs_told(places, NINE + DAY + 9) == ["new"]


def test_each_problem_is_told_once_and_again_if_it_returns(places, tmp_path):
    for folder in ("a/api", "b/api", "gone"):
        (tmp_path / folder).mkdir(parents=True)
        Manifest(places).add(str(tmp_path / folder), None)
    (tmp_path / "gone").rmdir()
    write(places, changed(FAILED, scope={"projects": ["api", "gone", "nil"]}), MORNING)
    problems = tick(places).problems
    for words in ("'api' is ambiguous", "'gone' has vanished", "no project is called 'nil'"):
        assert sum(words in problem for problem in problems) == 1
    (tmp_path / "gone").mkdir()
    assert tick(places).problems == []
    (tmp_path / "gone").rmdir()
    assert len(tick(places).problems) == 1
    os.unlink(places.manifest)
    assert [len(tick(places).problems) for _ in range(2)] == [1, 0]


def test_a_project_that_is_complete_is_active_again_once_something_runs(places, project, pulse):
    pulse("checkpoint", "init", "Ship it")
    assert pulse("checkpoint", "update", "--complete").returncode == 0
    assert Manifest(places).projects[0].state == "complete"
    end(project, "again", time.time() + 5)
    assert Manifest(places).projects[0].state == "active"
