import os
import re
import shlex
from pathlib import Path

import pytest

import checkpoint
from pulse.base.workspace import Workspace
from pulse.platform import file_uses
from pulse.runs import environment, pipeline, script_text
from pulse.runs.named_files import matching, named_paths, says_it_writes
from pulse.runs.named_writes import is_overtaken


@pytest.fixture(autouse=True)
def files():
    for name in ("a.py", "b c.csv", "out", "true", "pkg/m.py", "pkg/in.txt", "all.sh", "Makefile"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("build.js").touch()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("python a.py 'b c.csv' absent pkg", {"a.py", "b c.csv", "pkg"}),
        ("awk -fa.py sqlite:///out", {"a.py", "out"}),
        ("node build", {"build.js"}),
        ("make report", {"Makefile"}),
        ("python -m pkg", {"pkg"}),
        ("python -c 'from pkg.m import f; import a'", {"pkg/m.py", "a.py"}),
        ("m.py", {"pkg/m.py"}),
        (r"sh -c 'cat b\ c.csv $PWD/a.py ${ABSENT:-out}'", {"a.py", "b c.csv", "out"}),
        ("""sh -c 'cat "$FOLDER/in.txt"'""", {"pkg/in.txt"}),
        ("sh -c 'cat ?.py al* pkg/{in,no}.txt'", {"a.py", "all.sh", "pkg/in.txt"}),
        ("grep '[a-z]*' '.*'", set()),
        ("./a.py --data='b c.csv'", {"a.py", "b c.csv"}),
        ("true -o out", {"out"}),
        ("pytest a.py::test_it", {"a.py"}),
        ("python -m pkg.m", {"pkg/m.py"}),
        ("""python -c "open('b c.csv')" """, {"b c.csv"}),
        ("sh -c 'cat pkg/*.txt <a.py 2>>out | tee -a out'", {"pkg/in.txt", "a.py"}),
        ("sh -c 'cd pkg && python m.py'", {"pkg/m.py"}),
        ("tar -C pkg -cf - in.txt", {"pkg/in.txt"}),
        ("psql -c 'select * from t'", set()),
    ],
)
def test_the_files_that_a_command_names(line, named, monkeypatch):
    monkeypatch.setenv("FOLDER", "pkg")
    monkeypatch.setenv("PATH", os.path.abspath("pkg"))
    found = named_paths(shlex.split(line), os.getcwd())
    assert set(map(os.path.relpath, found)) == named


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("cc -o bin/a b", "a"),
        ("x --output=b a", "b"),
        ("sed -i s/x/y/ a; cat b", "a"),
        ("x -o ab", ""),
        ("x --output_dir a --output-format b", "a"),
        ("rsync -a a/ ../b/; cat a", "b"),
        ("zip -qr a b", "a"),
    ],
)
def test_the_files_that_a_command_says_it_writes(line, written):
    assert "".join(name for name in "ab" if says_it_writes(line.split(), name)) == written


@pytest.mark.parametrize(
    ("events", "overtaken"),
    [
        ("", False),
        ("open write shut", False),
        ("open write shut open read close", False),
        ("open read write shut open read write shut", False),
        ("open read close open write shut", True),
        ("open write shut open read close open write shut", True),
        ("open read open write shut shut", True),
        ("open read write close", True),
        ("open read shut write", True),
        ("open read close delete", True),
        ("open read shut", True),
    ],
)
def test_whether_a_file_changed_behind_its_reader(events, overtaken):
    masks = {
        "open": file_uses.OPEN,
        "read": file_uses.ACCESS,
        "write": file_uses.MODIFY,
        "close": file_uses.CLOSE_NOWRITE,
        "shut": file_uses.CLOSE_WRITE,
        "delete": file_uses.DELETE_SELF,
    }
    assert is_overtaken(file_uses.uses_in(map(masks.get, events.split()))) == overtaken


def test_only_what_a_login_sets_is_no_variable_of_the_job():
    own = ["HISTORY_DAYS", "PROMPT_FILE", "COLOR_MODE", "TERMS"]
    session = ["HISTSIZE", "PROMPT_COMMAND", "COLORTERM", "TERM", "TERM_PROGRAM", "SSH_TTY"]
    assert list(environment.lasting(dict.fromkeys(own + session, ""))) == own


