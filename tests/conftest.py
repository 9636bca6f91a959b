import os
import signal
import sys
from pathlib import Path

import pytest
from harness import Pulse
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# Under nohup or `&` these are ignored, and every child would inherit that. A handler is not
# inherited, and keeps the suite itself as deaf as it was asked to be.
for name in ("SIGHUP", "SIGINT", "SIGQUIT"):
    if (
        hasattr(signal, name)
        and signal.getsignal(number := getattr(signal, name)) == signal.SIG_IGN
    ):
        signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test runs in an empty folder, with a HOME of its own and no settings."""
    home, folder = tmp_path / "home", tmp_path / "project"
    home.mkdir()
    folder.mkdir()
    monkeypatch.delenv("SANDBOX_RUNTIME", raising=False)
    for name in list(os.environ):
        if name.startswith(("PULSE_", "XDG_", "GITHUB_", "GIT_")) or name in ("NO_COLOR", "TMUX"):
            monkeypatch.delenv(name)
    # Without cached bytecode, each of the many pulse processes would compile the package again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def pulse():
    """The installed command. Whatever a test started with it is ended afterwards."""
    command = Pulse()
    yield command
    command.close()
