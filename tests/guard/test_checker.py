import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard import MAX_BYTES, TooLarge, check, wrap

RUN = "pulse run --yield 100"
#: For a job that something reads, feeds or follows, which cannot be left to go on alone.
WAIT = "pulse run --timeout 0"
AGENT = ("--tail", "40", "--strikes", "refuse")
PIECES = [*"\"'`(){}|&;<>$\\\n#=é\0\ud800 ", "<<E\n", "$(", " -- ", "2>&", "while ", "do ", "done"]
PIECES += ["vim ", "tail -f ", "npm run dev", "sh -c ", "sudo ", "git log", "sleep 9", "make "]


def rule_ids(text, **options):
    return [finding.rule for finding in check(text, **options).findings]


@pytest.mark.parametrize(
    ("text", "rewrite"),
    [
        ("cd web && npm run dev", "cd web && pulse start --name dev --any-port -- npm run dev"),
        ("PORT=1 vite # é", "PORT=1 pulse start --name vite --any-port -- vite # é"),
        ("vite >log 2>&1", "pulse start --name vite --any-port -- bash -c 'vite >log 2>&1'"),
        ("vite & ls", "pulse start --name vite --any-port -- vite; ls"),
        ("vite & echo $! >pid", "vite >>vite.log 2>&1 & echo $! >pid"),
        (
            "vite --port 81; vite",
            "pulse start --name vite --port 81 -- vite --port 81; "
            "pulse start --name vite-2 --any-port -- vite",
        ),
        ("acme serve --port 81", "pulse start --name acme --any-port -- acme serve --port 81"),
        ("cdk deploy # now", f"{RUN} -- cdk deploy # now"),
        ("make && ./ship", f"{WAIT} --stuck 60 -- make && ./ship"),
        ("echo é; tail -fn20 'a b' 2>err", "echo é; tail -n20 'a b' 2>err"),
        ("sudo sh -c 'tail -f log'", "sudo sh -c 'tail log'"),
        ("bash <<EOF\ntail -f log\nEOF", "bash <<EOF\ntail log\nEOF"),
        ("less -N notes", "cat notes"),
        ("man tar", "man tar | cat"),
        ("git -C api diff", "git --no-pager -C api diff"),
        ("git rebase --continue", "GIT_EDITOR=true git rebase --continue"),
        ("jest --watch src", f"{RUN} -- jest src"),
        ("time make", f"time {RUN} -- make"),
        ("sh -c 'make && pytest'", f"{RUN} -- sh -c 'make && pytest'"),
        ("pytest <cases", f"{WAIT} --stdin --stuck 60 -- pytest <cases"),
        ("docker run -it img pytest", f"{RUN} --pty -- docker run -it img pytest"),
        ("while pgrep -f job; do sleep 1; done", "while pgrep -f '[j]ob'; do sleep 1; done"),
        (
            "vite &>log & sleep 5; curl -m 1 localhost:5173",
            "vite &>log & pulse wait-port 5173 --timeout 30; curl -m 1 localhost:5173",
        ),
    ],
)
def test_rewrite_is_spliced_into_the_text(text, rewrite):
    assert check(text).rewrite == rewrite


@pytest.mark.parametrize(
    "text",
    [
        *("terraform destroy", "rm -i a", "docker system prune", "apt remove jq", "git clean -i"),
        "npm run dev; vim notes",  # Half a cure would still hang.
        "url=$(vite)",
        'vite --port "$port" | tee log',  # A new shell would not know $port.
        "./job & while pgrep -f job; do sleep 1; done",  # Brackets would not hide `./job`.
        "pulse run --timeout 0 -- vite",
    ],
)
def test_no_rewrite_where_none_would_be_honest(text):
    report = check(text)
    assert (report.verdict, report.rewrite) == ("BLOCK", None)


def test_a_finding_has_its_place():
    text = "echo é\nls && sudo tail -f log >out"
    (finding,) = check(text).findings
    assert (finding.line, finding.column) == (2, 7)
    assert text[finding.start : finding.end] == "sudo tail -f log"


def test_run_flags_never_shorten_output_that_something_reads():
    options = {"run_flags": AGENT, "max_timeout": 50}
    lead = "pulse run --yield 50"
    assert check("make", **options).rewrite == f"{lead} --tail 40 --strikes refuse -- make"
    piped = check("make | wc", **options).rewrite
    assert piped == f"{WAIT} --strikes refuse --quiet --stuck 60 -- make | wc"


@pytest.mark.parametrize("text", ["git diff", "less a", "read -p ok x", "apt install jq", "vitest"])
def test_some_commands_wait_only_on_a_terminal(text):
    assert check(text).verdict == "BLOCK"
    assert check(text, tty=False).verdict != "BLOCK"


