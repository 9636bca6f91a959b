"""All that differs by system."""

import sys
from typing import Literal

#: The shell that this system comes with.
NATIVE_SHELL: Literal["bash", "powershell"] = "powershell" if sys.platform == "win32" else "bash"
PROGRAM_SUFFIX = ".exe" if sys.platform == "win32" else ""
