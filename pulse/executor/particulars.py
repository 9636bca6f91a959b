"""What pulse knows about a failure, and its log does not say."""

import os
import re

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.runs.result import Result

_IN_USE = r"(?i)EADDRINUSE|(?:address|port)\b.{0,20} (?:in use|already allocated)|one usage of each"
_PORT = r"(?i)(?:port\W{1,3}|[\w\]:]:| :|', )(\d{1,5})\b(?![:.]\d)"
#: How a runtime says that it ran out of memory, whose limit that is, and how to raise it.
_OUT_OF_MEMORY = (
    ("JavaScript heap out of memory", "Node.js", "NODE_OPTIONS=--max-old-space-size=MEGABYTES"),
    (r"OutOfMemoryError: (?:Java heap|GC overhead)", "Java", "JAVA_TOOL_OPTIONS=-XmxSIZE"),
    (r"Allowed memory size of \d+ bytes exhausted", "PHP", "php -d memory_limit=SIZE"),
    (r"\bNoMemoryError\b", "Ruby", ""),
    (r"^(?:E +)?[\w.]*MemoryError\b(?<!OutOfMemoryError)", "Python", ""),
    (r"^Out of memory(?:!| in perl)", "Perl", ""),
    ("cannot allocate vector of size", "R", ""),
    ("runtime: out of memory", "Go", ""),
    (r"memory allocation of \d+ bytes failed", "Rust", ""),
    ("std::bad_alloc", "C++", ""),
)


def notes(result: Result, last_lines: list[str]) -> list[str]:
    # Where the failures are known, any other error among the last lines was survived.
    known = result.failures and all(each["file"] for each in result.failures)
    lines = [each["message"] for each in result.failures] + ([] if known else last_lines)
    return list(filter(None, (_port_holder(result, lines, last_lines), _memory(result, lines))))


def _port_holder(result: Result, lines: list[str], last_lines: list[str]) -> str | None:
    if not (complaints := [line for line in lines if re.search(_IN_USE, line)]):
        return None
    from pulse.platform import ports
    from pulse.runs import port_holders

    # Python and Java do not say which port, but the command, a line nearby or $PORT often does.
    variables = [os.environ.get(name, "") for name in ("PORT", "SERVER_PORT")]
    nearby = re.findall(r"\b\d{4,5}\b", " ".join([*result.command, *last_lines, *variables]))
    named = re.findall(_PORT, "\n".join(complaints))
    held = {str(each.port): each for each in ports.listeners()}
    for port in named or nearby:
        if port in held:
            holder = port_holders.identify(held[port], Workspace.find(result.cwd))
            return f"port {port} is held by {port_holders.name(holder)}"
    return None


def _memory(result: Result, lines: list[str]) -> str | None:
    for sign, runtime, setting in _OUT_OF_MEMORY:
        if any(re.search(sign, line) for line in lines):
            peak = units.show_size(result.peak_memory_bytes)
            used = f", with the run at {peak}" if result.peak_memory_bytes else ""
            limit = f"; it has a limit of its own, which {setting} raises" if setting else ""
            return f"{runtime} ran out of memory{used}{limit}"
    return None
