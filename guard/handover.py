"""Mend a command by handing it to pulse, or by changing what surrounds it.

start          in the background, under `pulse start`
run            under `pulse run`, which hands the job back if it is slow, and never ends it
run SECONDS    under `pulse run` with this timeout, for what would never end by itself
tail           as `run`, showing only the end of the output
pipe           into `cat`, which no program pages for
env NAME=X     with a variable set (bash only)
none           there is no honest way
"""

import re
from collections.abc import Sequence

from guard.hits import Edit, Hit
from guard.syntax.script import Call, Context, Job
from pulse_io.quoting import Shell, join, quote

#: Under the two minutes that most coding agents give a command.
_YIELD_S = 100
_ELSEWHERE = frozenset({"ssh", "kubectl", "docker-compose", "sudo"})
_CONTAINERS = frozenset({"docker", "podman", "nerdctl", "finch"})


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
            return self._start(call, self._service(hit))
        if how == "run":
            return self._before(call, self._run(value, call))
        if how == "tail":
            return self._before(call, self._run("", call, tail=True))
        if how == "env" and self.shell == "bash":
            return ((start, start, value + " "),)
        if how == "pipe" and not call.heredoc:
            return ((end, end, " | cat" if self.shell == "bash" else " | Out-Host"),)
        return ()

    def _run(self, limit: str, call: Call | None, *, tail: bool = False) -> str:
        flags = list(self.run_flags)
        patience = _take(flags, "--yield") or _YIELD_S
        if tail and "--tail" not in flags:
            flags += "--tail", "40"
        if call and not _to_caller(call.context):
            # Whatever reads the output must get all of it, and nothing of pulse's.
            _take(flags, "--tail")
            flags.append("--quiet")
        if call and call.context.stdin is not None:
            flags.append("--stdin")
        seconds = f"{min(float(limit or patience), self.max_timeout or float('inf')):g}"
        if limit:
            flags[:0] = "--timeout", seconds
        elif call is None or self._may_be_left(call):
            flags[:0] = "--yield", seconds
        else:
            flags[:0] = "--timeout", "0"
            flags += () if "--stuck" in flags else ("--stuck", "60")
        return join(["pulse", "run", *flags, *_terminal(call)], self.shell) + " -- "

    def _may_be_left(self, call: Call) -> bool:
        """Whether nothing feeds it, reads it or comes after it, so that it can go on alone."""
        context, rest = call.context, self.text[call.pipeline[1] :].strip()
        alone = _to_caller(context) and context.stdin is None and not context.looping
        return alone and (not rest or (rest[0] == "#" and "\n" not in rest))

    def _service(self, hit: Hit) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", hit.name.lower()[:40]).strip("-") or "service"
        count = self.services[name] = self.services.get(name, 0) + 1
        name += f"-{count}" if count > 1 else ""
        words = ["pulse", "start", "--name", name, *_readiness(hit), *_terminal(hit.call)]
        return join(words, self.shell) + " -- "

    def _start(self, call: Call, prefix: str) -> tuple[Edit, ...]:
        context = call.context
        if context.stdout == "value" or context.looping:
            return ()
        if _to_caller(context) and context.stdin is None:
            edits = self._before(call, prefix)
        elif call.heredoc or not re.search("[|<>]", self.text[slice(*call.pipeline)]):
            return ()
        else:  # `pulse start` returns at once, so the pipes and redirects have to go inside it.
            edits = self._in_shell(*call.pipeline, prefix)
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
        prefix = self._service(hit) if how == "start" else self._run(value, None)
        return self._in_shell(hit.start, hit.end, prefix)

    def _in_shell(self, start: int, end: int, prefix: str) -> tuple[Edit, ...]:
        source = self.text[start:end]
        # A new shell would not have this one's variables and functions.
        if self.shell != "bash" or re.search(r"\$[\w{@*!]", source) or "()" in self.text[:4096]:
            return ()
        return ((start, end, f"{prefix}bash -c {quote(source)}"),)


def _take(flags: list[str], name: str) -> str | None:
    """Remove an option, and return its value."""
    if name not in flags:
        return None
    flags.pop(at := flags.index(name))
    return flags.pop(at)


def _readiness(hit: Hit) -> list[str]:
    """Waiting for the wrong port would end the server, so only a certain one is named."""
    if hit.call is None or hit.rule == "gui":
        return []
    words = [word.text for word in hit.call.words]
    line = " ".join(words)
    if not _CONTAINERS.isdisjoint(words):
        found = re.search(r" (?:-p|--publish)[ =](?:0.0.0.0:|127.0.0.1:)?([1-9]\d{1,4}):\d+ ", line)
        # The daemon opens the port, and may first have a large image to fetch.
        patient = ["--any-owner", "--ready-timeout", "10m"]
        return ["--port", found[1], *patient] if found else ["--any-port"]
    found = re.search(r" --port[ =]([1-9]\d{1,4})(?!\S)", line)
    local = _ELSEWHERE.isdisjoint(words) and not re.search(r" --host[ =](?!0\.|127\.|local)", line)
    certain = local and hit.rule == "foreground-server" and not hit.guessed
    return ["--port", found[1]] if found and certain and int(found[1]) < 65536 else ["--any-port"]


def _to_caller(context: Context) -> bool:
    return context.stdout == "caller" and context.holds_stderr


def _terminal(call: Call | None) -> list[str]:
    """`docker run -it` refuses to start unless it has a terminal."""
    wanted = call and any(word.text in ("-it", "-ti") for word in call.words)
    return ["--pty"] if wanted else []
