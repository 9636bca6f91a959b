"""Processes that only finish a command's output, as `sort` does in `exec > >(sort)`."""

import re

from pulse.platform import processes
from pulse.platform.evidence.linux import procfs
from pulse.platform.model import Process

#: A leaked server may have a closed pipe for its input too, so only these are waited for.
_FILTERS = r"sort|uniq|tac|tee|cat|[gm]?awk|sed|grep|jq|ts|gzip|pigz|p?bzip2|xz|zstd|lz4|gpg"
#: PF_FORKNOEXEC, among a process's flags.
_ONLY_FORKED = 0x40


def draining(members: list[Process]) -> list[Process]:
    """Those whose input is a pipe that no member writes to any more. Only Linux tells."""

    def link(member: Process, fd: int) -> str:
        return procfs.link(f"/proc/{processes.proc_entry(member.pid)}/fd/{fd}")

    fed = {procfs.link("/proc/self/fd/0"), *(link(each, fd) for each in members for fd in (1, 2))}
    # The pipe is checked first: it rules out systems on which /proc cannot be read.
    unfed = (each for each in members if (pipe := link(each, 0))[:5] == "pipe:" and pipe not in fed)
    return [each for each in unfed if re.fullmatch(_FILTERS, each.name) or _is_subshell(each)]


def _is_subshell(member: Process) -> bool:
    """As in `>(sleep 1; sort)`. A shell that was started on a script of its own is none."""
    flags = int(procfs.stat_field(processes.proc_entry(member.pid), 9) or 0)
    return member.name in ("bash", "zsh") and bool(flags & _ONLY_FORKED)
