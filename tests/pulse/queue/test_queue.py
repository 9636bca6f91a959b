import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import eventually, python
from hypothesis import given
from hypothesis import strategies as st

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.executor import strike_reset
from pulse.queue import QueueItem, cursors, open_items, questions, reading, store
from pulse.queue.cursors import Follower
from pulse.runs import strikes
from pulse.watcher import queued

FILE = Path("work/.pulse/queue/queue.json")
MAKE = strikes.StrikeSubject("job", "make", "/src")


@pytest.fixture
def workspace():
    return Workspace.find()


def ask(workspace, text):
    return questions.ask(workspace, None, text, waiting=False).ref


def strike_out(workspace, times=3, error="boom"):
    for _ in range(times):
        strikes.count(workspace, MAKE, error, error)


def changes(news):
    return [(change, item.kind, item.state) for item, change in news.report.entries]


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_items_are_listed_oldest_first_until_settled(workspace):
    first = ask(workspace, "one?")
    strike_out(workspace)
    ask(workspace, "two?")
    assert ask(workspace, "one?") == first
    assert [item.kind for item in open_items(workspace)[0]] == ["question", "strikes", "question"]
    questions.settle(workspace, first, "yes")
    assert [item.kind for item in open_items(workspace)[0]] == ["strikes", "question"]
    assert ask(workspace, "one?") != first


def test_the_first_answer_stands(workspace):
    ref = ask(workspace, "go?")
    questions.settle(workspace, ref, "no")
    with pytest.raises(PulseError, match="is answered: no"):
        questions.settle(workspace, ref, "yes")
    assert questions.settle(workspace, ref, None).closing == "no"


@pytest.mark.parametrize(
    ("act", "evidence"),
    [
        (lambda workspace: strike_reset.clear(workspace, MAKE), "it succeeded"),
        (lambda workspace: strike_reset.choose(workspace, MAKE, "help", "DNS"), "ask for help"),
        (lambda workspace: strike_out(workspace, 1, "other"), "fails in another way"),
    ],
)
def test_a_third_strike_is_resolved_on_evidence(workspace, act, evidence):
    follower = Follower(workspace, None)
    strike_out(workspace, 2)
    assert changes(follower.read()) == []
    strike_out(workspace, 1)
    assert changes(follower.read()) == [("new", "strikes", "open")]
    act(workspace)
    ((item, change),) = follower.read().report.entries
    assert change == "resolved" and evidence in item.closing
    reading.look_and_record(workspace)
    assert follower.read() is None


def test_an_acknowledged_strike_returns_only_with_another_failure(workspace):
    strike_out(workspace)
    questions.settle(workspace, open_items(workspace)[0][0].ref, None)
    assert open_items(workspace) == ([], [])
    strike_out(workspace, 1)
    assert "4 times" in open_items(workspace)[0][0].summary


def test_what_vanishes_is_unknown_and_what_is_damaged_stays(workspace):
    strike_out(workspace)
    follower, count = Follower(workspace, None), Path("work/.pulse/strikes/job.json")
    follower.read()
    count.write_text("{")
    assert [follower.read(), follower.read()] == [None, None]
    news = follower.read()
    assert news.degraded and not changes(news)
    count.unlink()
    assert changes(follower.read()) == [("changed", "strikes", "unknown")]


def test_many_counts_are_read_again_only_when_one_has_changed(workspace, monkeypatch):
    strike_out(workspace, 2)
    for number in range(201):
        strikes.count(workspace, strikes.StrikeSubject(f"k{number}", "", ""), "", "")
    os.utime("work/.pulse/strikes", (1, 1))
    reading.look_and_record(workspace)
    with monkeypatch.context() as patch:
        patch.delattr(strikes, "read_all")
        patch.setattr("pulse.queue.counts._remembered", {})
        assert open_items(workspace) == ([], [])
    strike_out(workspace, 1)
    assert [item.kind for item in open_items(workspace)[0]] == ["strikes"]


def test_following_writes_nothing_and_repeats_nothing(workspace):
    ask(workspace, "one?")
    strike_out(workspace)
    before, follower = snapshot(), Follower(workspace, None)
    first = follower.read()
    assert first.report.whole and len(first.report.entries) == 2
    assert follower.read() is None and snapshot() == before
    assert changes(Follower(workspace, first.report.cursor).read()) == []
    reading.look_and_record(workspace)
    assert snapshot() != before and follower.read() is None


