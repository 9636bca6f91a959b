"""Signs that a process has arranged to be woken, where the kernel shows none."""

import os
import re

from pulse.platform.evidence.linux import procfs
from pulse.platform.evidence.model import ProcessSample

_SCRIPTS = (".py", ".pl", ".t", ".rb", ".php", ".sh")
#: `signal.alarm(30)`, `alarm(LIMIT)`, and the Perl that stands in for `timeout`.
_SETS_ALARM = r"\balarm(?:[( ](\d+)|\([\w$]| shift| \$)"
#: The JVM loads this class when its program first handles a signal.
_JVM_HANDLER = b"sun/misc/Signal$InternalMiscHandler"
#: glibc begins each of malloc's arenas at a multiple of this. The Java heap lies far below them.
_ARENA, _LOWEST_ARENA = 1 << 26, 1 << 40
_MOST_BYTES = 1 << 26


def with_hidden_wakers(process: ProcessSample) -> ProcessSample:
    is_jvm = any(thread.name == "VM Thread" for thread in process.threads)
    return process._replace(
        alarm_s=shortest_alarm(_program_text(process)),
        handles_stop=process.handles_stop or (is_jvm and _has_java_handler(process.pid)),
    )


def shortest_alarm(text: str) -> float | None:
    """Only root sees a pending alarm(), in /proc/timer_list, and not whose it is."""
    lengths = (int(digits[:9] or 0) for digits in re.findall(_SETS_ALARM, text) if digits != "0")
    return min(lengths, default=None)


def _program_text(process: ProcessSample) -> str:
    named = (word for word in process.argv[1:3] if word.endswith(_SCRIPTS))
    paths = (os.path.join(f"/proc/{process.pid}/cwd", word) for word in named)
    scripts = (procfs.read(path, 1 << 18) for path in paths if os.path.isfile(path))
    return " ".join([*process.argv, *(script.decode(errors="replace") for script in scripts)])


def _has_java_handler(pid: int) -> bool:
    """The JVM catches HUP and TERM in any case, so look among the names of its classes."""
    room = _MOST_BYTES
    for start, end, permissions, path in procfs.mappings(pid):
        if permissions == "rw-p" and not path and start % _ARENA == 0 and start >= _LOWEST_ARENA:
            if _JVM_HANDLER in (found := procfs.memory(pid, start, min(end - start, room))):
                return True
            room -= len(found)
    return False
