"""From evidence about a process tree to the reason it is not finishing.

Each name is loaded when first used, so that a run which ends well pays for none of this.
"""

from typing import TYPE_CHECKING

from pulse.diagnose.context import Diagnosis, RunContext

if TYPE_CHECKING:
    from pulse.diagnose.collect import diagnose
    from pulse.diagnose.runners import pytest_processes
    from pulse.diagnose.stuck import StuckDetector

__all__ = ["Diagnosis", "RunContext", "StuckDetector", "diagnose", "pytest_processes"]

_HOMES = {"diagnose": "collect", "pytest_processes": "runners", "StuckDetector": "stuck"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
