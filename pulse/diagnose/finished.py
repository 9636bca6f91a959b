"""Tell work that is over, and is only kept alive by a leftover, from work that is under way."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pulse.diagnose import printed, runners
from pulse.diagnose.answers import Answer, Leftover
from pulse.diagnose.by_stacks import is_unannounced
from pulse.diagnose.causes import ProcessFinding, Reason
from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree, program
from pulse.platform.evidence.model import ProcessSample

_NOT_ITS_DOING = (Reason.DISK, Reason.SLOW_READER, Reason.LOCK_CYCLE)
#: What passes output on, and has no work of its own.
_FILTERS = ("tee", "cat", "sed", "awk", "grep", "tail", "ts")
#: Ages are counted in ticks of 10 ms.
_TICKS_S = 0.02


class Finished(NamedTuple):
    tests: bool
    #: The process that did the work, if it is still there.
    worker: ProcessSample | None
    #: What keeps that process alive. None where the culprit is another, which was left running.
    leftover: Leftover | None


def tests_are_over(tree: SampleTree, context: RunContext) -> bool:
    """Whether the output ends with a runner's totals, and nothing has been started since."""
    alive: list[runners.Runner | None] = [runner for _, runner in runners.running(tree)]
    totals = all(runners.printed_totals(context.tail, runner) for runner in alive or [None])
    return totals and _nothing_since(tree, context)


def _nothing_since(tree: SampleTree, context: RunContext) -> bool:
    ages = (process.age_s for process in tree if process.pid not in tree.orphans)
    return context.quiet_s is None or all(age > context.quiet_s + _TICKS_S for age in ages)


def finished(
    culprit: ProcessFinding, tree: SampleTree, context: RunContext, answers: Mapping[int, Answer]
) -> Finished | None:
    if culprit.reason is Reason.PROMPT and _only_keeps_stdin(culprit, tree, context, answers):
        return Finished(tests_are_over(tree, context), culprit.process, Leftover("stdin"))
    if culprit.reason.cause in ("stopped", "input") or culprit.reason in _NOT_ITS_DOING:
        return None
    family = [culprit.process, *tree.ancestors(culprit.process)]
    runner = next((process for process in family if runners.runner_of(process.argv)), None)
    answer = answers.get(culprit.process.pid, Answer(culprit.process.pid))
    said = ((process, answers[process.pid]) for process in family if process.pid in answers)
    worker = next((p for p, its in said if _has_returned(p, its, culprit, context)), None)
    # A script that ran the tests may have gone on to something else.
    under_way = answer.finished is False and not runner and culprit.reason.cause != "server"
    tests = tests_are_over(tree, context) and not under_way
    # Threads may be all of a script's work, and a runner may have coverage to merge.
    if culprit.reason.cause in ("busy", "lock") and not (tests and worker):
        return None
    if culprit.reason is Reason.PIPE_HELD and _go_test_is_alone(culprit.process, tree):
        return Finished(True, None, None)
    if not (tests or worker or _said_goodbye(culprit, answer, tree, context)):
        return None
    if culprit.reason is Reason.PIPE_HELD:
        return Finished(tests, None, None)
    worker = worker or runner
    if worker and worker.pid != culprit.process.pid:
        return Finished(tests or bool(runner), worker, None)
    if not worker and (culprit.process.pid in tree.orphans or _began_first(culprit, tree, tests)):
        return Finished(tests, None, None)
    return Finished(tests or bool(runner), culprit.process, _leftover(culprit, answer))


def _only_keeps_stdin(
    culprit: ProcessFinding, tree: SampleTree, context: RunContext, answers: Mapping[int, Answer]
) -> bool:
    """An event loop still listens to the terminal, though it has asked nothing."""
    answer, line = answers.get(culprit.process.pid), context.last_line
    if not (answer and answer.finished) or printed.is_prompt(line) or "press" in line.lower():
        return False
    closed = printed.is_closing(line) and not printed.says_it_serves(context.tail)
    return closed or tests_are_over(tree, context)


def _go_test_is_alone(process: ProcessSample, tree: SampleTree) -> bool:
    """It prints nothing until the pipe of its last test binary is closed."""
    return (program(process), *process.argv[1:2]) == ("go", "test") and not tree.children(process)


