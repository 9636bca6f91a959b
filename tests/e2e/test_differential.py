"""A healthy command gives the same output, exit code and files with and without pulse."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

TABLE = Path(__file__).parent.parent / "support" / "healthy_commands.txt"
LINES = [line for line in TABLE.read_text("utf-8").splitlines() if line and line[0] != "#"]
FILES = {
    "words.txt": "pear\napple\ncafé\napple\nTODO\n".encode(),
    "binary": bytes(range(256)) * 300,
    "data.json": b'{"a": [1, 2]}',
    "src/main.c": b'// TODO\n#include <stdio.h>\nint main(void) { puts("hi"); return 4; }\n',
    "Makefile": b"all: a b\na b:\n\t$(MAKE) $@.txt\n%.txt:\n\techo $* >$@\n",
}


def outcome(line, top, prefix):
    """Both ways run at the same path, in a fresh copy of the same files."""
    shutil.rmtree(top, ignore_errors=True)
    for name, content in FILES.items():
        (path := top / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    done = subprocess.run(
        ["bash", "-c", line.replace("@ ", "$RUN ")],
        cwd=top / "project",
        env=os.environ | {"RUN": prefix},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )
    files = {
        str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in (top / "project").rglob("*")
        if not {"work", ".git"} & set(path.relative_to(top).parts)
    }
    # An exit code other than 0 gets a summary, after all that the command wrote.
    errors = re.sub(rb"(?s)pulse: (failed after|the reader of stdout left).*", b"", done.stderr)
    return {"stdout": done.stdout, "stderr": errors, "exit": done.returncode, "files": files}


@pytest.mark.parametrize(
    "line",
    [line[2:] if line[0] == "!" else pytest.param(line, marks=pytest.mark.slow) for line in LINES],
)
def test_the_command_does_not_notice(line, tmp_path):
    bare = outcome(line, tmp_path / "top", prefix="")
    if bare["exit"] == 127:
        pytest.skip(bare["stderr"].decode())
    assert outcome(line, tmp_path / "top", prefix="pulse run --quiet --") == bare
