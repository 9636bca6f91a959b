"""Node: USR1 opens its inspector, which shows what runs, what is open and what awaits."""

import os
from contextlib import closing

from pulse.diagnose import sources
from pulse.diagnose.answers import Answer, Stack
from pulse.diagnose.runtimes import shell
from pulse.diagnose.runtimes.inspector import Inspector
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.diagnose.runtimes.node_debugger import Debugger
from pulse.diagnose.runtimes.node_questions import questions

_PRINTS = (
    r"(?:# )?"  # As `node --test` passes it on.
    r"(?:Debugger (?:listening on ws:|ending on ws:|attached\.)|Starting inspector on "
    r"|For help, see: https://nodejs|Waiting for the debugger to disconnect).*\n"
)
_LATE = "Node did not answer in time"
_RUNNING_SYNC = r"\b(exec|execFile|spawn|execa)Sync\("
_READING_SYNC = r"\b(read|readFile|open)Sync\("


def _is_node(subject: AskedProcess) -> bool:
    """A package manager, tsx or the parent of `node --test` has none of the user's code in it."""
    title = " ".join(os.path.basename(word) for word in subject.process.argv[:2])
    managing = title.removeprefix("node ").startswith(("npm", "npx", "pnpm", "yarn"))
    launching = "--test" in subject.process.argv or title == "node tsx"
    managing |= launching and bool(subject.tree.children(subject.process))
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
    if not (children or starts_others) and _can_listen(subject):
        return answer
    blocking = _RUNNING_SYNC if children or starts_others else _READING_SYNC
    files = sources.SourceIndex(subject.folder).ending_in(".js", ".mjs", ".cjs", ".ts")
    calls = list(sources.code_in(files, blocking))
    # Another Node is more often a worker, so it counts only if a call names it.
    any_call = sources.guesses([at for at, _ in calls]) if starts_others or not children else ()
    found = next(shell.started_from(subject, calls), any_call)
    return answer._replace(stacks=tuple(Stack("script", (frame,)) for frame in found))


def _ask(subject: AskedProcess, answer: Answer) -> Answer:
    if not _can_listen(subject):
        raise NoAnswer("Node cannot be asked inside a call that blocks")
    scripts = (os.path.join(subject.folder, word) for word in subject.process.argv[1:3])
    if any(sources.code_in(filter(os.path.isfile, scripts), r"\bSIGUSR1\b")):
        raise NoAnswer("Node is asked with USR1, for which this script has a use of its own")
    try:
        with closing(Inspector(subject)) as inspector:
            answer = answer._replace(stacks=())  # It is not in execSync, then.
            for better in questions(Debugger(inspector), subject, answer):
                answer, subject.answer = better, better._replace(missing=_LATE)
    except TimeoutError:
        raise NoAnswer(_LATE) from None
    return answer


def _can_listen(subject: AskedProcess) -> bool:
    """Blocked outside its event loop, it would open the inspector only later, and leave it open."""
    return not any(t.id == subject.pid and t.state == "blocked" for t in subject.process.threads)


RUNTIME = Runtime(_is_node, _read, _ask, prints=_PRINTS, test=_test_file)
