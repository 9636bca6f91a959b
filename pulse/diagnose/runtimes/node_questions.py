"""What Node is asked, the cheapest first. node.js is the other half of each question."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from itertools import islice

from pulse.base import units
from pulse.diagnose import printed, sources
from pulse.diagnose.answers import Answer, Frame, Leftover, LeftoverKind, Stack, Wait
from pulse.diagnose.runtimes.model import AskedProcess
from pulse.diagnose.runtimes.node_debugger import Debugger

_REQUESTING = r"\b(fetch|https?(['\"]\))?\.(get|request)|axios(\.\w+)?)\("
_SPAWNING = r"(?<!/\.)\b(spawn|fork|exec|execFile|execa)\("
#: What node.js calls a thing: what it is to a diagnosis, and the call that makes one.
_KINDS: dict[str, tuple[LeftoverKind, str]] = {
    "interval": ("timer", r"\bsetInterval\("),
    "timeout": ("timer", r"\bsetTimeout\("),
    "closing": ("connection", r"\.close\("),
    "request": ("request", _REQUESTING),
    "queued": ("queued", _REQUESTING),
    "unread": ("connection", _REQUESTING),
    "udp": ("server", r"\bcreateSocket\("),
    "child": ("child", _SPAWNING),
    "output": ("request", _SPAWNING),
    "server": ("server", r"\.listen\("),
    "connection": (
        "connection",
        r"\b(connect|create(Connection|Client|Pool))\(|new [\w.]*(Pool|Client|Redis|Socket)\(",
    ),
    "watcher": ("watcher", r"\bwatch(File)?\("),
    "thread": ("thread", r"new [\w.]*(Worker|MessageChannel|Pool|Piscina)\("),
    "stdin": ("stdin", r"\bcreateInterface\(|\bstdin\.(on|resume)\("),
}
#: These listen for TERM only to exit at once.
_NO_CLEAN_UP = r"^node:|/node_modules/(signal-exit|tsx|vite|vitest)/"
_MOST_OPEN, _MOST_WORKERS, _SAMPLES = 12, 16, 3
#: How many times longer it takes to search the heap than to list the scripts.
_SEARCH_COST = 4


def questions(node: Debugger, subject: AskedProcess, answer: Answer) -> Iterator[Answer]:
    """Each answer knows more than the last, and the time may run out after any."""
    began = time.monotonic()
    running, files = _running(node), list(node.own)
    search_s = (time.monotonic() - began) * _SEARCH_COST
    handlers = filter(None, map(node.defined_at, node.listeners("SIGTERM")))
    if cleans_up := any(not re.search(_NO_CLEAN_UP, handler.file) for handler in handlers):
        subject.deadline = min(subject.deadline, subject.early_deadline)
    if not running:
        yield (answer := answer._replace(leftovers=tuple(_open(node))))
        for worker in islice(node.workers(), _MOST_WORKERS):
            # vitest, for one, runs its tests in worker threads.
            if _test(worker) or any(stack.place for stack in _running(worker)):
                yield from questions(worker, subject, answer._replace(leftovers=()))
                return
            if worker.own:
                made = sources.lines_with(files, _KINDS["thread"][1])
                waits = tuple(frame for each in _open(worker) for frame in each.frames)
                left = Leftover("thread", "worker", made + waits[:1])
                yield (answer := answer._replace(leftovers=(*answer.leftovers, left)))
    yield (answer := answer._replace(stacks=running, finished=False if running else None))
    wait: Wait = "unknown" if any(each.wakes for each in answer.leftovers) else "result"
    if test := _test(node):
        faked = any(node.value("fakesTimers", helper=helper) for helper in node.helpers)
        answer = answer._replace(test=test.name, finished=False, fake_timers=faked)
        awaits = (sources.lines_in_block(place, r"\bawait\b") for place in test.frames)
        places = (*(() if running else sources.guesses(next(awaits, []))), *test.frames)
        yield (answer := answer._replace(stacks=running + _as_tasks(places, wait)))
    # The search cannot be called off, and would hold up a handler for TERM.
    if running or (cleans_up and search_s > subject.time_left):
        return
    if tasks := tuple(_tasks(node, wait)) if files else ():
        yield answer._replace(stacks=tasks, finished=False)
    elif test or not (said := subject.context.last_line) or printed.is_under_way(said):
        # What awaits a promise that nothing can settle is garbage, and leaves no trace.
        made = sources.lines_with(files, r"\bnew Promise[(<]")
        lost = _as_tasks([each._replace(guessed=True) for each in made], wait)
        yield answer._replace(stacks=answer.stacks + lost, finished=not test)
    else:
        yield answer._replace(finished=True)


def _running(node: Debugger) -> tuple[Stack, ...]:
    idle, frames = node.value("idleTime"), [node.frame(*call) for call in node.value("stack")]
    stack = Stack("main", tuple(frames), "running", main=True)
    # A loop of awaits is interrupted between its turns, or at the heading of its function.
    for _ in range(_SAMPLES):
        if stack.place and not re.search(r"\basync\b.*\{$", sources.text_at(stack.place)):
            break
        # Once it has idled, what runs next is only some timer's turn.
        paused = node.next_statement() if node.value("idleTime") == idle else None
        if paused is None or node.value("idleTime") != idle:
            break
        stack = stack._replace(frames=paused or stack.frames)
    # Node's own code alone, as when a timer fires, is not a sign of being stuck in it.
    return (stack,) if any(os.path.isabs(each.file) for each in stack.frames) else ()


def _test(node: Debugger) -> Stack | None:
    # A runner catches what its tests throw, and so can be reached from that listener.
    held = (v for each in node.listeners("uncaughtException") for v in node.held_by(each).values())
    candidates = [each for each in held if each.get("type") == "object" and "objectId" in each]
    for helper in node.helpers:
        given = candidates if helper == node.helper else ()
        if found := node.items(node.call("test", *given, helper=helper)):
            name, file = found[0].get("value", ""), found[1].get("value")
            named = (
                sources.lines_with([file], rf"\(\s*['\"`]{re.escape(name)}['\"`]") if file else ()
            )
            defined = [
                place for place in (node.defined_at(found[1]), *named) if place and place.own
            ]
            return Stack(name, tuple(defined[:1]), task=True)
    return None


def _as_tasks(places: Sequence[Frame], wait: Wait) -> tuple[Stack, ...]:
    return tuple(Stack("task", (place,), wait, task=True) for place in places)


def _tasks(node: Debugger, wait: Wait) -> Iterator[Stack]:
    chains: list[tuple[Frame, ...]] = []
    for helper in node.helpers:
        promises = node.instances(node.call("promisePrototype", helper=helper))
        for calls in node.value("awaiting", promises, helper=helper):
            chains.append(tuple(node.frame(*call) for call in calls))
        if any(frame.own for chain in chains for frame in chain):
            break
    for chain in chains:
        # Each async function has a promise of its own, which gives the rest of the same chain.
        part = any(len(c) > len(chain) and c[-len(chain) :] == chain for c in chains)
        if not part and (own := [frame for frame in chain if frame.own]):
            yield Stack(f"task {own[-1].function}".strip(), chain, wait, task=True)


def _open(node: Debugger) -> Iterator[Leftover]:
    scope = node.held_by(node.call("timerMethod"))
    queues = (scope.get(name, {}) for name in ("timerListMap", "immediateQueue"))
    for each in node.items(node.call("open", *queues))[:_MOST_OPEN]:
        what, named, *callbacks = node.items(each)
        (kind, call), name = _KINDS[what["value"]], named.get("value", "")
        defined = list(filter(None, map(node.defined_at, callbacks[:12])))
        called = tuple(place for place in defined if place.own)[:1]
        # Of several calls that are alike, one beside its callback is the likeliest.
        made = sources.lines_with([place.file for place in called], call)
        made = made or sources.lines_with(list(node.own), call)
        if called and (above := [place for place in made if place[:2] <= called[0][:2]]):
            made = (above[-1]._replace(guessed=False),)
        elif not called and (kind == "timer" or len(made) != 1):
            made = _theirs(node, defined, made)
        if kind == "timer":
            when = "every" if what["value"] == "interval" else "after"
            name = f"{when} {units.show_duration(float(name) / 1000)}"
            beats = when == "every" and "clearInterval" not in callbacks[0].get("description", "")
            runners = any(sources.is_runner(place.file) for place in defined)
            yield Leftover(kind, name, () if runners else called + made, not (beats or runners))
        else:
            yield Leftover(kind, name, made + called)


def _theirs(node: Debugger, callbacks: list[Frame], made: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """For what a dependency has opened: the line that uses that package, and a callback of its."""
    theirs = [f for f in callbacks if sources.is_library(f.file)]
    for callback in theirs:
        package = re.search(r".*/node_modules/((?:@[^/]+/)?[^/]+)/", callback.file)
        quoted = package and rf"['\"]{re.escape(package[1])}['\"/]"
        if quoted and (uses := sources.uses_of(list(node.own), quoted)):
            return (*uses, callback)
    return made
