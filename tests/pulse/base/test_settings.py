from pathlib import Path

import pytest

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.settings import Settings, user_file
from pulse.base.workspace import Workspace


def settings(users, projects):
    Path(user_file()).parent.mkdir(parents=True, exist_ok=True)
    Path(user_file()).write_text(users)
    Path("pulse.toml").write_text(projects)
    return Settings(Workspace.find())


def test_the_users_file_lies_below_the_projects_key_by_key(monkeypatch):
    monkeypatch.setenv("PULSE_GRACE", "3")
    found = settings(
        "idle = 1\ntimeout = 1\ngrace = 1\n[budget]\nok-lines = 1\nok_bytes = 1",
        "timeout = 2\ngrace = 2\n[budget]\nok_bytes = 2",
    )
    assert [found.get(key, units.duration) for key in ("idle", "timeout", "grace")] == [1, 2, 3]
    assert found.table("budget", ("ok_lines", "ok_bytes")) == {"ok_lines": 1, "ok_bytes": 2}


@pytest.mark.parametrize("text", ["idle = 'soon'", "idel = 5", "idle = ", "guard.silense = 1"])
def test_a_fault_names_the_file_that_has_it(text):
    with pytest.raises(UsageError, match="pulse-runtime-guard"):
        found = settings(text, "timeout = 2")
        found.get("idle", units.duration)
        found.table("guard", ("silence",))
