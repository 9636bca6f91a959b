"""Go: QUIT prints every goroutine, and ends the program with no handlers run."""

import json
import mmap
import os
import re
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Stack, Wait
from pulse.diagnose.runtimes.model import AskedProcess, Runtime
from pulse.platform import inside

#: From its heading to the last of the registers, each line bare or as `go test -json` wraps it.
_DUMP = (
    r"SIGQUIT: quit\r?\n(?:.*\n)*?(?:\w+ +0x[0-9a-f]+\r?\n){8,}"
    r'|(?m:^)\{.*"SIGQUIT: quit\\n.*\n(?:.*\n)*?(?:\{.*"Output":"\w+ +0x[0-9a-f]+\\n".*\n){8,}'
)
_GOROUTINE = r"(?m)^(goroutine \d+) .*?\[(.*)\]:\n((?:.+\n)+)"
_CALL = r"(?m)^(?!created by )(\S+)\(.*\n\t(.+):(\d+)"
_WAITS: dict[str, Wait] = {
    "runn": "running",
    "chan send|sync.*Mutex": "lock",
    "chan receive|select|sync.|semacquire": "result",
    "sleep": "timer",
    "IO wait|syscall": "io",
}
_ON_A_TIMER = r"(<-|\brange) ?(time\.(After|Tick)\(|[\w.]+\.C\b)"
#: Where `wanted` lies in `sig`, in runtime/sigqueue.go.
_WANTED_AT = 20
#: These have none of the user's code, and most hold locks and state elsewhere.
_NEVER_ASKED = r"go$|terraform|tofu|docker|podman|containerd"


def go_test(lines: Iterable[str]) -> str | None:
    """The test that `go test -v` has most recently begun and has not finished."""
    running: dict[str, None] = {}
    for line in lines:
        if match := re.search(
            r"(?:=== (RUN|CONT|PAUSE)|--- (?:PASS|FAIL|SKIP):) +([^\s\\]+)", line
        ):
            running.pop(match[2], None)
            if match[1] in ("RUN", "CONT"):
                running[match[2]] = None
    return next(reversed(running), None)


def _is_test(subject: AskedProcess) -> bool:
    return subject.program.endswith(".test")


