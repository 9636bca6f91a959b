"""Every thread's stack from gdb, which is there more often than eu-stack but is much slower."""

import os
import re
import shutil
import sys
from tempfile import TemporaryDirectory

from pulse.diagnose.runtimes.model import AskedProcess
from pulse.diagnose.tools import output_of

#: Nothing that it finds beside the program may run, and the system's symbols are left unread.
_SETTINGS = (
    *("auto-load off", "debug-file-directory", "exec-file-mismatch off", "width 0"),
    *("filename-display absolute", "print frame-arguments none"),
)
#: A call in the program itself, of which gdb knows no line.
_UNPLACED = r"(?m)^#(\d+) +0x(\w+) in .* \(\)$"


def stacks(gdb: str, subject: AskedProcess) -> str:
    """Most of gdb's time goes on reading debug information, which addr2line does far faster."""
    objcopy, addr2line = shutil.which("objcopy"), shutil.which("addr2line")
    with TemporaryDirectory() as folder:
        bare = os.path.join(folder, "program")
        if objcopy and addr2line:
            output_of([objcopy, "--strip-debug", subject.executable, bare], subject.time_left)
        words = [gdb, "-nx", "-batch", *(f"-iex=set {setting}" for setting in _SETTINGS)]
        words += ["-se", bare] if os.path.exists(bare) else []
        words += ["-ex=info files", "-ex=thread apply all bt 80", "-p", str(subject.pid)]
        said = output_of(words, subject.time_left).decode(errors="replace")
    dump = "".join(said.partition("\nThread ")[1:])
    entry = re.search(r"Entry point: 0x(\w+)", said)
    return _with_lines(dump, int(entry[1], 16), addr2line, subject) if entry and addr2line else dump


def _with_lines(dump: str, entry: int, addr2line: str, subject: AskedProcess) -> str:
    with open(subject.executable, "rb") as program:
        header = program.read(32)
    # The header has the entry point as it was before the program was loaded somewhere.
    shift = entry - int.from_bytes(header[24 : 32 if header[4] == 2 else 28], sys.byteorder)

    def address(call: re.Match[str]) -> int:
        # What is on a stack is where a call returns to, which may be the next line.
        return int(call[2], 16) - shift - (call[1] != "0")

    wanted = {f"{address(call):x}" for call in re.finditer(_UNPLACED, dump) if address(call) > 0}
    said = output_of([addr2line, "-afiC", "-e", subject.executable, *wanted], subject.time_left)
    blocks = re.findall(r"(?m)^0x(\w+)\n((?:(?!0x).*\n)+)", said.decode(errors="replace"))
    # With more than one for an address, the first ones were inlined.
    calls = {int(at, 16): re.findall(r"(.+)\n(.+:\d+).*\n", text) for at, text in blocks}

    def placed(call: re.Match[str]) -> str:
        found = calls.get(address(call), ())
        return "\n".join(f"#{call[1]} {name} () at {at}" for name, at in found) or call[0]

    return re.sub(_UNPLACED, placed, dump)
