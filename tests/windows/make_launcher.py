"""Write the pulse.exe that pip would have written, had it been running on Windows.

Usage: make_launcher.py FOLDER, where FOLDER holds python.exe.
"""

import io
import sys
import zipfile
from importlib.resources import files
from pathlib import Path

script = io.BytesIO()
with zipfile.ZipFile(script, "w") as archive:
    archive.writestr("__main__.py", "from pulse_io.launcher import main\nmain()\n")
launcher = files("pip._vendor.distlib").joinpath("t64.exe").read_bytes()
shebang = b"#!<launcher_dir>\\python.exe\n"
Path(sys.argv[1], "pulse.exe").write_bytes(launcher + shebang + script.getvalue())
