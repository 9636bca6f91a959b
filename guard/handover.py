"""Mend a command by handing it to pulse, or by changing what surrounds it.

start          in the background, under `pulse start`
run SECONDS    under `pulse run`, with this timeout
tail           under `pulse run`, showing only the end of the output
pipe           into `cat`, which no program pages for
env NAME=X     with a variable set (bash only)
none           there is no honest way
"""

import re
from collections.abc import Sequence

from guard.hits import Edit, Hit
from guard.syntax.script import Call, Context, Job
from pulse_io.quoting import Shell, join, quote


class Handover:
    def __init__(
        self, text: str, shell: Shell, run_flags: Sequence[str], max_timeout: float | None
    ) -> None:
        self.text = text
        self.shell = shell
        self.run_flags = run_flags
        self.max_timeout = max_timeout
        self.services: dict[str, int] = {}

    def edits(self, hit: Hit) -> tuple[Edit, ...]:
        """What to change. Nothing if the command would no longer do the same job."""
        how, _, value = hit.handover.partition(" ")
        call = hit.call
        if call is None:
            return self._construct(hit, how, value)
        start, end = call.words[0].start, call.pipeline[1]
        if how == "start":
            return self._start(call, hit.name)
        if how == "run":
            return self._before(call, self._run(int(value), call))
        if how == "tail":
            return self._before(call, self._run(120, call, tail=True))
        if how == "env" and self.shell == "bash":
            return ((start, start, value + " "),)
        if how == "pipe" and not call.heredoc:
            return ((end, end, " | cat" if self.shell == "bash" else " | Out-Host"),)
        return ()

    def _run(self, seconds: float, call: Call | None, *, tail: bool = False) -> str:
        flags = list(self.run_flags)
        if tail and "--tail" not in flags:
            flags += "--tail", "40"
        if call and not _to_caller(call.context):
            # Whatever reads the output must get all of it, and nothing of pulse's.
            if "--tail" in flags:
                del flags[flags.index("--tail") : flags.index("--tail") + 2]
            flags.append("--quiet")
        if call and call.context.stdin is not None:
            flags.append("--stdin")
        flags += _terminal(call)
        timeout = f"{min(seconds, self.max_timeout or seconds):g}"
        return join(["pulse", "run", "--timeout", timeout, *flags], self.shell) + " -- "

    def _service(self, name: str, call: Call | None) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", name.lower()[:40]).strip("-") or "service"
        count = self.services[name] = self.services.get(name, 0) + 1
        name += f"-{count}" if count > 1 else ""
        return join(["pulse", "start", "--name", name, *_terminal(call)], self.shell) + " -- "

    def _start(self, call: Call, name: str) -> tuple[Edit, ...]:
        context = call.context
        if context.stdout == "value" or context.looping:
            return ()
        if _to_caller(context) and context.stdin is None:
            edits = self._before(call, self._service(name, call))
        elif call.heredoc or not re.search("[|<>]", self.text[slice(*call.pipeline)]):
            return ()
        else:  # `pulse start` returns at once, so the pipes and redirects have to go inside it.
            edits = self._in_shell(*call.pipeline, self._service(name, call))
        return (*edits, self._foreground(context.job)) if edits and context.job else edits

    def _foreground(self, job: Job) -> Edit:
        last = re.compile(r"[ \t]*(\n|\)|\Z)").match(self.text, job.ampersand + 1)
        return job.end, job.ampersand + 1, "" if last else ";"

    def _before(self, call: Call, prefix: str) -> tuple[Edit, ...]:
        start = call.words[0].start
        # PowerShell's call operator is of no use before an argument.
        before = self.text[max(0, start - 4) : start]
        operator = re.search(r"(?<!&)& *$", before) if self.shell == "powershell" else None
        return ((start - (len(operator[0]) if operator else 0), start, prefix),)

    def _construct(self, hit: Hit, how: str, value: str) -> tuple[Edit, ...]:
        """A loop needs a shell of its own, which is the same only when the loop stands alone."""
        whole = len(self.text) - hit.end < 80 and not self.text[hit.end :].strip()
        if hit.start or not whole or hit.rule not in ("endless-loop", "unbounded-wait"):
            return ()
        prefix = (
            self._service(hit.name, None) if how == "start" else self._run(int(value or 600), None)
        )
        return self._in_shell(hit.start, hit.end, prefix)

    def _in_shell(self, start: int, end: int, prefix: str) -> tuple[Edit, ...]:
        source = self.text[start:end]
        # A new shell would not have this one's variables and functions.
        if self.shell != "bash" or re.search(r"\$[\w{@*!]", source) or "()" in self.text[:4096]:
            return ()
        return ((start, end, f"{prefix}bash -c {quote(source)}"),)


def _to_caller(context: Context) -> bool:
    return context.stdout == "caller" and context.holds_stderr


def _terminal(call: Call | None) -> list[str]:
    """`docker run -it` refuses to start unless it has a terminal."""
    wanted = call and any(word.text in ("-it", "-ti") for word in call.words)
    return ["--pty"] if wanted else []
