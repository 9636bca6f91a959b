"""Every kind of file that pulse writes, with a command that changes it and one that reads it."""

import json
from typing import NamedTuple


class Writer(NamedTuple):
    #: Commands that bring the old state about.
    before: list
    change: tuple
    read: tuple
    #: Text of the old state, which the reader must still give whatever happens to `change`.
    kept: str
    #: Text that it gives once the change has been made.
    added: str


FAIL = ("run", "--", "false")
WATCH = ("watch", "job", "--once")
WRITERS = {
    "run records": Writer(
        [("run", "--name", "old", "true")],
        ("run", "--name", "new", "true"),
        ("ps",),
        "old-",
        "new-",
    ),
    "STATE.md": Writer(
        [("checkpoint", "init", "--goal", "old goal")],
        ("checkpoint", "update", "--next", "new task"),
        ("checkpoint", "show"),
        "old goal",
        "new task",
    ),
    "steps": Writer(
        [("run", "--step", "old", "true")],
        ("run", "--step", "new", "true"),
        ("resume",),
        "step old: passed",
        "step new: passed",
    ),
    "strikes": Writer([FAIL], FAIL, ("strikes",), '"command": "false"', '"strikes": 2'),
    "arm records": Writer(
        [
            ("start", "--name", "job", "--timeout", "80", "sleep", "80"),
            (*WATCH, "--threshold", "1h", "--every", "1m"),
        ],
        (*WATCH, "--rearm", "--threshold", "2ms", "--every", "1ms"),
        WATCH,
        '"rung"',
        "silent-stall",
    ),
    "queue": Writer(
        [("queue", "ask", "old?")], ("queue", "ask", "new?"), ("queue",), "old?", "new?"
    ),
    "rules": Writer(
        [("rules", "add", "old", "--daily", "09:00")],
        ("rules", "add", "new", "--on", "failed"),
        ("rules", "list"),
        '"id": "old"',
        '"id": "new"',
    ),
    "agent settings": Writer(
        [("agents", "install", "claude")],
        ("agents", "install", "claude", "--wrap"),
        ("agents", "status", "claude"),
        '"state": "installed"',
        '"wrap": true',
    ),
}


def is_changed(cli, writer):
    """Whether the new state is there. Fails if not even the old one is, whole."""
    found = cli.json(*writer.read)
    text = json.dumps(found)
    assert writer.kept in text, text
    # A manifest that was never made is the one problem that no fault of a writer causes.
    assert not [each for each in found.get("problems", []) if "manifest" not in str(each)], text
    return writer.added in text
