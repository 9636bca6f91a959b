"""From evidence about a process tree to the reason it is not finishing.

`collect.diagnose` explains a tree, and `stuck.StuckDetector` watches one.
"""

from pulse.diagnose.context import Diagnosis, RunContext

__all__ = ["Diagnosis", "RunContext"]
