"""What to do next. A command is offered only where it is safe to paste as it stands."""

import os
import re

from pulse.diagnose.causes import Finding, Reason
from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree, name, program
from pulse.diagnose.wording import EDITORS, PAGERS
from pulse.platform.evidence.model import Target

_LONGEST_COMMAND = 400
_FIXED = {
    Reason.STOPPED: "find what stops it; `kill -CONT PID` resumes a stopped process",
    Reason.BUSY: "if the work is this long, raise the limit; if not, look for an endless loop",
    Reason.WATCHING: "run it once, without its watch or follow option, or use `pulse start`",
    Reason.DEADLOCK: "a longer limit will not help; find the lock, queue or join that never ends",
    Reason.SHARED_DEADLOCK: "a longer limit will not help; look for a worker that died or a lock "
    "that was never released",
    Reason.DISK: "check the disk or mount that it uses (`dmesg` shows errors)",
    Reason.SLOW_READER: "read pulse's output as it comes, or send it to a file",
    Reason.SLEEPING: "if it polls, check what it is waiting for; if not, raise the limit",
    Reason.TIMED_WAIT: "if it polls, check what it is waiting for; if not, raise the limit",
    Reason.STDIN: "close its input when there is no more, or give it a file to read",
    Reason.PIPE_FULL: "read the pipe while waiting for the writer, or send its output to a file",
    Reason.PIPE_EMPTY: "make whoever holds the other end write to it or close it",
}


def advise(finding: Finding, tree: SampleTree, context: RunContext) -> str:
    reason, target = finding.reason, finding.target or Target("other")
    if reason in (Reason.PROMPT, Reason.PASSWORD):
        return _unattended(finding, tree, context)
    if reason.cause == "server":
        return _in_background(finding, context)
    if reason.cause == "lock":
        holder = target.peers[0] if target.peers else None
        if holder in tree.by_pid:
            return "the lock's holder is part of the same run; have it let go first"
        return f"pulse why --pid {holder}" if holder else "wait for the holder, then run it again"
    if reason.cause == "network":
        return f"check that {target.name} is reachable and answering, then run it again"
    if reason is Reason.UNREADABLE and "root" in finding.process.missing:
        return "while it hangs, ask as root: `sudo pulse why --pid PID`"
    if reason is Reason.FIFO:
        return f"start whatever should open the other end of {target.name}"
    return _FIXED.get(reason, "read the end of its output; the evidence does not show a cause")


def _unattended(finding: Finding, tree: SampleTree, context: RunContext) -> str:
    words, waiter = list(context.command), program(finding.process)
    is_git = bool(words) and os.path.basename(words[0]) == "git"
    if waiter in PAGERS:
        fallback = "turn the pager off, as with PAGER=cat"
        if is_git:
            return _propose(context, command=[words[0], "--no-pager", *words[1:]]) or fallback
        if not words or os.path.basename(words[0]) in PAGERS or _is_piped(finding, tree):
            return f"leave {waiter} out of the command"
        return _propose(context, command=["env", "PAGER=cat", "GIT_PAGER=cat", *words]) or fallback
    if waiter in EDITORS:
        if any(program(process) == "git" for process in tree.ancestors(finding.process)):
            return "give git the message with -m, or keep the one it has with --no-edit"
        return "supply the text with a flag or a file, so that no editor opens"
    if context.attended:
        return "answer it in the terminal, or give the answer with a flag"
    if re.search(r"(?i)pass(word|phrase)|username", context.last_line):
        return "supply the credential beforehand, by a flag, an agent or a credential helper"
    return "give the answer with a flag (often --yes), or run it in a terminal with --pty --stdin"


def _is_piped(finding: Finding, tree: SampleTree) -> bool:
    """Whether a shell started the pager, which then pays no heed to PAGER."""
    starter = tree.starter(finding.process)
    return not starter or program(starter) in ("sh", "bash", "dash", "zsh")


def _in_background(finding: Finding, context: RunContext) -> str:
    address = finding.target.name if finding.target else ""
    port = re.search(r":(\d+)$", address)
    service = re.sub(r"\W+", "-", name(finding.process).split()[-1].split(".")[0], flags=re.ASCII)
    verb: tuple[str, ...] = ("start", "--name", service.strip("-") or "server")
    # A port that the kernel chose will be another next time.
    if port and int(port[1]) < 32768:
        verb += ("--port", port[1])
    fallback = "a server never finishes; start it with `pulse start`, and stop it when done"
    return _propose(context, verb=verb, name=None) or fallback


def _propose(context: RunContext, **change: object) -> str:
    line = context.again(**change) if context.again and context.command else ""
    return line if len(line) <= _LONGEST_COMMAND else ""
