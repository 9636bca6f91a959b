"""`pulse-shell`: bash, until something goes wrong.

It runs in front of every command, so the shell is started first, and the rest of pulse is loaded
only for a command that lasts or that fails at length.
"""

import os
import sys

from pulse.platform import NATIVE_SHELL

_LASTS_S = 2.0
_WITH_VALUE = ("--rcfile", "--init-file")
_UNSUPPORTED = """pulse-shell: Windows is not supported, since it needs fork and POSIX signals
  next: use it inside WSL, or put `pulse run --` in front of the command
"""


def main() -> None:
    if NATIVE_SHELL != "bash":
        sys.stderr.write(_UNSUPPORTED)
        sys.exit(2)
    from pulse.platform import real_shell

    agent = sys.argv[1:2] == ["--agent"] and len(sys.argv) > 2
    words = sys.argv[2:] if agent else ["bash", *sys.argv[1:]]
    options, operands = split(words[1:])
    interactive = "i" in options or (not operands and os.isatty(0))
    if interactive or real_shell.is_watched():
        real_shell.become(words)
    try:
        shell = real_shell.RealShell(words)
    except OSError:
        real_shell.become(words)
    output = own_code = None
    if shell.has_ended(_LASTS_S):
        shell.finish()
        output = shell.new_output() if shell.code else b""
    if output is None or real_shell.is_long(len(output), output.count(b"\n")):
        try:
            from pulse.cli import shell_words

            own_code = shell_words.attend(
                shell, words, operands, output or b"", is_line="c" in options, agent=agent
            )
        except Exception:  # Whatever becomes of pulse, the command is owed its shell.
            if os.environ.get("PULSE_DEBUG"):
                sys.excepthook(*sys.exc_info())
    shell.has_ended(-1)
    shell.finish()
    real_shell.exit_as(own_code or shell.code or 0)


def split(arguments: list[str]) -> tuple[str, list[str]]:
    """The letters of bash's options, and the words after them."""
    letters, rest = "", list(arguments)
    while rest and rest[0].startswith(("-", "+")):
        word = rest.pop(0)
        if word in ("-", "--"):
            break
        if not word.startswith("--"):
            letters += word[1:] if word[0] == "-" else ""
            del rest[: word.count("o") + word.count("O")]
        elif word in _WITH_VALUE:
            del rest[:1]
    return letters, rest
