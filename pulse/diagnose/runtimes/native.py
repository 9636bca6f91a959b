"""Rust, C and C++: eu-stack or gdb, which stop the process for a moment."""

import os
import re
import shutil

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Leftover, Stack, kernel_wait
from pulse.diagnose.runtimes import gdb
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.diagnose.tools import output_of

#: The system's own symbols take long to read, and tell nothing of the user's code.
_EU_STACK = ("--source", "--inlines", "--debuginfo-path=:.debug", "-n", "80")
_THREAD = r"(?m)^(?:TID |Thread .*?(?:LWP|process) )(\d+).*\n((?:[# ].*\n)*)"
_CALL = r"(?m)^#\d+ +(?:0x\w+ +(?:in )?)?(.*?)(?:(?: at |\n +)(\S.*?):(\d+)(?::\d+)?)?$(?!\n )"
#: These return EINTR after a stop, as does a call on a socket that has a timeout: see signal(7).
_NOT_RESTARTED = r"epoll_p?wait|sem(timed)?op|(rt_)?sigtimedwait|io_p?getevents"
_SOCKETS = ("listener", "connecting", "connection", "accepted")
_LOCKING = r"(?i)mutex|rwlock|lock_wait"
_LEAVING = r"drop_in_place(<|::)tokio::(runtime::)+Runtime\b|^(__run_exit_handlers|(__GI_)?exit)\b"


def _read(subject: AskedProcess, answer: Answer) -> Answer:
    """cargo builds its build scripts without debug information."""
    if not re.match("build.script.build", subject.program) or not subject.tree.children(
        subject.process
    ):
        return answer
    calls = sources.lines_with([os.path.join(subject.folder, "build.rs")], r"Command::new\(")
    return answer._replace(stacks=tuple(Stack("script", (call,)) for call in calls))


def _ask(subject: AskedProcess, answer: Answer) -> Answer:
    if subject.must_survive and (call := _fragile_call(subject)):
        raise NoAnswer(f"to stop it would make its {call} fail, which it may not expect")
    if tool := shutil.which("eu-stack"):
        said = output_of([tool, *_EU_STACK, "-p", str(subject.pid)], subject.time_left)
        dump = said.decode(errors="replace")
    elif tool := shutil.which("gdb"):
        dump = gdb.stacks(tool, subject)
    else:
        raise NoAnswer("reading a compiled program needs eu-stack (from elfutils) or gdb")
    found = with_dump(answer, dump, subject)
    if not any(stack.frames for stack in found.stacks):
        why = "may not trace it" if subject.time_left else "did not answer in time"
        raise NoAnswer(f"{os.path.basename(tool)} {why}")
    missing = "none of its frames has a line of yours: was it built with -g?"
    missing = missing if subject.time_left else f"{os.path.basename(tool)} did not finish in time"
    return found._replace(stacks=found.stacks + answer.stacks, missing=missing)


def _fragile_call(subject: AskedProcess) -> str | None:
    """A program with a handler for any signal has to be ready for EINTR. All of Rust's have one."""
    if any(map(subject.catches, ("INT", "TERM", "HUP", "CHLD", "SEGV"))):
        return None
    for thread in subject.process.threads:
        on_socket = any(target.kind in _SOCKETS for target in thread.targets)
        timed_socket = thread.state == "blocked" and thread.timed and on_socket
        if timed_socket or re.match(_NOT_RESTARTED, thread.call):
            return thread.call
    return None


def with_dump(answer: Answer, dump: str, subject: AskedProcess) -> Answer:
    kernel = {thread.id: thread for thread in subject.process.threads}
    stacks, test, finished = [], answer.test, None
    for id_, body in sorted(re.findall(_THREAD, dump), key=lambda found: int(found[0])):
        frames = tuple(_frame(subject, *call) for call in re.findall(_CALL, body))
        frames = _awaits(frames) + frames
        thread, own = kernel.get(int(id_)), [each for each in frames if each.own]
        inner = frames[: frames.index(own[0])] if own else frames
        wait = kernel_wait(thread)
        if wait == "result" and any(re.search(_LOCKING, each.function) for each in inner):
            wait = "lock"
        calls = " ".join(each.function for each in frames)
        testing = bool(own) and "test::__rust_begin_short_backtrace" in calls
        if testing:
            test = own[-1].function.partition("::")[2].partition("::{")[0] or test
        if int(id_) == subject.pid and _is_leaving(frames):
            finished = True
        main = testing or int(id_) == subject.pid
        if testing or "test::test_main" not in calls:  # A harness only waits for its tests.
            stacks.append(Stack(thread.name if thread else id_, frames, wait, main))
    left = [Leftover("thread", s.name, s.places) for s in stacks if finished and not s.main]
    return answer._replace(
        stacks=tuple(stacks), leftovers=tuple(left), finished=finished, test=test, dump=dump
    )


def _is_leaving(frames: tuple[Frame, ...]) -> bool:
    """In exit(), or in a destructor that the closing brace of main has called."""
    names = [each.function for each in frames]
    if any(re.search(_LEAVING, name) for name in names):
        return True
    if not any(re.search(r"drop_in_place|::~", name) for name in names):
        return False
    mains = (each for each in frames if each.own and re.search(r"\bmain$", each.function))
    return any(sources.lines_of(main.file)[main.line - 1 : main.line] == ["}"] for main in mains)


def _awaits(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """A future that is suspended is on no stack. But it is in the block that was given to run."""
    first = next((count for count, each in enumerate(frames) if each.own), 0)
    if not any("block_on" in each.function for each in frames[:first]):
        return ()
    # Under #[tokio::main] or #[tokio::test], the call is placed at the end of the function.
    call = frames[first]
    above = list(enumerate(sources.lines_of(call.file)[: call.line], 1))
    starts = (n for n, text in reversed(above) if re.search(r"\basync fn\b|block_on\(", text))
    found = sources.lines_in_block(call._replace(line=next(starts, call.line)), r"\.await\b")
    return sources.guesses(found)


def _frame(subject: AskedProcess, function: str, file: str, line: str) -> Frame:
    function = _demangled(re.sub(r" \(.*\)( from .*)?$", "", function))
    # A path is relative to wherever the compiler ran, which is seldom told.
    for folder in (subject.folder, subject.context.cwd, os.path.dirname(subject.executable)):
        if (found := sources.frame(file, int(line or 0), function, folder)).own:
            break
    return found


def _demangled(name: str) -> str:
    """eu-stack leaves Rust's names half mangled, and in the newer scheme wholly."""
    if name.startswith("_R"):
        parts, at = [], 0
        # Past crates' hashes and back references, each identifier follows its length.
        while found := re.compile(r"(?:Cs|B|s)[^\W_]*_|([1-9]\d*)_?").search(name, at):
            at = found.end() + int(found[1] or 0)
            parts.append(name[found.end() : at])
        return "::".join(filter(None, parts))
    name = re.sub(r"_?\$u([0-9a-f]{2})\$", lambda code: chr(int(code[1], 16)), name)
    name = name.replace("$LT$", "<").replace("$GT$", ">").replace("..", "::")
    return re.sub(r"::h[0-9a-f]{16}$", "", name)


def _test(subject: AskedProcess) -> str | None:
    """A Rust test's thread bears its name, cut to 15 bytes."""
    if not re.search(r"/deps/[^/]+-[0-9a-f]{16}$", subject.executable):
        return None
    names = (t.name for t in subject.process.threads if t.name != subject.process.name)
    return next(filter(None, names), None)


RUNTIME = Runtime(
    lambda subject: sources.is_own(subject.executable), read=_read, ask=_ask, test=_test
)
