"""The JVM: what `jcmd PID Thread.print` gives. Asked directly, it needs no JDK and is quick."""

import os
import re

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Leftover, Stack, Wait
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.diagnose.tools import output_of
from pulse.platform import hotspot

_THREAD = r'(?m)^"(.*)" #\d+ (.*)\n((?:[ \t]+\S.*\n)*)'
_CALL = r"\tat (\S+)\.([^.(]+)\((\S+/)?([^:()/]+):(\d+)\)"
#: The start of the package of a call that is not the JDK's.
_LIBRARY = r"\tat (?!javax?\.|jdk\.|(?:com\.)?sun\.)((?:com\.|org\.|io\.|net\.)?\w+)\."
_WAITS: dict[str, Wait] = {
    r"State: BLOCKED|Class initialization monitor": "lock",
    r"State: TIMED_WAITING": "timer",
    r"Lock\.lock(Interruptibly)?\(|Semaphore\.acquire": "lock",
    r"ProcessImpl\.waitFor|at (sun\.nio|java\.io|java\.net)\S+Native Method": "io",
    r"State: WAITING": "result",
    r"State: RUNNABLE": "running",
}
#: An idle thread has none of the user's code on its stack. This is how such a thread is made.
_MAKERS = {
    "DelayedWorkQueue": r"\bnew ?\w*Scheduled\w+\(",
    "ThreadPoolExecutor": r"Executors\.new(?!\w*Scheduled)|new ThreadPoolExecutor\(",
    "TimerThread": r"\bTimer\(",
    "HttpServer|ServerImpl": r"HttpServer\.create\(",
}


def _ask(subject: AskedProcess, answer: Answer) -> Answer:
    dump = _thread_dump(subject).decode(errors="replace").replace("\r\n", "\n")
    if "Full thread dump" not in dump:
        raise NoAnswer("the JVM did not list its threads in time")
    return with_dump(answer, dump, subject.project)


def _thread_dump(subject: AskedProcess) -> bytes:
    if "-XX:+DisableAttachMechanism" in subject.process.argv or subject.catches("QUIT") is False:
        raise NoAnswer("this JVM was started so that it cannot be asked")
    if not hotspot.REACHABLE:
        jcmd = os.path.join(os.path.dirname(subject.executable), "jcmd")
        return output_of([jcmd, str(subject.pid), "Thread.print"], subject.time_left)
    try:
        return hotspot.thread_dump(subject.pid, lambda: subject.send("QUIT"), subject.deadline)
    except OSError as error:
        raise NoAnswer(f"the JVM did not list its threads: {error}") from None


def with_dump(answer: Answer, dump: str, project: sources.SourceIndex) -> Answer:
    threads = re.findall(_THREAD, dump)
    # In System.exit, it waits for its shutdown hooks.
    exiting = any(name == "main" and "java.lang.Shutdown.exit" in body for name, _, body in threads)
    finished = exiting or any(name == "DestroyJavaVM" for name, _, _ in threads)
    stacks, leftovers, test = [], [], None
    for name, flags, body in threads:
        frames = tuple(_frame(project, *call) for call in re.findall(_CALL, body))
        own = [each for each in frames if each.own]
        testing = bool(own and re.search(r"\tat org\.(junit|testng|spockframework)\.", body))
        test = own[-1].function if testing else test
        wait: Wait = next(
            (wait for sign, wait in _WAITS.items() if re.search(sign, body)), "unknown"
        )
        daemon = "daemon" in flags.split()
        stack = Stack(name, frames, wait, testing or name == "main", daemon)
        if own or (frames and not daemon):
            stacks.append(stack)
        if finished and frames and not daemon and name != "main":
            leftovers.append(Leftover("thread", name, stack.places or _makers(project, body)))
    return answer._replace(
        stacks=tuple(stacks),
        leftovers=tuple(leftovers),
        finished=finished,
        deadlocked="Java-level deadlock" in dump,
        test=test,
        dump=dump,
    )


def _frame(
    project: sources.SourceIndex, owner: str, method: str, module: str, file: str, line: str
) -> Frame:
    package, _, kind = owner.rpartition(".")
    declared = rf"\s*package\s+{re.escape(package)}\b(?!\.)" if package else r"\s*package\s"
    for path in () if module.startswith(("java.", "jdk.")) else project.named(file):
        if any(re.match(declared, text) for text in sources.lines_of(path)) == bool(package):
            return Frame(path, int(line), f"{kind}.{method}", own=True)
    return Frame(file, int(line), f"{kind}.{method}")


def _makers(project: sources.SourceIndex, body: str) -> tuple[Frame, ...]:
    files = project.ending_in(".java", ".kt", ".scala")
    if packages := re.findall(_LIBRARY, body):
        return sources.uses_of(files, rf"import (static )?{re.escape(packages[-1])}\.")
    calls = (call for sign, call in _MAKERS.items() if re.search(sign, body))
    return sources.lines_with(files, *calls)


RUNTIME = Runtime(lambda subject: subject.program in ("java", "javaw"), ask=_ask)