def _contains(subject: AskedProcess, text: bytes, within: int = 1 << 28) -> bool:
    with (
        suppress(OSError, ValueError),
        open(subject.executable, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program,
    ):
        return program.find(text, 0, within) >= 0
    return False


def _is_go(subject: AskedProcess) -> bool:
    marks = (b"\x00\x00\x00Go\x00\x00", b"\xff Go build ID:")  # In ELF, and elsewhere.
    return any(_contains(subject, mark, 1 << 15) for mark in marks)


def _is_built_here(subject: AskedProcess) -> bool:
    folder = subject.context.cwd
    if _contains(subject, b"path\tcommand-line-arguments\n"):  # As by `go run main.go`.
        return "go-build" in subject.executable or subject.executable.startswith(folder + os.sep)
    modules = map(_module, (subject.folder, os.path.dirname(subject.executable), folder))
    return any(_contains(subject, f"\nmod\t{name}\t".encode()) for name in set(modules) if name)


def _module(folder: str) -> str | None:
    """The module that this folder belongs to."""
    for top in (Path(folder), *Path(folder).parents):
        text = "\n".join(sources.lines_of(str(top / "go.mod")))
        if found := re.search(r'(?m)^module\s+"?([^\s"]+)', text):
            return found[1]
    return None


def _read(subject: AskedProcess, answer: Answer) -> Answer:
    if not (_is_test(subject) or _is_built_here(subject)):
        return answer
    return answer._replace(missing="a Go program says where it is only on QUIT, which ends it")


def _last_question(subject: AskedProcess, answer: Answer) -> str | None:
    # `go test` strips what would tell, and its binaries are the ones most worth asking.
    spared = _handles_term(subject) if _is_test(subject) else _handles_term(subject) is not False
    return "QUIT" if (_is_test(subject) or _is_built_here(subject)) and not spared else None


def _handles_term(subject: AskedProcess) -> bool | None:
    """Go catches every signal, and keeps its own account of those that the program wants."""
    if not _contains(subject, b"os/signal.Notify"):
        return False
    wanted = inside.exported_integer(subject.pid, "runtime.sig", _WANTED_AT)
    return None if wanted is None else bool(wanted >> signal.SIGTERM & 1)


def _overhear(subject: AskedProcess, answer: Answer, text: str) -> Answer:
    dumps = [_unwrapped(found[0]) for found in re.finditer(_DUMP, text)]
    # `go test` runs each package's tests in that package's folder.
    ours = [dump for dump in dumps if f"\t{subject.folder}/" in dump] or dumps
    return with_dump(answer, ours[0], subject.folder) if ours else answer


def _unwrapped(dump: str) -> str:
    if dump.startswith("{"):
        texts = re.findall(r'"Output":("(?:[^"\\]|\\.)*")', dump)
        return "".join(map(json.loads, texts))
    return dump.replace("\r\n", "\n")


def with_dump(answer: Answer, dump: str, folder: str) -> Answer:
    root = re.search(r"\t(.*)runtime/proc\.go:", dump)
    stacks, tests = [], []
    for name, state, body in re.findall(_GOROUTINE, dump):
        calls = re.findall(_CALL, body)
        frames = tuple(_frame(root[1] if root else "", folder, *call) for call in calls)
        names = [each.function for each in frames]
        # A test that waits for its subtests, or for its turn to run in parallel, is not the one.
        in_turn = "testing.tRunner.func1" in names or "testing.(*T).Parallel" in names
        testing = "testing.tRunner" in names and "testing.(*T).Run" not in names and not in_turn
        if testing:
            tests += re.findall(r"\.((?:Test|Example|Fuzz)\w*)", " ".join(reversed(names)))[:1]
        main = testing or (name == "goroutine 1" and "testing.(*T).Run" not in names)
        if not in_turn and (main or any(each.own for each in frames)):
            stacks.append(Stack(name, frames, _wait(state, frames), main, daemon=not main))
    test, finished = answer.test or next(iter(tests), None), any(map(_tears_down, stacks))
    return answer._replace(stacks=tuple(stacks), test=test, dump=dump, finished=finished)


def _tears_down(stack: Stack) -> bool:
    """Whether this is TestMain, past the line that ran the tests."""
    main = next((each for each in stack.frames if each.function.endswith(".TestMain")), None)
    if not main or any(each.function == "testing.(*M).Run" for each in stack.frames):
        return False
    return any(run.line < main.line for run, _ in sources.code_in([main.file], r"\bm\.Run\(\)"))


def _frame(root: str, folder: str, function: str, file: str, line: str) -> Frame:
    function = function.rpartition("/")[2]
    if root and file.startswith(root):
        return Frame(file, int(line), function)
    if not os.path.isabs(file):  # Under -trimpath it begins with the module's name.
        tails = (file.split("/", count)[-1] for count in range(1, file.count("/") + 1))
        theirs = "@" in file or ("." not in file.partition("/")[0] and "_test" not in file)
        found = (tail for tail in tails if os.path.isfile(os.path.join(folder, tail)))
        file = file if theirs and not function.startswith("main.") else next(found, file)
    return sources.frame(file, int(line), function, folder)


def _wait(state: str, frames: tuple[Frame, ...]) -> Wait:
    if any(each.function.endswith(("Mutex).Lock", "Mutex).RLock")) for each in frames):
        return "lock"
    caller = next((each for each in frames if not each.function.startswith("runtime.")), None)
    receiving = caller and state.startswith(("select", "chan receive"))
    if caller and receiving and sources.lines_in_block(caller, _ON_A_TIMER):
        return "timer"
    return next((wait for sign, wait in _WAITS.items() if re.match(sign, state)), "unknown")


RUNTIME = Runtime(
    matches=_is_go,
    read=_read,
    last_question=_last_question,
    parting_signal=lambda subject: None if re.match(_NEVER_ASKED, subject.program) else "QUIT",
    overhear=_overhear,
    prints=_DUMP,
    test=lambda subject: go_test(subject.context.tail) if _is_test(subject) else None,
)
