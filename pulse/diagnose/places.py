"""From all that the runtimes said to the few lines of the user's code that matter."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile, zip_longest

from pulse.base import secrets
from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Stack
from pulse.diagnose.context import Place
from pulse_io.text import one_line

_MOST_PLACES, _MOST_THREADS, _MOST_FRAMES = 8, 4, 12


def places(answers: Sequence[Answer], cwd: str) -> list[Place]:
    """The processes take turns, so that a parent is named as well as its many children."""
    # The script that started it all is worth one line, but is seldom the first thing to read.
    scripts = [each for each in answers[1:] if not has_calls(each) and not each.leftovers]
    programs = [each for each in answers if each not in scripts]
    waits = list(_in_turns([[(f, each.pid) for f in _waits(each)] for each in programs]))
    callers = list(_in_turns([[(f, each.pid) for f in _callers(each)] for each in programs]))
    scripts.sort(key=lambda each: -each.pid)  # The youngest is the nearest to the wait.
    starts = [(f, each.pid) for each in scripts for f in (*_waits(each), *_callers(each)[:1])]
    found: dict[tuple[str, int], Place] = {}
    for frame, pid in chain(waits, callers[:1], starts, callers[1:]):
        if len(found) < _MOST_PLACES and (frame.file, frame.line) not in found:
            found[frame.file, frame.line] = Place(
                file=_shown(frame, cwd),
                line=frame.line,
                function=one_line(frame.function.replace(".<locals>", ""), 100),
                pid=pid,
                source=secrets.shared_line(sources.text_at(frame), 160),
            )
            if frame.guessed:
                found[frame.file, frame.line]["guessed"] = True
    return list(found.values())


def has_calls(answer: Answer) -> bool:
    """False if all that is known is a line of a script."""
    return any(frame.function for stack in answer.stacks for frame in stack.frames)


def has_own_line(answer: Answer) -> bool:
    return any(frame.own for frame in _waits(answer))


def _in_turns(lists: list[list[tuple[Frame, int]]]) -> Iterator[tuple[Frame, int]]:
    return filter(None, chain.from_iterable(zip_longest(*lists)))


def _by_interest(answer: Answer) -> list[Stack]:
    """What spins or wants a lock; then what the program waits on; idle helpers last."""
    looping = any(stack.task and stack.place for stack in answer.stacks)

    def rank(stack: Stack) -> tuple[bool, ...]:
        # The thread of an event loop only shows where the loop was started.
        only_a_loop = looping and not stack.task and stack.wait in ("io", "timer", "unknown")
        stuck = stack.wait in ("lock", "running")
        return only_a_loop, not stuck, not stack.main, stack.wait == "timer", stack.daemon

    return sorted(answer.stacks, key=rank)


def _waits(answer: Answer) -> list[Frame]:
    ranked = [stack for stack in _by_interest(answer) if stack.place]
    # Many workers must not crowd out the thread that waits for them all.
    waits = list(dict.fromkeys(stack.place for stack in ranked))
    main = next((stack.place for stack in ranked if stack.main), None)
    left = chain.from_iterable(zip_longest(*(each.frames for each in answer.leftovers)))
    frames = [*left, *waits] if answer.finished else [*waits[:2], main, *waits[2:], *left]
    found = sorted(dict.fromkeys(filter(None, frames)), key=lambda f: (not f.own, f.guessed))
    return found or _in_dependency(answer)


def _in_dependency(answer: Answer) -> list[Frame]:
    """With none of the user's code involved, it is some installed package that hangs."""
    stacks = (s for s in _by_interest(answer) if s.main or s.wait in ("lock", "result", "running"))
    theirs = ([f for f in stack.frames if sources.is_library(f.file)] for stack in stacks)
    return [frames[0] for frames in theirs if frames][:2]


def _callers(answer: Answer) -> list[Frame]:
    callers = ([f for f in stack.frames if f.own][1:] for stack in _by_interest(answer))
    return list(filter(None, chain.from_iterable(zip_longest(*callers))))


def stack_lines(answer: Answer, cwd: str) -> list[str]:
    """The main thread first, and in each the innermost call first."""
    stacks = sorted((s for s in answer.stacks if s.frames), key=lambda s: (not s.main, s.task))
    lines: list[str] = []
    for stack in stacks[:_MOST_THREADS]:
        if lines:
            lines.append(f"thread {stack.name}:")
        for frame in _telling(stack)[:_MOST_FRAMES]:
            path = _shown(frame, cwd) if frame.own else os.path.basename(frame.file)
            lines.append(f"{frame.function} ({path}:{frame.line})" if path else frame.function)
    return [one_line(line, 120) for line in lines]


def _telling(stack: Stack) -> list[Frame]:
    """From the program's call into a library, out to the test runner if there is one."""
    first = max(stack.frames.index(stack.place) - 1, 0) if stack.place else 0
    below_runner = takewhile(lambda f: not sources.is_runner(f.file), stack.frames[first + 1 :])
    return [stack.frames[first], *below_runner]


def dump(answer: Answer) -> str:
    """All of it: in the runtime's own words, if it has any."""
    lines = []
    for stack in answer.stacks:
        lines.append(f"{stack.name}:")
        lines += [f"  {frame.file}:{frame.line}  {frame.function}" for frame in stack.frames]
    for left in answer.leftovers:
        at = "".join(f", {frame.file}:{frame.line}" for frame in left.frames)
        lines.append(f"open: {left.kind} {left.name}{at}")
    return answer.dump or "\n".join(lines)


def _shown(frame: Frame, cwd: str) -> str:
    return frame.file.removeprefix(os.path.join(cwd, "")) if cwd else frame.file
