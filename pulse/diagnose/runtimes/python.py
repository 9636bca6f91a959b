"""Python: threads through py-spy, tasks from its memory, and failing those a traceback."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Leftover, Stack, Wait, kernel_wait
from pulse.diagnose.runtimes import pytest
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.diagnose.tools import output_of
from pulse.platform import evidence, inside, processes

_READER = os.path.join(evidence.__path__[0], "linux", "python_stacks.py")
_EVENT_LOOP = r"[/\\](asyncio|trio|uvloop)[/\\]"
#: The outermost call of a main thread whose program has not returned. Any other is an exit handler.
_ENTRIES = ("<module>", "_run_module_as_main", "_bootstrap")
#: What the innermost line says of a wait, where the kernel does not.
_WAITS: dict[str, Wait] = {
    r"\bsleep\(|\.acquire\(True, timeout\)": "timer",
    r"\b(waiter|lock)\.acquire\(|_handle\.join\(|queue\.get\(block=True\)": "result",
    r"\.acquire\(\)|^with [\w., ]+:|_semlock\.__enter__": "lock",
    r"\.(recv\w*|read\w*|accept|select|poll|send\w*|write|connect|waitpid)\(": "io",
}
#: A library's thread has none of the user's code on its stack. This is how such a thread is made.
_MAKERS = {
    "queues.py": r"(?<!queue\.)(?<!asyncio\.)\b(Joinable)?Queue\(",
    "socketserver.py": r"\.serve_forever\b",
    "futures": r"PoolExecutor\(",
    "self.finished.wait": r"\bTimer\(",
    "threading.py": r"\bThread\((?!.*daemon=True)",
}
_MOST_SEARCHES = 6
_ABSENT, _REFUSED = "py-spy is not installed", "this system does not let py-spy read it"
_TRACEBACK = r"Traceback \(most recent call last\):\r?\n(?:[ \t].*\n)+"
_CHAINED = r"\r?\nDuring handling of the above exception, another exception occurred:\s+"
_INTERRUPTED = (
    rf"(?:{_TRACEBACK}\S*(?:CancelledError|WouldBlock).*\n{_CHAINED})*"
    rf"(?:Process \S+:\r?\n|Exception ignored .*\n)?{_TRACEBACK}\S{{0,9}}KeyboardInterrupt.*\n"
)

#: Its id in the system, its name, and the file, line and function of each call.
Thread = tuple[int, str, list[tuple[str, int, str]]]


def py_spy() -> str | None:
    # Beside our interpreter first: pipx and uv put only pulse's own command on PATH.
    folders = [os.path.dirname(sys.executable), *os.get_exec_path()]
    return shutil.which("py-spy", path=os.pathsep.join(filter(os.path.isabs, folders)))


def _read(subject: AskedProcess, answer: Answer) -> Answer:
    if not answer.stacks:  # It may have got this far before.
        try:
            threads = _spied(subject)
        except NoAnswer:
            # Yama refuses py-spy, which is only a sibling of the process. pulse is its ancestor.
            if not (threads := [(id_, "", at) for id_, at in _from_memory(subject, "threads")]):
                raise
        answer = _with_threads(answer, threads, subject)
    if _runs_a_loop(answer):
        subject.answer = answer._replace(missing="there was no time to read its tasks")
        if not (tasks := tuple(_tasks(subject, answer))) and not subject.time_left:
            return subject.answer
        answer = answer._replace(stacks=tasks + answer.stacks)
    return _after_main_task(answer)


def _after_main_task(answer: Answer) -> Answer:
    """asyncio.run cancels the other tasks and waits for them, and then for its threads."""
    frames = (each for stack in answer.stacks if stack.main for each in stack.frames)
    if not any(f.function.endswith("close") and f.file.endswith("runners.py") for f in frames):
        return answer
    left = (s for s in answer.stacks if s.place and not s.main)
    leftovers = (Leftover("task" if s.task else "thread", s.name, s.places) for s in left)
    # What a test has run that way is not all of the work.
    return answer if answer.test else answer._replace(finished=True, leftovers=tuple(leftovers))


def _spied(subject: AskedProcess) -> list[Thread]:
    if not (tool := py_spy()):
        raise NoAnswer(_ABSENT)
    # Without --nonblocking it would stop the process. With it, a busy one may need several tries.
    words = [tool, "dump", "--nonblocking", "--json", "--pid", str(subject.pid)]
    for _ in range(3):
        said = output_of(words, subject.time_left).decode(errors="replace")
        if not said:
            raise NoAnswer("py-spy did not answer in time")
        if re.search(r"(?i)permission denied|requires root", said[:500]):
            raise NoAnswer(_REFUSED)
        if said.startswith("["):
            return [
                (
                    thread.get("os_thread_id") or 0,
                    thread["thread_name"] or "",
                    [(each["filename"], each["line"], each["name"]) for each in thread["frames"]],
                )
                for thread in json.loads(said)
            ]
    raise NoAnswer(f"py-spy could not read it: {said.splitlines()[0]}")


def _from_memory(subject: AskedProcess, what: str) -> list[Any]:
    if (memory := inside.open_memory(subject.pid)) is None:
        return []
    try:
        given = [what, str(processes.proc_entry(subject.pid)), str(memory)]
        words = [subject.executable, "-I", "-S", _READER, *given]
        said = output_of(words, subject.time_left, keep=[memory])
    finally:
        os.close(memory)
    return list(json.loads(said)) if said.startswith(b"[") else []


def _with_threads(answer: Answer, threads: list[Thread], subject: AskedProcess) -> Answer:
    kernel = {thread.id: thread for thread in subject.process.threads}
    stacks = []
    for id_, name, calls in threads:
        frames = _since_fork([sources.frame(*call, subject.folder) for call in calls])
        main = name == "MainThread" or id_ == subject.pid or len(threads) == 1
        wait = _wait(frames, kernel_wait(kernel.get(subject.pid if main else id_)))
        stacks.append(Stack(name or str(id_), frames, wait, main))
    first = next((stack for stack in stacks if stack.main), None)
    finished = first and not (first.frames and first.frames[-1].function.endswith(_ENTRIES))
    # A worker that is exiting has not finished the job, but is held up in the same ways.
    held_up = finished or (first and any(f.function == "_exit_function" for f in first.frames))
    others = [stack for stack in stacks if held_up and stack.frames and not stack.main]
    left = [
        Leftover("thread", s.name, s.places or (_makers(s, subject) if n < _MOST_SEARCHES else ()))
        for n, s in enumerate(others)
    ]
    left.sort(key=lambda leftover: not leftover.frames)
    return answer._replace(stacks=tuple(stacks), finished=finished, leftovers=tuple(left))


def _makers(thread: Stack, subject: AskedProcess) -> tuple[Frame, ...]:
    files = subject.project.ending_in(".py")
    for each in reversed(thread.frames):
        if package := re.search(r"-packages[/\\](\w+)", each.file):
            return sources.uses_of(files, rf"^\s*(from|import) {package[1]}\b")
    signs = " ".join(f"{each.file} {sources.text_at(each)}" for each in thread.frames)
    calls = [call for sign, call in _MAKERS.items() if sign in signs]
    # Unless it was given a name, it has that of its target.
    if target := re.fullmatch(r"Thread-\d+ \((\w+)\)", thread.name):
        calls.insert(0, rf"\btarget=.*\b{target[1]}\b")
    return sources.lines_with(files, rf"\bname=.{re.escape(thread.name)}['\"]", *calls)


def _since_fork(frames: list[Frame]) -> tuple[Frame, ...]:
    """A forked worker's stack goes on into calls that were its parent's."""
    for count, each in enumerate(frames, 1):
        if each.function.endswith("_bootstrap") and each.file.endswith("process.py"):
            return tuple(frames[:count])
    return tuple(frames)


def _wait(frames: tuple[Frame, ...], seen: Wait) -> Wait:
    text = sources.text_at(frames[0]) if frames else ""
    read = next((wait for sign, wait in _WAITS.items() if re.search(sign, text)), None)
    return read if read and (seen == "unknown" or (seen, read) == ("result", "lock")) else seen


def _runs_a_loop(answer: Answer) -> bool:
    return any(re.search(_EVENT_LOOP, f.file) for stack in answer.stacks for f in stack.frames)


def _tasks(subject: AskedProcess, answer: Answer) -> Iterator[Stack]:
    starts = " ".join(sources.text_at(s.place) for s in answer.stacks if s.main and s.place)
    for chain in _from_memory(subject, "tasks"):
        frames = tuple(
            sources.frame(file, line, name, subject.folder) for file, line, name in chain
        )
        name = next((each.function for each in reversed(frames) if each.own), frames[-1].function)
        main = name == "main" or name.startswith("test") or f"{name}(" in starts
        yield Stack(f"task {name}", frames, _task_wait(frames), main, task=True)


def _task_wait(frames: tuple[Frame, ...]) -> Wait:
    if any(each.function in ("sleep", "wait_for") for each in frames if not each.own):
        return "timer"
    if frames[0].function == "acquire":
        return "lock"
    if frames[0].file.endswith(("locks.py", "queues.py", "taskgroups.py")):
        return "result"
    return "io" if frames[0].file.endswith(("streams.py", "subprocess.py")) else "unknown"


def _last_question(subject: AskedProcess, answer: Answer) -> str | None:
    tasks = any(stack.task for stack in answer.stacks)
    if pytest.is_pytest(subject.process.argv) or pytest.current_test(subject.pid):
        return None  # It gets INT in any case, and then has a report to write.
    if tasks or (answer.stacks and not _runs_a_loop(answer)):
        return None
    return "INT" if subject.catches("TERM") is False and subject.catches("INT") else None


def _overhear(subject: AskedProcess, answer: Answer, text: str) -> Answer:
    stacks = []
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # From 3.13 it is in colour on a terminal.
    for heard in re.finditer(_INTERRUPTED, text):
        # Under asyncio.run the first traceback is the task's, and the last only the event loop's.
        first = re.findall(_TRACEBACK, heard[0])[0]
        calls = re.findall(r'File "(.+)", line (\d+), in (\S+)', first)[::-1]
        frames = _since_fork(
            [sources.frame(f, int(n), name, subject.folder) for f, n, name in calls]
        )
        stacks.append(Stack("MainThread", frames, _wait(frames, "unknown"), main=True))
    if not answer.stacks and (found := re.search(r"(?m)^(.+\.py):(\d+): KeyboardInterrupt", text)):
        stacks.append(Stack("MainThread", (sources.frame(found[1], int(found[2])),), main=True))
    return answer._replace(stacks=(*stacks, *answer.stacks))


RUNTIME = Runtime(
    matches=lambda subject: subject.program.startswith(("python", "pypy", "pytest")),
    read=_read,
    last_question=_last_question,
    parting_signal=lambda subject: "INT" if subject.answer.missing in (_ABSENT, _REFUSED) else None,
    overhear=_overhear,
    prints=_INTERRUPTED,
    test=lambda subject: pytest.current_test(subject.pid),
    # pytest tears its fixtures down and writes its report on INT, and on TERM does neither.
    stop_signal=lambda argv: "INT" if pytest.is_pytest(argv) else None,
)
