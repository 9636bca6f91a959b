"""Take out the timers that only watch the work, and so cannot be what it is waiting for.

`go test` has a ten-minute alarm, Rust's harness wakes to report a slow test, and npm turns its
spinner. Taken at face value, each would make a deadlock beneath it look like sleep.
"""

import re
from collections.abc import Callable

from pulse.diagnose import printed, runners
from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree, name, program
from pulse.platform.evidence.model import ProcessSample, Thread

#: These run another program and wait for it, for as long as it takes.
_LAUNCHERS = r"(go|cargo|ninja|npx|(p?npm|yarn)( .*)?|node (p?npm|yarn)(-cli)?\.c?js)"
_TIMEOUT = r"timeout (?:(?:-[ks]|--kill-after|--signal) \S+ |-\S+ )*+(\d+(?:\.\d+)?)([smhd]?) "
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_RUST_WARNS_S = 60
#: A worker's command line, or the title that it takes if setproctitle is installed.
_XDIST_WORKER = r"exec\(eval\(sys\.stdin\.readline\(\)\)\)|^\[pytest-xdist "
_XDIST_POLLS_S = 2
#: How far a process's age may be from its runner's own count.
_SLACK_S = 0.1


def without_watchdogs(tree: SampleTree, context: RunContext) -> SampleTree:
    return SampleTree(_without(process, tree, context) for process in tree)


def _without(process: ProcessSample, tree: SampleTree, context: RunContext) -> ProcessSample:
    if _only_launches(process, tree, context):
        threads = (
            thread._replace(state="sleeping", timed=True) if thread.state == "running" else thread
            for thread in process.threads
        )
        # cargo handles USR1, but only to interrupt a thread of its own.
        idle = process._replace(threads=tuple(threads), spins=True, expects_signal=False)
        return untimed(idle, lambda _: True)
    if _outlasts_the_run(process, context):
        return process._replace(alarmed=False, expects_signal=False)
    # esbuild, as the helper of a bundler or a test runner, pings its parent every second.
    if _has_only_go_alarm(process) or (program(process) == "esbuild" and "--ping" in process.argv):
        return untimed(process, lambda _: True)
    if _is_rust_harness(process, context) or _polls_xdist_workers(process, tree):
        return untimed(process, lambda thread: thread.id == process.pid)
    return process


def untimed(process: ProcessSample, chosen: Callable[[Thread], bool]) -> ProcessSample:
    def strip(thread: Thread) -> Thread:
        if not (thread.timed and chosen(thread)):
            return thread
        state = "parked" if thread.state == "sleeping" else thread.state
        return thread._replace(state=state, timed=False, timeout_s=None, due_s=None, ticking=True)

    return process._replace(threads=tuple(map(strip, process.threads)))


def _only_launches(process: ProcessSample, tree: SampleTree, context: RunContext) -> bool:
    if not any(re.fullmatch(_LAUNCHERS, each) for each in (program(process), name(process))):
        return False
    if below := tree.below(process):
        # A helper that waits for its next order says nothing of what the launcher is doing.
        pipes = (target for each in below for target in each.targets if target.kind != "lock")
        return not any(process.pid in target.peers for target in pipes)
    asks = any(target.kind == "terminal" for target in process.targets)
    return asks and printed.is_prompt(context.last_line)


def _outlasts_the_run(process: ProcessSample, context: RunContext) -> bool:
    """Whether it is a `timeout` that is due only after the run's own limit."""
    given = re.match(_TIMEOUT, " ".join([program(process), *process.argv[1:8]]))
    if not given or context.time_left_s is None:
        return False
    return float(given[1]) * _UNITS[given[2] or "s"] - process.age_s > context.time_left_s


def _has_only_go_alarm(process: ProcessSample) -> bool:
    """Go waits for its earliest timer. If that is the test's alarm, there is no other."""
    given = "".join(re.findall(r"-test\.timeout[= ](\S+)", " ".join(process.argv))[-1:])
    parts = re.findall(r"(\d+(?:\.\d+)?)(h|ms|m|s)", given)
    limit = sum(float(number) * _UNITS[unit] for number, unit in parts)
    timed = [thread for thread in process.workers if thread.timed]
    due = [thread.due_s for thread in timed if thread.state == "polling"]
    # The one other thread that may have a timeout is the runtime's monitor.
    if not limit or len(due) != 1 or due[0] is None or len(timed) > 2:
        return False
    return process.age_s + due[0] >= limit - _SLACK_S


def _is_rust_harness(process: ProcessSample, context: RunContext) -> bool:
    if len(process.workers) < 2:
        return False
    main, *tests = process.workers
    if main.due_s is None or main.call != "futex":
        return False
    in_deps = re.search(r"/deps/\w+-[0-9a-f]{16}$", "".join(process.argv[:1]))
    begun = any(re.fullmatch(r"running \d+ tests?", line) for line in context.tail)
    warns = main.due_s <= _RUST_WARNS_S <= process.age_s + main.due_s + _SLACK_S
    # Each test has a thread that bears its name.
    return bool(in_deps or begun) and warns and any(test.name != main.name for test in tests)


def _polls_xdist_workers(process: ProcessSample, tree: SampleTree) -> bool:
    """pytest's main thread wakes only to see whether any of them is left."""
    if not (process.workers and runners.runner_of(process.argv)):
        return False
    main = process.workers[0]
    polls = main.call == "futex" and main.due_s is not None and main.due_s <= _XDIST_POLLS_S
    return polls and any(re.search(_XDIST_WORKER, " ".join(c.argv)) for c in tree.children(process))
