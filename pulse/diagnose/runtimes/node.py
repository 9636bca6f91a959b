"""Node: USR1 opens its inspector, which shows what runs, what is open and what awaits."""

import os
import re
import threading
from contextlib import suppress

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Stack
from pulse.diagnose.runtimes import shell
from pulse.diagnose.runtimes.inspector import Inspector
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.diagnose.runtimes.node_debugger import Debugger

_PRINTS = (
    r"(?:Debugger (?:listening on ws:|ending on ws:|attached\.)|Starting inspector on "
    r"|For help, see: https://nodejs|Waiting for the debugger to disconnect).*\n"
)
_RUNNING_SYNC = r"\b(exec|execFile|spawn|execa)Sync\("
_READING_SYNC = r"\b(read|readFile|open)Sync\("
#: Every Node wants the same port.
_one_at_a_time = threading.Lock()


def _is_node(subject: AskedProcess) -> bool:
    """A package manager, or the parent of `node --test`, has none of the user's code in it."""
    title = " ".join(os.path.basename(word) for word in subject.process.argv[:2])
    managing = title.removeprefix("node ").startswith(("npm", "npx", "pnpm", "yarn"))
    managing |= "--test" in subject.process.argv and bool(subject.tree.children(subject.process))
    inline = subject.process.argv[1:2] in (("-e",), ("--eval",))
    return subject.program in ("node", "nodejs") and not (managing or inline)


def _test_file(subject: AskedProcess) -> str | None:
    """`node --test` gives each file a process, and reports a test only once it has ended."""
    parent, argv = subject.tree.by_pid.get(subject.process.parent), subject.process.argv
    return argv[-1] if parent and "--test" in parent.argv and argv else None


def _read(subject: AskedProcess, answer: Answer) -> Answer:
    """Inside execSync it cannot be asked, but the project may have only a few such calls."""
    children = subject.tree.children(subject.process)
    starts_others = any(child.argv[:1] != subject.process.argv[:1] for child in children)
    starts_others |= bool(subject.tree.orphans - {subject.pid})
    if not starts_others and _can_listen(subject):
        return answer
    blocking = _RUNNING_SYNC if starts_others else _READING_SYNC
    files = sources.SourceIndex(subject.folder).ending_in(".js", ".mjs", ".cjs", ".ts")
    calls = ((at, text) for at, text in sources.code_in(files) if re.search(blocking, text))
    found = list(shell.started_from(subject, calls))[:1] or sources.lines_with(files, blocking)
    return answer._replace(stacks=tuple(Stack("script", (frame,)) for frame in found))


def _ask(subject: AskedProcess, answer: Answer) -> Answer:
    if not _can_listen(subject):
        raise NoAnswer("Node cannot be asked inside a call that blocks")
    with _one_at_a_time:
        inspector = Inspector(subject)
        answer = answer._replace(stacks=())  # It is not in execSync, then.
        try:
            for better in Debugger(inspector, subject).answers(answer):
                answer = better
        except TimeoutError:
            return answer._replace(missing="Node did not answer in time")
        finally:
            with suppress(OSError):
                inspector.close()
    return answer


def _can_listen(subject: AskedProcess) -> bool:
    """Blocked outside its event loop, it would open the inspector only later, and leave it open."""
    return not any(t.id == subject.pid and t.state == "blocked" for t in subject.process.threads)


RUNTIME = Runtime(_is_node, _read, _ask, prints=_PRINTS, test=_test_file)
