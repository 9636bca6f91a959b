import os
from pathlib import Path

import pytest

from pulse.runs import live_files, walkers


def stays_out(command, here):
    walk = walkers.walk_of(command, str(here))
    return str(here) in walk.listed + walk.followed


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ls", True),
        ("find -name '*.py' | xargs wc -l", True),
        ("LC_ALL=C nice -n 5 tar -czf ../a.tgz . 2>/dev/null", True),
        ('set -e\n# pack it\nrm -f a.zip && zip -qr a.zip "$PWD"', True),
        ("grep -rn 'a|b' *", True),
        ("git clean -ndx", True),
        ("grep -R src", True),
        ('[ -z "$(ls -A)" ]', True),
        ("python3 -m build --sdist", True),
        ("uv run pytest", False),
        ("cargo build", False),
        ("./build --all", False),
        ("make && grep -R TODO .", True),
        ("make; rsync -aL ./ host:site", True),
        ("make && tar czf ../a.tgz .", False),
        ("make && grep -r TODO .", False),
        ("grep TODO .", False),
        ("tar xf a.tgz -C .", False),
        ("tar c src", False),
        ("ls src", False),
        ("rsync -a host:site .", False),
        ("git commit -m 'find .'", False),
        ("echo 'grep -R x .' # ; ls", False),
        ("ls 'unclosed; make", False),
    ],
)
def test_lines_of_shell(tmp_path, line, expected):
    (tmp_path / "src").mkdir()
    Path(tmp_path, "job").write_text(f"#!/bin/sh\n{line}\n")
    for command in (["bash", "-euo", "pipefail", "-c", line], ["sh", "job"], [f".{os.sep}job"]):
        assert stays_out(command, tmp_path) == expected


def test_a_program_is_judged_by_its_own_words(tmp_path):
    assert stays_out(["env", "A=1", "/bin/tar", "c", "."], tmp_path)
    assert not stays_out(["echo", "tar", "c", "."], tmp_path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make", False),
        ("make -s todo", True),
        ("make dist", True),
        ("make release", False),
        ("make -C src dist", False),
        ("npm run -s bundle", True),
        ("yarn bundle", True),
        ("npm test", False),
        ("stdbuf -oL find .", True),
        ("cargo package --list", True),
    ],
)
def test_what_a_runner_is_asked_to_do(tmp_path, line, expected):
    rules = "all: a.o\n\tcc a.o\ntodo: all\n\t@grep -R x .\ndist:\n\t-tar cf $$T/a.tar .\n"
    Path(tmp_path, "Makefile").write_text(rules + "release: all\n\ttar cf ../a.tar .\n")
    scripts = '{"scripts": {"test": "jest", "bundle": "tsc && zip -qr \\"../a.zip\\" ."}}'
    Path(tmp_path, "package.json").write_text(scripts)
    assert stays_out(line.split(), tmp_path) == expected


def test_the_quick_look_lets_every_walker_through():
    assert set(live_files.WALKERS_AND_SHELLS) == {
        *walkers.WALKERS,
        *walkers.SHELLS,
        *walkers.RECIPES,
    }
