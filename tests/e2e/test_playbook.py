"""Every ```bash example in the playbook, the README and the skill runs as it is written.

So does every ```powershell one, on a machine that has pwsh.
"""

import os
import re
import shutil
import subprocess
import threading
import tomllib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from harness import free_port, git

from pulse.base.workspace import Workspace
from pulse.runs import lookup

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads(Path(__file__).with_name("playbook_project.toml").read_text())
DOCUMENTS = ("playbook.md", "README.md", "pulse/agents/SKILL.md")
STRICT = "$ErrorActionPreference = 'Stop'; $PSNativeCommandUseErrorActionPreference = $true\n"
SHELLS = {
    "bash": lambda script: ["bash", "-euc", script],
    "powershell": lambda script: ["pwsh", "-NoProfile", "-Command", STRICT + script],
}


def examples(language):
    for document in DOCUMENTS:
        text = (ROOT / document).read_text("utf-8")
        for block in re.finditer(rf"(?ms)^```{language}\n(.*?)^```", text):
            place = f"{Path(document).name}:{text.count(chr(10), 0, block.start()) + 1}"
            yield pytest.param(language, block[1], id=place)


@pytest.fixture
def origin(project):
    """A URL to download from."""
    handler = partial(SimpleHTTPRequestHandler, directory=project)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/app.py"
        server.shutdown()


@pytest.mark.skipif(os.name == "nt", reason="the project and its scenes are written for bash")
@pytest.mark.parametrize(
    ("language", "script"),
    [*examples("bash"), *(examples("powershell") if shutil.which("pwsh") else ())],
)
def test_an_example_works_and_leaves_nothing_running(pulse, origin, monkeypatch, language, script):
    context = next((context for key, context in PROJECT["scenes"].items() if key in script), {})
    for program in ("make", "npm", "curl"):
        if re.search(rf"\b{program}\b", f"{script} {context}") and not shutil.which(program):
            pytest.skip(f"needs {program}")
    port = str(free_port())
    for name, text in PROJECT["files"].items():
        Path(name).write_text(text.replace("3000", port))
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Begin")
    for name, value in {
        "URL": origin,
        "NEEDS_SERVER": "yes" if "3000" in script else "",
        "no_proxy": "*",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }.items():
        monkeypatch.setenv(name, value)

    try:
        run("bash", context.get("before", ""))
        assert context.get("says", "") in run(language, script.replace("3000", port))
        run("bash", context.get("after", ""))
        assert not lookup.unfinished(Workspace.find())
    finally:
        if lookup.unfinished(Workspace.find()):
            pulse("stop", "--all")


def run(language, script):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(SHELLS[language](script), **streams, text=True, timeout=60)
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


def test_every_scene_has_its_example():
    scripts = "".join(example.values[1] for example in examples("bash"))
    assert [key for key in PROJECT["scenes"] if key not in scripts] == []
