"""What to do next. A command is offered only where it is safe to paste as it stands.

A longer limit is never offered here. That is for a job that was working, and the engine knows.
"""

import os
import re

from pulse.diagnose import printed, runners
from pulse.diagnose.causes import FIRST_CHOSEN_PORT, ProcessFinding, Reason
from pulse.diagnose.context import RunContext
from pulse.diagnose.finished import Finished
from pulse.diagnose.tree import EDITORS, PAGERS, SampleTree, name, program
from pulse.platform.evidence.model import ProcessSample, Target

_LONGEST_COMMAND = 400
_POLLS = "find what it is polling or sleeping for, and why that does not come"
_NEVER_ENDS = "find what should end that wait; more time will not help"
_FIXED = {
    Reason.STOPPED: "find what stops it; `kill -CONT PID` resumes a stopped process",
    Reason.BUSY: "look for an endless loop; if the work is only long, have it print its progress",
    Reason.WATCHING: "run it once, without its watch or follow option, or use `pulse start`",
    Reason.HELPER: "have the test start that server in the background, and stop it afterwards",
    Reason.AWAITED: "give `wait` the pids of the other jobs, or stop the server before it",
    Reason.DEADLOCK: _NEVER_ENDS,
    Reason.BLOCKED: _NEVER_ENDS,
    Reason.UNCALLED: _NEVER_ENDS,
    Reason.BEHIND_HEARTBEAT: "find what should end that wait; its timers will not",
    Reason.FAKE_TIMERS: "advance the fake clock before that await, or use real timers there",
    Reason.POOL_EXHAUSTED: "read or resume() every response, so that its socket is given back",
    Reason.LOCK_CYCLE: "take those locks in the same order everywhere",
    Reason.NEVER_RESOLVED: "find what should settle that await, such as a pool with nothing free",
    Reason.OWN_CONNECTION: "close that connection, or let the handler that serves it return",
    Reason.LOST_RESULT: "find why the worker died; ProcessPoolExecutor would report it",
    Reason.SHARED_DEADLOCK: "look for a worker that died holding the lock; more time will not help",
    Reason.DISK: "check the disk or mount that it uses (`dmesg` shows errors)",
    Reason.SLOW_READER: "read pulse's output as it comes, or send it to a file",
    Reason.SLEEPING: _POLLS,
    Reason.TIMED_WAIT: _POLLS,
    Reason.STDIN: "close its input when there is no more, or give it a file to read",
    Reason.PIPE_FULL: "read the pipe while waiting for the writer, or send its output to a file",
    Reason.PIPE_EMPTY: "make whoever holds the other end write to it or close it",
    Reason.PIPE_HELD: "start that process with its output redirected: `>/dev/null 2>&1 &`",
}
_LEFTOVERS = {
    "thread": "stop that thread or its pool when the work is done",
    "task": "let that task end when it is cancelled: raise CancelledError again",
    "timer": "clear or unref() that timer",
    "server": "close that server when the work is done",
    "connection": "close that connection or its pool when the work is done",
    "request": "abort that request when the work is done",
    "queued": "read or resume() every response, so that its socket is given back",
    "watcher": "close that watcher when the work is done",
    "stdin": "close the readline interface, or pause stdin, when the work is done",
    "child": "stop that process when the work is done",
}
#: By the program that asks, and then its last line.
_QUESTIONS = {
    r"\(Pdb\)$": "remove the breakpoint() or set_trace() that it has stopped at",
    "continue connecting": "add the host's key to known_hosts, or set "
    "StrictHostKeyChecking=accept-new",
    # It asks about a changed file, whatever DEBIAN_FRONTEND says.
    "^dpkg ": "give dpkg --force-confold, or apt-get -o Dpkg::Options::=--force-confold",
}
#: Given no file, these read the terminal.
_READ_FILES = "grep|cat|sed|awk|sort|wc|head|tail|cut|tr|jq|xargs"


def advise(finding: ProcessFinding, tree: SampleTree, context: RunContext, test: str | None) -> str:
    advice = _for_cause(finding, tree, context)
    if not test or advice.startswith("pulse "):
        return advice
    first = advice.partition("; ")[0]
    words = runners.only(context.command, test)
    # Not as the step, which one passing test would mark as done.
    narrower = words and words != list(context.command)
    if narrower and (alone := _propose(context, command=words, step=None)):
        return f"{first}; to run it alone: {alone}"
    limit = next((runner.limit for _, runner in runners.running(tree)), "")
    has_one = any("timeout" in word for word in context.command)
    return f"{first}; {limit} fails a test that hangs" if limit and not has_one else advice


def for_leftover(over: Finished, finding: ProcessFinding, tree: SampleTree) -> str:
    advice = _LEFTOVERS[over.leftover.kind if over.leftover else "child"]
    if finding.reason is Reason.PIPE_FULL:
        advice = "have something read that pipe or queue until the end"
    elif finding.reason is Reason.PIPE_HELD:
        advice += ", or redirect its output: `>/dev/null 2>&1 &`"
    flag = next((runner.force_exit for _, runner in runners.running(tree)), "")
    return f"{advice}; until then, {flag}" if flag else advice


