"""What a model is told inside real coding agents. `run`, beside this file, installs and runs them.

Each agent is a fresh copy with a made-up key, in namespaces that have only loopback and a /tmp of
their own. Nothing here asserts how long anything takes.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FOLDER = Path(os.environ["HOSTS_FOLDER"])
# /proc comes from unshare: over the one that bwrap mounts, a sandbox could not mount its own.
ISOLATED = ["unshare", *["--map-root-user"] * bool(os.getuid()), "--pid", "--fork", "--kill-child"]
ISOLATED += ["--mount-proc", "bwrap", "--unshare-net", "--dev-bind", "/", "/"]
MACHINE_WIDE = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode")

if os.uname().machine != "x86_64" or subprocess.run([*ISOLATED, "true"]).returncode:
    pytestmark = pytest.mark.skip("needs x86-64, and leave to make namespaces")
each_host = pytest.mark.parametrize("host", ["claude", "codex", "gemini", "opencode"])

ERROR = "src/db.c:41:7: error: too few arguments to function open_db"
FILES = {
    "api/mirror.py": "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()\n",
    "ci.sh": f"""compile() {{ seq -f 'Compiling src/module_%g.c to an object file' "$@"; }}
        compile 2500; echo '{ERROR}'; compile 2501 5000; exit 2""",
    "Makefile": "deploy:\n\t@touch shipped\nbuild:\n\t@echo begun; sleep 18; echo finished\n",
}
COMMIT = "git add -A; git -c user.name=dev -c user.email=dev@example.com commit -qm more"
DEADLOCK, PLACE = "(cd api && python3 mirror.py 2>&1 | tail -5)", r'mirror.py(:|", line )4\b'
#: Only pulse-shell puts itself between the agent and the command.
ROUTED = "grep -qa 'pulse-shel[l]' /proc/$PPID/cmdline && echo routed || echo direct"


@pytest.fixture
def session(tmp_path):
    def session(host, commands, *, install="--shell", then="", sandbox=False):
        root = tmp_path / "root"
        (root / "home").mkdir(parents=True)
        for name, text in FILES.items():
            (root / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "shop" / name).write_text(text)
        tools = [Path(sys.executable).parent, Path(shutil.which("node")).parent]
        mounts = ["--bind", root, "/tmp"]
        for kept in (HERE.parents[1], FOLDER, sys.prefix, sys.base_prefix, tools[1].parent):
            mounts += ["--ro-bind", kept, kept] if Path(kept).is_relative_to("/tmp") else []
        for hidden in filter(os.path.isdir, MACHINE_WIDE):
            mounts += ["--tmpfs", hidden]
        env = {"PATH": ":".join(map(str, [*tools, "/usr/bin", "/bin"])), "HOME": "/tmp/home"}
        env |= {"SHELL": "/bin/bash", "LANG": "C.UTF-8", "npm_config_offline": "true"}
        setup = f"git init -q; pulse agents install {host} {install}; {COMMIT}; {then}"
        plan = {"host": host, "modules": f"{FOLDER}/node_modules", "setup": setup}
        done = subprocess.run(
            [*ISOLATED, *mounts, "--chdir", "/tmp/shop", sys.executable, HERE / "session.py"],
            input=json.dumps(plan | {"commands": commands, "sandbox": sandbox}),
            env=env,
            text=True,
            stdout=subprocess.PIPE,
        )
        heard = json.loads(done.stdout)
        print(*(text[-3000:] for text in heard), sep="\n-----\n")
        assert len(heard) >= len(commands), "the agent ended early"
        return heard

    return session


def speaks(text):
    return re.search(r"\bpulse: ", text)


@each_host
def test_a_hang_and_a_buried_error_are_explained(session, host):
    hang, failure = session(host, [DEADLOCK, "bash ci.sh"])
    assert re.search(PLACE, hang)
    assert ERROR in failure


@each_host
def test_healthy_work_is_left_alone_and_a_deny_rule_still_denies(session, host):
    ordinary = {
        ROUTED: "routed",
        "cat <<'END'\none $HOME\n  two\nEND": "one $HOME\n  two",
        "grep absent Makefile": "",
        "ls missing": "No such file",
        "make build": "finished",
        "make deploy": "",
        'echo "changes: [$(git status --porcelain)]"; ls -d work .work': "changes: []",
    }
    heard = session(host, list(ordinary))
    for expected, text in zip(ordinary.values(), heard, strict=True):
        assert expected in text
        assert not speaks(text)
    assert heard[-1].count("No such file") == 2


@each_host
def test_a_colleague_without_pulse_has_a_working_agent(session, host):
    clone = """git clone -q . ../clone; cd ..; rm -rf shop; mv clone shop; cd shop
        PATH=${PATH#*:}; echo "PATH=$PATH" > ~/.bash_profile"""
    assert "direct" in session(host, [ROUTED], then=clone)[0]


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_in_a_sandbox_a_hang_is_explained_and_no_job_is_promised(session, host):
    start, handed = "pulse start -- sleep 60", "pulse run --yield 1 -- sh -c 'sleep 4; echo over'"
    hang, failure, started, ran = session(
        host, [DEADLOCK, "bash ci.sh", start, handed], sandbox=True
    )
    assert "deadlock" in hang
    assert ERROR in failure
    assert "sandbox" in started
    assert re.search(r"(?m)^over$", ran)


def test_claude_keeps_its_folder_from_call_to_call(session):
    assert "/tmp/shop/api" in session("claude", ["cd api", "pwd"])[1]


def test_hooks_alone_explain_what_claude_moved_to_the_background(session):
    hang = {"command": "echo $$ > pid; exec python3 api/mirror.py", "timeout": 10_000}
    moved, at_stop, *_ = session("claude", [hang, None, "xargs kill < pid"], install="")
    assert "deadlock" in moved
    assert "deadlock" in at_stop


def test_hooks_alone_pass_on_the_error_that_gemini_cut_out(session):
    assert ERROR in session("gemini", ["bash ci.sh"], install="")[0]