def test_a_glob_may_have_choices():
    assert sorted(matching("**/*.{csv,txt}", ".")) == ["b c.csv", "pkg/in.txt"]


def test_the_steps_that_a_script_spells_out():
    def read(script):
        Path("all.sh").write_text(script)
        return pipeline.step_lines(Workspace.find(), "sh -e all.sh")

    script = (
        "LR=1 pulse run \\\n  --step 'one' -- true\n"
        "# pulse run --step old -- true\n"
        "if [ -e x ]; then\n  pulse run --step=two -- true\nfi\n"
        'pulse run --step "part-$n" -- true\n'
        "pulse run -- train --step 5\n"
    )
    before, after = read(script), read(script.replace("LR=1", "LR=2"))
    assert (list(before), script_text.due(before, [])) == (["one", "two", "part-$n"], ["one"])
    assert [name for name in before if before[name] != after[name]] == ["one"]


@pytest.mark.parametrize(
    ("script", "due"),
    [
        ("main() {|  STEP a|  test -d mount|  STEP b|}|other() {|  STEP c|}", "a b"),
        ("if x; then|  STEP a|else|  STEP b|fi|x && STEP c|STEP d", "a d"),
        ("night:|\t@STEP a|\tSTEP b|clean:|\tSTEP c", "a b"),
        ("for n in a b; do|  STEP $n|  STEP ${n}2|done", "a b a2 b2"),
        ("STEP a|if x; then|STEP b|fi|cat <<X|STEP c|X|STEP d", "a d"),
        ("for n in a b|do|STEP $n|done", "a b"),
        ("for n in $(ls); do|  STEP $n|done", ""),
    ],
)
def test_the_steps_that_are_due_once_one_has_run(script, due):
    lines = re.sub(r"STEP ([^|]+)", r"pulse run --step \1 -- true", script).split("|")
    assert script_text.due(script_text.steps_in(lines), ["a"]) == due.split()


def test_a_step_changes_with_the_variables_that_its_script_gives_it():
    def read(script):
        return script_text.steps_in(script.split("|"))

    script = "N=1|SIZE=${N}G|export LR=1|OTHER=1|pulse run --step a --env LR -- train $SIZE|N=1"
    edits = ("|SIZE=", "|export LR=", "|OTHER=", "$SIZE|N=")
    changed = [read(script.replace(edit, f"{edit}2")) != read(script) for edit in edits]
    assert changed == [True, True, False, False]
    assert read(f"N=2{script[3:]}") != read(script)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("/bin/bash -eo pipefail ./all.sh 'x y'", "bash -eo pipefail all.sh 'x y'"),
        ("cd pkg && python3 -u m.py", "cd pkg && python3 -u m.py"),
        ("make report", "make report"),
        ("make -C pkg -f in.txt", "make -C pkg -f in.txt"),
        ("make -C pkg", None),
        ("make -f /etc/passwd", None),
        ("sh all.sh ; touch x", "sh all.sh ';' touch x"),
        ("sh -c all.sh", None),
        ("python3 -m a.py", None),
        ("sh absent.sh", None),
        ("sh /dev/fd/1", None),
        ("cd / && make", None),
        ("rm all.sh", None),
        ("cd . &&", None),
        ("sh 'all.sh", None),
    ],
)
def test_only_a_script_of_the_project_is_taken_from_state_md(line, shown):
    state = checkpoint.State(b"")
    pipeline.note(state, line, None)
    assert pipeline.noted(Workspace.find(), state).get(line) == shown


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["--token", "abc123", "x y", ""], "--token '***' 'x y' ''"),
        (["--password", "it's secret"], "--password '***'"),
        (["--password=two words"], "'--password=***'"),
        (["abc'defgh"], "'***'"),
        (["https://me:hunter22@example.org/?a=1&b"], "'https://me:***@example.org/?a=1&b'"),
    ],
)
def test_a_script_is_spelled_without_its_secrets(arguments, shown, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "abc'defgh")
    line, state = shlex.join(["sh", "all.sh", *arguments]), checkpoint.State(b"")
    pipeline.note(state, line, None)
    assert pipeline.noted(Workspace.find(), state)[line] == f"sh all.sh {shown}"
