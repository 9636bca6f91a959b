import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import eventually, python

import checkpoint
from checkpoint import Item
from checkpoint.store import SIZE_LIMIT

STATE = Path("STATE.md")


def add(text, **options):
    with checkpoint.edit(STATE, lock="lock", **options) as state:
        state.put("done", Item(text))


def done():
    state = checkpoint.read(STATE)
    return [item.text for item in state.items("done")] if state else []


def test_fifty_writers_lose_nothing():
    tasks = [f"task {n}" for n in range(50)]
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(add, tasks))
    assert sorted(done()) == sorted(tasks)


def test_a_killed_writer_leaves_a_whole_file_and_a_free_lock():
    code = """import checkpoint
for n in range(2000):
    with checkpoint.edit("STATE.md", lock="lock") as state:
        state.put("done", checkpoint.Item(str(n)))
"""
    with subprocess.Popen(python(code)) as writer:
        eventually(lambda: len(done()) > 10)
        writer.kill()
    assert done() == [str(n) for n in range(len(done()))]
    Path(".STATE.md.0123abcd.tmp").touch()
    add("after")
    assert done()[-1] == "after"
    assert not list(Path().glob(".*.tmp"))


def test_nothing_is_written_by_an_edit_that_fails_or_changes_nothing():
    with checkpoint.edit(STATE, lock="lock"):
        pass
    with pytest.raises(LookupError), checkpoint.edit(STATE, lock="lock") as state:
        state.put("done", Item("a"))
        state.unblock("absent")
    assert not STATE.exists()


def test_a_held_lock_is_an_error_in_bounded_time():
    with checkpoint.edit(STATE, lock="lock"), ThreadPoolExecutor() as pool:
        assert "held this lock" in str(pool.submit(add, "a", timeout=0.05).exception())


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"<!-- checkpoint version 2 -->\n", "version 2"), (b"\xff\xfe#\0x", "damaged")],
)
def test_an_unreadable_file_is_reported_and_kept(content, complaint):
    STATE.write_bytes(content)
    with pytest.raises(OSError, match=complaint):
        add("a")
    assert STATE.read_bytes() == content


def test_a_file_over_the_limit_is_refused():
    STATE.touch()
    os.truncate(STATE, SIZE_LIMIT + 1)
    with pytest.raises(OSError, match="limit"):
        checkpoint.read(STATE)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
@pytest.mark.parametrize("link", ["STATE.md", "lock"])
def test_links_are_not_written_through(link):
    Path("precious").write_text("mine")
    Path(link).symlink_to("precious")
    with pytest.raises(OSError, match="symbolic link"):
        add("a")
    assert Path("precious").read_text() == "mine"


def test_reading_loads_nothing_heavy():
    add("a")
    code = """import sys
before = set(sys.modules)
import checkpoint
checkpoint.read("STATE.md").items("done")
print(*set(sys.modules) - before)
"""
    loaded = set(subprocess.check_output(python(code), text=True).split())
    assert "checkpoint.state" in loaded
    assert not loaded & {"filelock", "dataclasses", "pathlib", "subprocess", "socket", "hashlib"}
