"""Rules for the source as a whole that the linters cannot hold."""

import re
from collections import defaultdict
from pathlib import Path

import pulse_io

TOP = Path(pulse_io.__file__).parents[1]
#: Each of these libraries has released a `Finding` of its own.
RELEASED_TWICE = {"Finding"}


def test_one_class_name_has_one_meaning():
    homes = defaultdict(set)
    for package in ("pulse", "guard", "budget", "checkpoint", "pulse_io"):
        for path in (TOP / package).rglob("*.py"):
            for name in re.findall(r"(?m)^class ([A-Z]\w+)", path.read_text("utf-8")):
                # Each system has its own form of one thing.
                homes[name].add(path.relative_to(TOP).as_posix().replace("windows", "posix"))
    twice = {name: paths for name, paths in homes.items() if len(paths) > 1}
    assert {name: paths for name, paths in twice.items() if name not in RELEASED_TWICE} == {}
