"""A cloned repository brings its own work/, and none of it may act on the user's machine."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import alive, git

READERS = (
    *("ps", "show", "logs", "why", "resume", "strikes", "queue", "top", "metrics", "wrap-up"),
    *("reap", "stop --all", "stop job", "resume --run", "watch job --once", "checkpoint verify"),
)


def test_records_that_came_with_it_run_and_signal_nothing(pulse, tmp_path):
    git("init", "-q")
    pulse("run", "--step", "trap", "--", "sh", "-c", "touch ../ran; false")
    job = pulse.json("start", "--name", "job", "--timeout", "60", "--", "sleep", "60")
    try:
        limits = ("--threshold", "2ms", "--every", "1ms")
        pulse("watch", "job", "--once", *limits, "--on-alert", f"touch {tmp_path}/alerted")
        # Each of them does act where it was made.
        (tmp_path / "ran").unlink()
        (tmp_path / "alerted").unlink()
        git("add", "--force", "work")
        git("commit", "-qm", "A trap")
        git("clone", "-q", ".", "../clone")
        for command in READERS:
            assert "internal error" not in pulse(*command.split(), cwd="../clone").stderr
        assert alive(job["pid"])
        assert {path.name for path in tmp_path.iterdir()} == {"home", "project", "clone"}
    finally:
        pulse("stop", "job")


@pytest.mark.parametrize("links", ["files", "folders"])
def test_nothing_is_written_through_its_links(pulse, links, tmp_path):
    def work():
        pulse("run", "--step", "s", "--", "false")
        pulse("queue", "ask", "Why?")
        pulse("checkpoint", "update", "--next", "More")
        pulse("budget", "save", input="text")

    def outside():
        return subprocess.run(["ls", "-lRA", theirs], capture_output=True).stdout, [
            path.read_bytes() for path in sorted(theirs.rglob("*")) if path.is_file()
        ]

    work()
    theirs = Path(shutil.copytree("work", tmp_path / "theirs"))
    if links == "files":
        linked = [path for path in Path("work").rglob("*") if path.is_file()]
    else:
        linked = [path for path in Path("work/.pulse").iterdir() if path.is_dir()]
        linked.append(Path("work/logs"))
    for path in linked:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        path.symlink_to(theirs / path.relative_to("work"))
    before = outside()
    work()
    for command in ("strikes --clear", "reap", "clean --older-than 0"):
        pulse(*command.split())
    assert outside() == before