def test_three_failed_reads_are_degraded_and_resolve_nothing(workspace):
    ref, follower = ask(workspace, "one?"), Follower(workspace, None)
    follower.read()
    whole = FILE.read_bytes()
    FILE.write_bytes(whole[:20])
    reads = [follower.read() for _ in range(4)]
    assert [news and (news.degraded, changes(news)) for news in reads] == [
        *(None, None, (True, []), None)
    ]
    with pytest.raises(stored.Unreadable):
        ask(workspace, "two?")
    assert FILE.read_bytes() == whole[:20]
    FILE.write_bytes(whole)
    questions.settle(workspace, ref, None)
    news = follower.read()
    assert not news.degraded and changes(news) == [("resolved", "question", "acknowledged")]


def test_a_cursor_knows_when_it_has_lost_its_place(workspace):
    def after(cursor):
        return cursors.report(reading.look(workspace), cursor)

    ask(workspace, "stays?")
    cursor = after(None).cursor
    assert not after(cursor).lost and after("nonsense").lost
    with store.editing(workspace) as items:
        for number in range(500):
            items[f"q{number}"] = QueueItem(f"q{number}", "question", "?", "", 1.0).answered(
                "a", 2.0
            )
    assert len(store.load(workspace).items) == 201
    lost = after(cursor)
    assert lost.lost and [item.summary for item, _ in lost.entries] == ["stays?"]
    assert not after(lost.cursor).lost
    shutil.rmtree("work")
    assert after(lost.cursor).lost and not after(lost.cursor).entries


@given(st.text() | st.from_regex(r"\w{1,6}\.[0-9]{1,3}(\.[a-z]{1,3}_[0-9a-f]{8})*", fullmatch=True))
def test_a_cursor_is_refused_or_reads_back(text):
    cursor = cursors.parse(text)
    assert cursor is None or cursors.parse(str(cursor)) == cursor


def test_one_spell_of_trouble_is_one_item_and_an_acknowledgement_holds():
    def alert(spell, summary="stalled"):
        return QueueItem("", "alert", summary, "pulse why r", 1.0, about="r", spell=spell)

    items = {}
    queued.enter(items, alert("first"), 1.0)
    ((ref, first),) = items.items()
    queued.enter(items, alert("first", "stalled for longer"), 2.0)
    assert list(items) == [ref] and items[ref].fingerprint == first.fingerprint
    items[ref] = items[ref].answered(None, 3.0)
    queued.enter(items, alert("first"), 4.0)
    assert [item.state for item in items.values()] == ["acknowledged"]
    queued.enter(items, alert("second"), 5.0)
    assert [item.state for item in items.values()] == ["acknowledged", "open"]


def test_a_full_queue_refuses_more_and_can_still_be_settled(workspace):
    with store.editing(workspace) as items:
        items.update({f"q{n}": QueueItem(f"q{n}", "question", "?", "", 1.0) for n in range(1000)})
    with pytest.raises(OSError, match="1,000 items are open"):
        ask(workspace, "more?")
    questions.settle(workspace, "q0", None)
    assert ask(workspace, "more?")


def test_a_full_disk_loses_nothing(workspace, monkeypatch):
    def full(fd):
        raise OSError(errno.ENOSPC, "No space left on device")

    ref = ask(workspace, "one?")
    strike_out(workspace)
    before = snapshot()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        questions.settle(workspace, ref, "yes")
    assert len(reading.look_and_record(workspace).waiting) == 2 and snapshot() == before


def test_writers_that_race_or_are_killed_lose_nothing(workspace):
    code = (
        "import sys, time; from pulse.queue import questions as q\n"
        "for n in range(200):\n"
        "    print(q.ask(*q.asker(), f'{sys.argv[1]}{n}', waiting=False).ref, flush=True)\n"
        "    time.sleep(0.005)"
    )
    writers = [subprocess.Popen([*python(code), who], stdout=subprocess.PIPE) for who in "abc"]
    eventually(lambda: len(open_items(workspace)[0]) > 30)
    for writer in writers:
        writer.kill()
    promised = {ref for writer in writers for ref in writer.communicate()[0].decode().split()}
    (FILE.parent / ".queue.json.0000abcd.tmp").write_text("half")
    ask(workspace, "after?")
    assert len(promised) > 25 and promised <= store.load(workspace).items.keys()
    assert sorted(os.listdir(FILE.parent)) == ["lock", "queue.json"]


@pytest.mark.parametrize(
    "damage", [{"run": "../../x"}, {"opened": "now"}, {"process": ["1"]}, {"workers": {"w": 1}}]
)
def test_an_item_that_makes_no_sense_is_reported(workspace, damage):
    ask(workspace, "one?")
    value = json.loads(FILE.read_text())
    value["items"][0] |= damage
    FILE.write_text(json.dumps(value))
    items, (problem,) = open_items(workspace)
    assert not items and "damaged" in problem
