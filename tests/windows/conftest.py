import ctypes
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

#: These make no Windows calls, and run everywhere.
PURE = ("test_programs.py",)

if sys.platform != "win32":
    collect_ignore = [
        path.name for path in Path(__file__).parent.glob("test_*.py") if path.name not in PURE
    ]
else:
    # Wine on a busy machine is slow at everything, which is no fault of a strategy's.
    settings.register_profile("windows", settings(), suppress_health_check=[HealthCheck.too_slow])
    settings.load_profile("windows")


@pytest.fixture
def real_windows():
    if hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"):
        pytest.skip("Wine does not implement this")


@pytest.fixture
def actor():
    """`actor(ROLE, ...)` is the command that plays one of the roles in actor.py."""
    return lambda *words: [sys.executable, str(Path(__file__).with_name("actor.py")), *words]
