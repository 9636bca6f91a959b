"""`pulse guard`: say whether a command would return, without running it."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import guard
from pulse.base.errors import UsageError
from pulse.base.settings import Settings, shell_name
from pulse.base.tables import project_options, rule_id
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, flag, option, rest
from pulse.platform import NATIVE_SHELL
from pulse_io.files import explain, read_text
from pulse_io.quoting import Shell, join
from pulse_io.text import decode, fitted, one_line, plain, sniff

#: A rewrite may take half of a summary.
_REWRITE_LINES, _REWRITE_BYTES = 90, 3500
#: JSON can spell one byte of a command with six.
_LONGEST_REQUEST = 7 * guard.MAX_BYTES


class GuardCommand(Command):
    """Say whether a command would return, and give one that will. Nothing is run.

    Exits 1 on BLOCK, and 0 on OK or WARN.
    """

    command: list[str] = rest(
        "COMMAND", "Shell text in one argument, a command's words, or - for stdin.", required=False
    )
    file: str | None = option("SCRIPT", str, "Check a script, and give line numbers.")
    batch: bool = flag('Answer each JSON line {"command", "shell"} on stdin with a JSON line.')
    explain: str | None = option("RULE", rule_id, "Describe a rule, with examples.")
    shell: Shell | None = option("SHELL", shell_name, "bash, sh or powershell.")
    no_tty: bool = flag("Judge for a caller with no terminal, as most agents are.")
    strict: bool = flag("Exit 1 on WARN too.")

    @classmethod
    def parse(cls, words: list[str]) -> Self:
        """Our options may also follow a command that is one argument."""
        parsed = super().parse(words)
        after = parsed.command[1:]
        ours = [param.name for param in cls.params().values()]
        if after and after[0].partition("=")[0] in ours and "--" not in words:
            return super().parse([*words[: -len(parsed.command)], *after, parsed.command[0]])
        return parsed

    def execute(self) -> int:
        modes = bool(self.command), self.file is not None, self.batch, self.explain is not None
        if sum(modes) != 1:
            raise UsageError(
                "give one of COMMAND, --file, --batch and --explain, as in "
                "pulse guard 'npm run dev'"
            )
        if self.explain:
            return self._explain(self.explain)
        settings = Settings(Workspace.find())
        check = partial(
            guard.check, tty=not self.no_tty, cwd=os.getcwd(), **project_options(settings)
        )
        if self.batch:
            return self._batch(self.shell or settings.shell(NATIVE_SHELL), check)
        text, shell = self._text(settings)
        try:
            report = check(text, shell=shell)
        except guard.TooLarge as error:
            raise UsageError(str(error)) from None
        output.report(self.json, report.to_json(), self._lines(report, text))
        return self._exit_code(report)

    def _text(self, settings: Settings) -> tuple[str, Shell]:
        if self.file is not None:
            try:
                text = read_text(self.file, limit=guard.MAX_BYTES)
            except OSError as error:
                raise UsageError(explain(error)) from None
            return text, self.shell or _script_shell(self.file, text) or settings.shell(
                NATIVE_SHELL
            )
        shell = self.shell or settings.shell(NATIVE_SHELL)
        if self.command == ["-"]:
            data = sys.stdin.buffer.read(guard.MAX_BYTES + 1)
            if len(data) > guard.MAX_BYTES:
                raise UsageError(f"stdin is over the limit of {guard.MAX_BYTES:,} bytes")
            return decode(data), shell
        first, *others = self.command
        if others and " " in first.strip() and not os.path.exists(first):
            # As a program's name it would be unknown, and pass as OK.
            raise UsageError(f"unexpected {others[0]!r} after the command; quote all of it as one")
        return join(self.command, shell) if others else first, shell

    def _batch(self, shell: Shell, check: Callable[..., guard.Report]) -> int:
        code = 0
        for number, line in enumerate(_requests(), 1):
            if not line.strip():
                continue
            try:
                text, its_shell = _request(line, shell)
                report = check(text, shell=its_shell)
            except ValueError as error:
                problem = f"line {number}: {error}"
                output.emit({"verdict": None, "findings": [], "rewrite": None, "error": problem})
                code = 2
            else:
                output.emit(report.to_json())
                code = max(code, self._exit_code(report))
        return code

    def _explain(self, rule: str) -> int:
        from guard.explain import explain

        about = explain(rule)
        lines = [f"{about.verdict}  {rule}: {about.reason}", f"  remedy: {about.remedy}"]
        for label, examples in (("flags", about.flags), ("allows", about.allows)):
            lines += (f"  {label + ':':7} {_indented(each, 10)}" for each in examples)
        output.report(self.json, about._asdict(), lines)
        return 0

    def _exit_code(self, report: guard.Report) -> int:
        return int(report.verdict == "BLOCK" or (self.strict and report.verdict == "WARN"))

    def _lines(self, report: guard.Report, text: str) -> list[str]:
        if not report.findings:
            return ["OK"]
        # A script is mended by its author. And a rewrite that cannot be shown as it is would be
        # a different command when pasted.
        rewrite = report.rewrite if self.file is None else None
        showable = fitted([plain(rewrite or "")], lines=_REWRITE_LINES, size=_REWRITE_BYTES)
        if rewrite and showable != [rewrite]:
            closing = ["  instead: see `rewrite` in --json"]
        else:
            closing = [f"  instead: {rewrite.rstrip()}"] if rewrite else []
        entries, several_lines = [], "\n" in text.strip()
        # If some must be left out, let it be warnings.
        for finding in sorted(report.findings, key=lambda finding: finding.verdict != "BLOCK"):
            place = f"line {finding.line}: " if several_lines else ""
            place = f"{one_line(self.file)}:{finding.line}: " if self.file else place
            entries.append(f"{place}{finding.verdict}  {finding.rule}: {finding.reason}")
            if not rewrite or finding.rule in ("blind-sleep", "unchecked-background"):
                entries[-1] += f"\n  remedy: {finding.remedy}"
        # The rewrite has the first claim on the room, and is printed last.
        kept = output.for_reader(closing + entries, "more; --json lists them all")
        return kept[len(closing) :] + closing


def _indented(text: str, width: int) -> str:
    return text.replace("\n", "\n" + " " * width)


def _script_shell(path: str, text: str) -> Shell | None:
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    if path.lower().endswith((".ps1", ".psm1")) or "pwsh" in shebang:
        return "powershell"
    if shebang and "sh" not in shebang:
        raise UsageError(f"{path}: is not a shell script; it starts with {one_line(shebang, 60)}")
    return "bash" if shebang or path.endswith((".sh", ".bash")) else None


def _requests() -> Iterator[str]:
    """Lines of stdin as they arrive, so that a caller can ask one question at a time."""
    raw = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    encoding, mark = sniff(raw.peek(4))
    raw.read(mark)
    stream = io.TextIOWrapper(raw, encoding, errors="replace")
    while line := stream.readline(_LONGEST_REQUEST):
        part = line
        while len(part) == _LONGEST_REQUEST and not part.endswith("\n"):
            part = stream.readline(_LONGEST_REQUEST)
        yield line


def _request(line: str, usual_shell: Shell) -> tuple[str, Shell]:
    if len(line) >= _LONGEST_REQUEST:
        raise ValueError(f"the text is over the limit of {guard.MAX_BYTES:,} bytes")
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        request = None
    if not (isinstance(request, dict) and isinstance(request.get("command"), str)):
        raise ValueError(f'{one_line(line[:200], 60)!r} is not JSON like {{"command": "ls"}}')
    shell = request.get("shell")
    return request["command"], shell_name(str(shell)) if shell else usual_shell
