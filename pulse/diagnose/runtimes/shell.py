"""Scripts and Makefiles: the line that started what they are waiting for."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Frame, Stack
from pulse.diagnose.runtimes.model import NoAnswer, Runtime, Subject
from pulse.platform import inside
from pulse_io.files import read_bytes

_INTERPRETERS = r"(ba|da|z|k|a|mk)?sh|busybox|(perl|ruby|php)[\d.]*"
_IN_BACKGROUND = r"(?<![&>])&(?![&>\d])|[<>]\("
_SOURCED = r"(?:^|[\s;])(?:\.|source|-?include)\s.*?([\w.-]+(?:/[\w.-]+)*)[\"']?\s*$"
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def started_from(subject: Subject, code: Iterable[tuple[Frame, str]]) -> Iterator[Frame]:
    """For each child the line that names it, or names a program that it runs in turn."""
    code, tree = list(code), subject.tree
    # The youngest is the likeliest to be waited for.
    for child in sorted(tree.children(subject.process), key=lambda child: -child.pid)[:4]:
        below = (p for p in (child, *tree.below(child)[:8]) if p.argv != subject.process.argv)
        commands = (_command(process.argv) for process in below)
        if found := next(filter(None, (sources.line_that_runs(code, c) for c in commands)), None):
            yield found


def _command(argv: Sequence[str]) -> Sequence[str]:
    """As a script would have it: without a `sh -c`, or the interpreter that a `#!` line adds."""
    if argv[1:2] == ("-c",) and argv[0].endswith("sh"):
        return " ".join(argv[2:3]).split()
    return argv[1:] if len(argv) > 1 and "/" in argv[1] and os.access(argv[1], os.X_OK) else argv


def _script(subject: Subject) -> str | None:
    for word in subject.process.argv[1:8]:
        if re.fullmatch(r"-\w*c", word):
            return None
        for folder in (subject.folder, subject.context.cwd):  # It may have left the first.
            if os.path.isfile(path := os.path.normpath(os.path.join(folder, word))):
                return path if sources.is_own(path) else None
    return None


def _with_included(path: str, folder: str) -> list[tuple[Frame, str]]:
    code = list(sources.code_in([path]))
    names = (found[1] for _, text in code if (found := re.search(_SOURCED, text)))
    paths = (os.path.join(top, name) for name in names for top in (os.path.dirname(path), folder))
    others = {os.path.normpath(each) for each in paths if sources.is_own(each)} - {path}
    return code + list(sources.code_in(sorted(others)))


def _read_script(subject: Subject, answer: Answer) -> Answer:
    parent = subject.tree.by_pid.get(subject.process.parent)
    if not (path := _script(subject)) or (parent and parent.argv == subject.process.argv):
        return answer  # A subshell has nothing to add to its parent.
    code = _with_included(path, subject.folder)
    frames = list(started_from(subject, code))[:1]
    running = _line_reached(subject, path)
    text = sources.text_at(running) if running else ""
    # The offset moves only when bash starts something, so it says nothing of a builtin.
    if running and (running in frames or re.search(r"\$\(|`", text)):
        frames.insert(0, running)
    elif running and any(re.search(rf"\b{re.escape(name)}\b", text) for name in _functions(code)):
        frames.append(running)
    if not frames or re.search(_IN_BACKGROUND, sources.text_at(frames[0])):
        builtin = "wait" if subject.tree.children(subject.process) else "read"
        frames[:0] = filter(None, [sources.line_that_runs(code, [builtin])])
    if running and not frames:
        # Of several lines that are alike, it is the last before this one.
        nearby = [(place, text) for place, text in code if place[:2] <= running[:2]][::-1][:200]
        last = (found for line in nearby for found in started_from(subject, [line]))
        frames.append(next(last, running))
    if not frames:
        raise NoAnswer(f"no single line of {os.path.basename(path)} names what it is waiting for")
    return answer._replace(stacks=(Stack("script", tuple(dict.fromkeys(frames))),))


def _line_reached(subject: Subject, path: str) -> Frame | None:
    """bash leaves descriptor 255 just past the outermost command that it is running."""
    if subject.program != "bash" or not (offset := inside.position(subject.pid, 255)):
        return None
    before = read_bytes(os.path.realpath(path), limit=1 << 24)[: offset - 1]
    return Frame(path, before.count(b"\n") + 1, own=True)


def _functions(code: list[tuple[Frame, str]]) -> list[str]:
    heads = (re.match(r"\s*(?:function\s+([\w:-]+)|([\w:-]+)\s*\(\))", text) for _, text in code)
    return [head[1] or head[2] for head in heads if head]


def _read_make(subject: Subject, answer: Answer) -> Answer:
    given = re.findall(r"\0(?:-f\0?|--(?:make)?file[=\0])([^\0]+)", "\0".join(subject.process.argv))
    paths = (os.path.join(subject.folder, name) for name in given or _MAKEFILES)
    code = (
        _with_included(path, subject.folder)
        if (path := next(filter(sources.is_own, paths), None))
        else []
    )
    # A line with neither a recipe nor `$(shell ...)` runs nothing.
    running = [(place, text) for place, text in code if re.search(r"^\t|;|\(shell |!=", text)]
    return answer._replace(
        stacks=tuple(Stack("make", (f,)) for f in started_from(subject, running))
    )


def _overhear_make(subject: Subject, answer: Answer, text: str) -> Answer:
    """make names the line of each recipe that is ended."""
    rules = re.findall(r"\*\*\* \[([^\]:]+):(\d+): ([^\]]+)\] (?!Error 2\b)", text)
    frames = (sources.frame(file, int(line), goal, subject.folder) for file, line, goal in rules)
    stacks = tuple(Stack("make", (each,)) for each in frames if each.own)
    return answer._replace(stacks=answer.stacks or stacks)


SCRIPT = Runtime(lambda subject: bool(re.fullmatch(_INTERPRETERS, subject.program)), _read_script)
MAKE = Runtime(
    lambda subject: subject.program in ("make", "gmake"), _read_make, overhear=_overhear_make
)