def _for_cause(finding: ProcessFinding, tree: SampleTree, context: RunContext) -> str:
    reason, process, target = finding.reason, finding.process, finding.target or Target("other")
    if reason in (Reason.PROMPT, Reason.QUESTION):
        return _unattended(finding, tree, context)
    if reason in (Reason.LISTENING, Reason.SERVING):
        return _in_background(finding, tree, context)
    if reason.cause == "lock":
        return _for_lock(finding, target, tree)
    if reason is Reason.CONNECTING:
        return f"check that {target.name} is reachable and answering, then run it again"
    if reason is Reason.CONNECTED:
        if target.remote:
            return f"pulse why --pid {target.remote.pid}"
        return "find why the other end is silent; the connection did open"
    if reason is Reason.UNREADABLE and "root" in process.missing:
        return "while it hangs, ask as root: `sudo pulse why --pid PID`"
    if reason is Reason.FIFO:
        return f"start whatever should open the other end of {target.name}"
    if process.dead_children and reason in (Reason.PIPE_EMPTY, Reason.DEADLOCK):
        return "find why that child died; wait with a timeout, and check that it still lives"
    if reason is Reason.PIPE_EMPTY and process.parent in target.peers and target.fd == 0:
        return f"close the input of {program(process)} before waiting for it, or do not wait for it"
    if reason is Reason.WATCHING and runners.running(tree):
        return "run the tests once, without watch mode; most runners do so when CI=true"
    return _FIXED.get(
        reason, "start from where it waits, and its last output; no cause could be read"
    )


def _for_lock(finding: ProcessFinding, target: Target, tree: SampleTree) -> str:
    if finding.reason is Reason.DATABASE_LOCK:
        if target.peers:
            return "commit, roll back or close that connection first; lock_timeout makes this fail"
        return "end the session that has the lock; pg_blocking_pids() in pg_stat_activity names it"
    if finding.reason is Reason.LOCK_FILE:
        return "if whoever made that lock is gone, remove it"
    holder = target.peers[0] if target.peers else None
    if holder in [process.pid for process in tree.ancestors(finding.process)]:
        return "let go of the lock first, or give the inner command another folder or file"
    if holder in tree.by_pid:
        return "have the lock's holder let go first; it is part of the same run"
    return f"pulse why --pid {holder}" if holder else "wait for the holder, then run it again"


def _unattended(finding: ProcessFinding, tree: SampleTree, context: RunContext) -> str:
    waiter, target = program(finding.process), finding.target or Target("terminal")
    family = [finding.process, *tree.ancestors(finding.process)]
    if waiter in PAGERS:
        return _without_pager(finding, tree, context)
    if waiter in EDITORS:
        if any(program(process) == "git" for process in family):
            return "give git the message with -m, or keep the one it has with --no-edit"
        return "supply the text with a flag or a file, so that no editor opens"
    if re.fullmatch(_READ_FILES, waiter) and target.fd == 0:
        return f"{waiter} was given no file, so it reads the terminal; check its arguments"
    if context.attended:
        return "answer it in the terminal, or give the answer with a flag"
    if any("/debconf/" in word for process in family for word in process.argv[:3]):
        return _with_variable("DEBIAN_FRONTEND=noninteractive", family, context)
    if waiter.startswith("npm exec"):
        return _with_variable("npm_config_yes=true", family, context)
    for asked, advice in _QUESTIONS.items():
        if re.search(asked, f"{waiter} {context.last_line}"):
            return advice
    if target.mode == "secret" or re.search(r"(?i)pass(word|phrase)|username", context.last_line):
        return "supply the credential beforehand, by a flag, an agent or a credential helper"
    if waiter in ("apt", "apt-get", "dnf", "yum") and printed.is_prompt(context.last_line):
        return f"give {waiter} -y"
    return "give the answer with a flag or a variable, or run it in a terminal with --pty --stdin"


def _with_variable(setting: str, family: list[ProcessSample], context: RunContext) -> str:
    if any(program(process) == "sudo" for process in family):  # It drops what it inherits.
        return f"put {setting} after sudo"
    return _propose(context, command=["env", setting, *context.command]) or f"set {setting}"


def _without_pager(finding: ProcessFinding, tree: SampleTree, context: RunContext) -> str:
    words, fallback = list(context.command), "turn the pager off, as with PAGER=cat"
    first = os.path.basename(words[0]) if words else ""
    if first == "git":
        return _propose(context, command=[words[0], "--no-pager", *words[1:]]) or fallback
    # One that a shell started pays no heed to PAGER.
    starter = tree.starter(finding.process)
    if (
        not first
        or first in PAGERS
        or not starter
        or program(starter) in ("sh", "bash", "dash", "zsh")
    ):
        return f"leave {program(finding.process)} out of the command"
    return _propose(context, command=["env", "PAGER=cat", "GIT_PAGER=cat", *words]) or fallback


def _in_background(finding: ProcessFinding, tree: SampleTree, context: RunContext) -> str:
    if runners.running(tree):  # `pulse start` is no place for a test suite.
        return "have the test stop its server, or give it a client"
    readers = (t for p in tree.ancestors(finding.process) for t in p.workers if t.id == p.pid)
    if any(t.state == "blocked" and finding.process.pid in t.targets[0].peers for t in readers):
        return "its starter waits for all its output; run it in the background, writing to a file"
    address = finding.target.name if finding.target else ""
    port = re.search(r":(\d+)$", address)
    service = re.sub(r"\W+", "-", name(finding.process).split()[-1].split(".")[0], flags=re.ASCII)
    verb: tuple[str, ...] = ("start", "--name", service.strip("-") or "server")
    # A port that the kernel chose will be another next time.
    if port and int(port[1]) < FIRST_CHOSEN_PORT:
        verb += ("--port", port[1])
    fallback = "a server never finishes; start it with `pulse start`, and stop it when done"
    return _propose(context, verb=verb, name=None) or fallback


def _propose(context: RunContext, **change: object) -> str:
    line = context.again(**change) if context.again and context.command else ""
    return line if len(line) <= _LONGEST_COMMAND else ""
