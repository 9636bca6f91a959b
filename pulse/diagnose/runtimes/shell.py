"""Scripts and Makefiles: the line that started what they are waiting for."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Stack
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.platform import inside
from pulse_io.files import read_bytes

_INTERPRETERS = r"(ba|da|z|k|a|mk)?sh|busybox|(perl|ruby|php)[\d.]*"
_IN_BACKGROUND = r"(?<![&>])&(?![&>\d])|[<>]\("
_SOURCED = r"(?:^|[\s;])(?:\.|source|-?include)\s.*?([\w.-]+(?:/[\w.-]+)*)[\"']?\s*$"
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_LONGEST_LOOP = 20

Code = list[tuple[Frame, str]]
Lines = tuple[Frame, ...]


def started_from(subject: AskedProcess, code: Iterable[tuple[Frame, str]]) -> Iterator[Lines]:
    """For each child the lines that name it, or name a program that it runs in turn."""
    code, tree = list(code), subject.tree
    # The youngest is the likeliest to be waited for.
    for child in sorted(tree.children(subject.process), key=lambda child: -child.pid)[:4]:
        below = (p for p in (child, *tree.below(child)[:8]) if p.argv != subject.process.argv)
        commands = (_command(process.argv) for process in below)
        if found := next(filter(None, (sources.lines_that_run(code, c) for c in commands)), ()):
            yield found


def _command(argv: Sequence[str]) -> Sequence[str]:
    """As a script would have it: without a `sh -c`, or the interpreter that a `#!` line adds."""
    if argv[1:2] == ("-c",) and argv[0].endswith("sh"):
        return " ".join(argv[2:3]).split()
    return argv[1:] if len(argv) > 1 and "/" in argv[1] and os.access(argv[1], os.X_OK) else argv


def _script(subject: AskedProcess) -> str | None:
    for word in subject.process.argv[1:8]:
        if re.fullmatch(r"-\w*c", word):
            return None
        for folder in (subject.folder, subject.context.cwd):  # It may have left the first.
            if os.path.isfile(path := os.path.normpath(os.path.join(folder, word))):
                return path if sources.is_own(path) else None
    return None


def _with_included(path: str, subject: AskedProcess) -> Code:
    code = list(sources.code_in([path]))
    names = (found[1] for _, text in code if (found := re.search(_SOURCED, text)))
    tops = (os.path.dirname(path), subject.folder, subject.context.cwd)
    paths = (os.path.join(top, name) for name in names for top in tops)
    others = {os.path.normpath(each) for each in paths if sources.is_own(each)} - {path}
    return code + list(sources.code_in(sorted(others)))


def _read_script(subject: AskedProcess, answer: Answer) -> Answer:
    if not (path := _script(subject)):
        return answer
    code = _with_included(path, subject)
    parent = subject.tree.by_pid.get(subject.process.parent)
    subshell = parent and parent.argv == subject.process.argv
    frames = _bash_line(subject, path, code)
    if not (frames or subshell or (frames := _likely_lines(subject, path, code))):
        raise NoAnswer(f"no single line of {os.path.basename(path)} names what it is waiting for")
    # Of a `sleep` in a loop, one wants to know the condition.
    frames[1:1] = filter(None, [_loop_around(frames[0])] if frames else [])
    guessed = [Stack("script", (frame,)) for frame in frames[1:] if frame.guessed]
    return answer._replace(stacks=(Stack("script", tuple(dict.fromkeys(frames))), *guessed))


def _bash_line(subject: AskedProcess, path: str, code: Code) -> list[Frame]:
    """bash keeps its line and its function in variables, but not beside them the file."""
    # Its `line_number` is back at the enclosing function by the time that it waits for a child.
    variable = "line_number_for_err_trap"
    if subject.program != "bash" or not (number := inside.exported_integer(subject.pid, variable)):
        return []
    if function := inside.exported_name(subject.pid, "this_shell_function"):
        defining = rf"^\s*(function\s+{re.escape(function)}\b|{re.escape(function)}\s*\(\))"
        files = [place.file for place, text in code if re.search(defining, text)]
        if not files:  # It was sourced by a name that was worked out.
            scripts = subject.project.ending_in(".sh", ".bash")
            files = [place.file for place, _ in sources.code_in(scripts, defining)]
    elif inside.exported_integer(subject.pid, "sourcelevel"):
        files = [place.file for place, _ in code if place.file != path]
    else:
        files = [path]
    lines = (Frame(file, number, own=True) for file in dict.fromkeys(files))
    found = [_first_line(place) for place in sources.guesses([*filter(sources.text_at, lines)])]
    outermost = _line_reached(subject, path) if found and function else None
    return [*found, outermost] if outermost and function in sources.text_at(outermost) else found


def _first_line(place: Frame) -> Frame:
    """Of a command that is continued over several."""
    above = reversed(sources.lines_of(place.file)[: place.line - 1])
    continued = list(takewhile(lambda text: text.endswith("\\"), above))
    return place._replace(line=place.line - len(continued))


def _likely_lines(subject: AskedProcess, path: str, code: Code) -> list[Frame]:
    frames = list(next(started_from(subject, code), ()))
    running = _line_reached(subject, path)
    text = sources.text_at(running) if running else ""
    # The offset moves only when bash starts something, so it says nothing of a builtin.
    if running and (
        running._replace(guessed=len(frames) > 1) in frames or re.search(r"\$\(|`", text)
    ):
        return [running]
    if len(frames) != 1:  # Of several lines that are alike, one in a loop is the likeliest to last.
        looping = [(place, text) for place, text in code if "sleep" in text and _loop_around(place)]
        frames = list(next(started_from(subject, looping), frames))
    if not frames or re.search(_IN_BACKGROUND, sources.text_at(frames[0])):
        # A bare `wait` is for every child, and so the likeliest to be for one that stays.
        waits = (r"\bwait\s*($|[;}#])", r"(^|[;&{]|do|then)\s*wait\b")
        builtins = waits if subject.tree.children(subject.process) else (r"\bread\s",)
        frames[:0] = sources.lines_with(sorted({place.file for place, _ in code}), *builtins)
    return frames or ([running] if running else [])


def _loop_around(place: Frame) -> Frame | None:
    above = sources.lines_of(place.file)[max(place.line - _LONGEST_LOOP, 0) : place.line - 1]
    for distance, text in enumerate(reversed(above), 1):
        if re.search(r"\bdone\b|^\}", text):
            break
        if re.match(r"\s*(while|until)\b", text):
            return place._replace(line=place.line - distance)
    return None


def _line_reached(subject: AskedProcess, path: str) -> Frame | None:
    """bash leaves descriptor 255 just past the outermost command that it is running."""
    if subject.program != "bash" or not (offset := inside.position(subject.pid, 255)):
        return None
    before = read_bytes(os.path.realpath(path), limit=1 << 24)[: offset - 1]
    return Frame(path, before.count(b"\n") + 1, own=True)


def _read_make(subject: AskedProcess, answer: Answer) -> Answer:
    given = re.findall(r"\0(?:-f\0?|--(?:make)?file[=\0])([^\0]+)", "\0".join(subject.process.argv))
    paths = (os.path.join(subject.folder, name) for name in given or _MAKEFILES)
    path = next(filter(sources.is_own, paths), None)
    code = _with_included(path, subject) if path else []
    # A line with neither a recipe nor `$(shell ...)` runs nothing.
    running = [(place, text) for place, text in code if re.search(r"^\t|;|\(shell |!=", text)]
    return answer._replace(
        stacks=tuple(Stack("make", (f,)) for lines in started_from(subject, running) for f in lines)
    )


def _overhear_make(subject: AskedProcess, answer: Answer, text: str) -> Answer:
    """make names the line of each recipe that is ended."""
    above = sum(
        each.name == subject.process.name for each in subject.tree.ancestors(subject.process)
    )
    speaker = rf"make\[{above}\]" if above else "make"
    rules = re.findall(rf"{speaker}: \*\*\* \[([^\]:]+):(\d+): ([^\]]+)\] (?!Error 2\b)", text)
    frames = (sources.frame(file, int(line), goal, subject.folder) for file, line, goal in rules)
    stacks = tuple(Stack("make", (each,)) for each in frames if each.own)
    return answer._replace(stacks=stacks or answer.stacks)


SCRIPT = Runtime(lambda subject: bool(re.fullmatch(_INTERPRETERS, subject.program)), _read_script)
MAKE = Runtime(
    lambda subject: subject.program in ("make", "gmake"), _read_make, overhear=_overhear_make
)