def _began_first(culprit: ProcessFinding, tree: SampleTree, tests: bool) -> bool:
    """A helper that a script started in the background, and is now waiting for."""
    return tests and culprit.reason.cause == "server" and bool(tree.starter(culprit.process))


def _has_returned(
    process: ProcessSample, answer: Answer, culprit: ProcessFinding, context: RunContext
) -> bool:
    """The runtime says that the main program has. But the work may have been handed on."""
    if not answer.finished or sum(stack.wait == "lock" for stack in answer.stacks) > 1:
        return False
    testing = bool(runners.runner_of(process.argv))
    if culprit.reason.cause in ("server", "file-watch") and printed.says_it_serves(context.tail):
        return testing and culprit.reason.cause == "server"
    if any(not stack.task for stack in answer.stacks):
        return True
    # An event loop's main program returns at once, and its callbacks do the work.
    owed = any(target.traffic and target.traffic.owed for target in process.targets)
    if owed or any(leftover.kind == "request" for leftover in answer.leftovers):
        return False
    timers = [one for one in answer.leftovers if one.kind == "timer"]
    if any(not (timer.wakes or timer.repeats) for timer in timers):
        return False  # A runner's time limit, which is set while a test or a hook runs.
    if printed.is_closing(context.last_line):
        return True
    if printed.is_under_way(context.last_line) or any(stack.task for stack in answer.stacks):
        return False
    if culprit.process.pid != process.pid:  # A helper that is waiting for its next order.
        asks = culprit.reason is Reason.PIPE_EMPTY and culprit.process.parent == process.pid
        return asks and bool(context.last_line)
    # A timer that is minutes off, and that nothing awaits, is a time limit that was not cleared.
    left_set = any(re.search(r"every|\d[mhd](?!s)", timer.name) for timer in timers)
    reported = testing and not context.last_line.startswith(("▶", "# Subtest", "TAP"))
    lingers = left_set or culprit.reason is Reason.DEADLOCK  # That is, on an idle worker thread.
    if culprit.reason is Reason.LISTENING:
        lingers |= reported or (not testing and is_unannounced(culprit, context))
    elif culprit.reason is Reason.WATCHING:
        lingers |= reported or not (testing or "watch" in " ".join(process.argv).lower())
    return culprit.reason is Reason.CONNECTED or (lingers and bool(context.last_line))


def _said_goodbye(
    culprit: ProcessFinding, answer: Answer, tree: SampleTree, context: RunContext
) -> bool:
    """Where no runtime could be asked, go by the last words and by what is waited for."""
    if answer.finished is False or not printed.is_closing(context.last_line):
        return False
    if not _nothing_since(tree, context) or printed.says_it_serves(context.tail[-3:]):
        return False
    if culprit.reason is Reason.PIPE_HELD:
        return program(culprit.process) in _FILTERS
    if culprit.reason is Reason.CONNECTED:
        return bool(culprit.target and culprit.target.is_idle)
    joins = culprit.reason is Reason.DEADLOCK and len(culprit.process.workers) > 1
    return joins or culprit.reason is Reason.LISTENING


def _leftover(culprit: ProcessFinding, answer: Answer) -> Leftover:
    """As the runtime names it, or else as the wait shows it."""
    name = culprit.target.name if culprit.target else ""
    in_loop = culprit.thread is not None and culprit.thread.state == "polling"
    seen = {
        Reason.LISTENING: Leftover("server", name),
        Reason.AWAITED: Leftover("server", name),
        Reason.SERVING: Leftover("server", name),
        Reason.CONNECTED: Leftover("connection", name),
        Reason.CONNECTING: Leftover("connection", name),
        Reason.OWN_CONNECTION: Leftover("connection", name),
        Reason.WATCHING: Leftover("watcher", name),
        Reason.SLEEPING: Leftover("timer" if in_loop else "thread"),
        Reason.TIMED_WAIT: Leftover("timer" if in_loop else "thread"),
    }.get(culprit.reason, Leftover("thread"))
    named = sorted(answer.leftovers, key=lambda one: (one.kind != seen.kind, not one.frames))
    return named[0]._replace(name=named[0].name or seen.name) if named else seen