@pytest.mark.parametrize("text", ["vim a", "vite", "tail -f a", "gh auth login", "vite &"])
def test_others_wait_without_one_too(text):
    assert check(text, tty=False).verdict == "BLOCK"


@pytest.mark.parametrize(
    "text",
    [
        *("", "echo 'vim a' # tail -f a", "cat >a <<EOF\nvite\nEOF", "f() { vite; }"),
        *("timeout 5 sh -c 'while :; do :; done'", "vite >log 2>&1 &", "f() { f; }; f"),
        "exec <list; read name",
        "i=0; while [ $i -lt 3 ]; do sleep 1; i=$((i+1)); done",
    ],
)
def test_what_returns_is_ok(text):
    assert check(text) == ("OK", (), None)


def test_a_project_silences_rules_and_declares_its_own():
    assert rule_ids("make; sleep 30", silence=["blind-sleep"]) == ["unbounded-build"]
    declared = {"long_running": ["./tools/queue run*"]}
    assert rule_ids("sudo tools/queue run-all -v", **declared) == ["long-running"]
    assert rule_ids("tools/queue list", **declared) == []


class TestPackageJson:
    @pytest.fixture(autouse=True)
    def package(self, project):
        scripts = {"dev": "echo ready", "test": "vitest", "unit": "jest", "start": "node index.js"}
        scripts |= {
            "types": "tsc -w",
            "all": "npm run types",
            "again": "npm run again; npm run again",
        }
        scripts |= {"docs": "echo done", "predocs": "mkdocs serve"}
        (project / "package.json").write_text(json.dumps({"scripts": scripts}), "utf-16")
        (project / "web").mkdir()
        (project / "web/package.json").write_text('{"scripts": {"look": "vite"}}')

    @pytest.mark.parametrize(
        ("text", "rules"),
        [
            ("npm run dev", []),
            ("npm run again", []),
            ("npm run all", ["watch-mode"]),
            ("npm run docs", ["foreground-server"]),
            ("npm start", ["foreground-server"]),
            ("npm test -- --run", ["unbounded-test"]),
            ("(cd web && pnpm look); pnpm look", ["foreground-server"]),
            ("npm --prefix web run look", ["foreground-server"]),
            ("cd $there && npm run dev", ["foreground-server"]),
            ("docker exec box npm run types", []),
        ],
    )
    def test_the_script_decides(self, project, text, rules):
        assert rule_ids(text, cwd=project) == rules

    def test_options_are_passed_on_or_taken_back(self, project):
        assert check("npm test", cwd=project).rewrite == f"{RUN} -- npm test -- --run"
        assert check("yarn unit --watch", cwd=project).rewrite == f"{RUN} -- yarn unit"

    @pytest.mark.parametrize("content", ["{", "[]", '{"scripts": 1}', '{"scripts": {"dev": 1}}'])
    def test_a_damaged_one_leaves_the_name_to_decide(self, project, content):
        (project / "package.json").write_text(content)
        assert rule_ids("npm run dev", cwd=project) == ["foreground-server"]


def test_wrap_takes_builds_and_tests_once():
    wrapped = wrap("cd api && CI=1 make; npm ci; pytest -k 'a b'")
    assert wrapped == f"cd api && CI=1 {WAIT} --stuck 60 -- make; npm ci; {RUN} -- pytest -k 'a b'"
    assert wrap(wrapped) is None


@pytest.mark.parametrize(
    "text",
    [
        *("make | tail", "ls | make", "make >log", "make 2>&1", "{ make; } >log", "x=$(make)"),
        *("make & wait", "timeout 5 make", "pulse run --timeout 0 -- make", "make; vim a"),
        *("acme test", "curl example.com", "make() { :; }; make"),
    ],
)
def test_wrap_leaves_the_rest_alone(text):
    assert wrap(text) is None


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gets_an_answer_whose_rewrite_returns(text):
    for shell in ("bash", "powershell"):
        report = check(text, shell=shell)
        assert all(0 <= each.start <= each.end <= len(text) for each in report.findings)
        assert report.rewrite is None or check(report.rewrite, shell=shell).verdict != "BLOCK"


@pytest.mark.parametrize(
    "text",
    ["ls && " * 1500, "$(" * 1500 + ")" * 1500 + "; ", "docker run -it a " * 40 + "ls; "],
    ids=["list", "substitutions", "wrappers"],
)
def test_depth_does_not_hide_what_follows(text):
    assert "editor" in rule_ids(text + "vim a")


def test_the_limit_is_in_bytes():
    with pytest.raises(TooLarge):
        check("é" * (MAX_BYTES // 2 + 1))


def test_a_check_loads_nothing_slow():
    code = "import sys, guard; guard.check('npm run dev', cwd='.'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    slow = {"pulse", "tree_sitter_powershell", "dataclasses", "subprocess", "importlib.resources"}
    assert "guard.syntax.bash" in done.stdout
    assert not slow & set(done.stdout.split())
