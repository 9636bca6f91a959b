"""Processes that only finish a command's output, as `sort` does in `exec > >(sort)`."""

import re

from pulse.platform import processes
from pulse.platform.evidence.linux import procfs
from pulse.platform.model import Process

#: With a shell for `>(sleep 1; sort)`. A leaked server may have a closed pipe for its input too.
_FILTERS = r"(ba|z)sh|sort|uniq|tac|tee|cat|[gm]?awk|sed|grep|jq|ts|p?(g|b|ig)z\w*|xz|zstd|lz4|gpg"


def draining(members: list[Process]) -> list[Process]:
    """Those whose input is a pipe that no member writes to any more. Only Linux tells."""

    def link(member: Process, fd: int) -> str:
        return procfs.link(f"/proc/{processes.proc_entry(member.pid)}/fd/{fd}")

    fed = {procfs.link("/proc/self/fd/0"), *(link(each, fd) for each in members for fd in (1, 2))}
    named = (each for each in members if re.fullmatch(_FILTERS, each.name))
    return [each for each in named if (pipe := link(each, 0))[:5] == "pipe:" and pipe not in fed]
