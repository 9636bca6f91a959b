import errno
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.platform.windows import programs

words = st.text('ab \t"\\%&^', max_size=8)


@pytest.fixture
def find(project):
    for name in [
        "one/npm",
        "one/npm.cmd",
        "one/npm.ps1",
        "one/only.ps1",
        "two/npm.exe",
        "here.exe",
    ]:
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).touch()
    path = os.pathsep.join(["", f'"{project / "one"}"', str(project / "two")])
    return lambda name: os.path.relpath(programs.find(name, str(project), {"PATH": path}))


@pytest.mark.parametrize(
    ("name", "found"),
    [("npm", "one/npm.cmd"), ("npm.exe", "two/npm.exe"), ("./here", "here.exe")],
)
def test_what_a_name_finds(find, name, found):
    assert find(name) == os.path.normpath(found)


@pytest.mark.parametrize(
    ("name", "number"),
    [("here", errno.ENOENT), ("only", errno.ENOEXEC), ("./one", errno.EACCES)],
)
def test_what_cannot_be_run(find, name, number):
    with pytest.raises(OSError, match=name) as refusal:
        find(name)
    assert refusal.value.errno == number


@pytest.mark.parametrize(
    ("line", "plain"),
    [
        ("npm  run dev --port=80", True),
        ("npm run dev; exit", False),
        ("npm run $task", False),
        ("Get-ChildItem -Recurse", False),
        ("sort names.txt", False),
    ],
)
def test_which_lines_need_no_powershell(project, monkeypatch, line, plain):
    for name in ("npm.cmd", "sort.exe"):
        (project / name).touch()
    monkeypatch.setenv("PATH", str(project))
    assert programs.plain_words(line) == (line.split() if plain else None)


@given(words.filter(lambda word: " " in word))
def test_quoting_agrees_with_the_standard_library(word):
    assert programs.quote(word) == subprocess.list2cmdline([word])


@given(st.lists(words, max_size=4))
def test_cmd_sees_no_operator_or_variable_in_a_batch_argument(arguments):
    line = programs.batch_line("npm.cmd", arguments).partition('/c "')[2].removesuffix('"')
    pieces = line.replace("%%cd:~,%", "").split('"')
    assert len(pieces) % 2 == 1
    assert not set("&^") & set("".join(pieces[::2]))
    assert "%" not in "".join(pieces)


@pytest.mark.parametrize("argument", ["a\nb", "x" * 9000])
def test_what_a_batch_file_cannot_take_is_refused(project, argument):
    (project / "npm.cmd").touch()
    with pytest.raises(OSError, match=r"line break|over 8,191"):
        programs.invocation(["./npm", argument], str(project), {})
