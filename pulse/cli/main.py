"""The `pulse` console script: find the command, run it, and turn errors into one line."""

import os
import sys
from contextlib import suppress

from pulse.base.errors import PULSE_FAILED, PulseError
from pulse.base.installation import VERSION
from pulse.cli import catalog, output
from pulse.cli.options import NeedsTyper
from pulse.platform import prepare_streams
from pulse_io.files import explain
from pulse_io.hints import NoReturn


def main() -> NoReturn:
    prepare_streams()
    code = dispatch(sys.argv[1:])
    if sys.argv[1:2] == ["hook"]:
        code = min(code, 1)  # To an agent, a higher code from its hook blocks the command.
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # An orderly shutdown would wait for any thread still stuck on a silent peer or reader.
    os._exit(code - (code >> 31 << 32))  # Windows' codes have 32 bits, and this takes them signed.


def dispatch(words: list[str]) -> int:
    try:
        return _execute(words)
    except PulseError as error:
        code = _fail(words, str(error), error.exit_code)
        return _interrupted() if code == 130 else code
    except KeyboardInterrupt:
        return _interrupted()
    except BrokenPipeError:
        return 141  # As if by SIGPIPE: `| head` has seen enough.
    except OSError as error:
        return _fail(words, explain(error), 1)
    except Exception as error:
        if os.environ.get("PULSE_DEBUG"):
            raise
        return _fail(words, f"internal error: {error!r}; PULSE_DEBUG=1 shows where", PULSE_FAILED)


def _execute(words: list[str]) -> int:
    if words[:1] == ["--version"]:
        version = VERSION
        output.report("--json" in words, {"version": version}, [f"pulse {version}"])
        return 0
    command, remaining = catalog.resolve(words)
    try:
        if command is None:
            raise NeedsTyper("no command given; see `pulse --help`")
        parsed = command.parse(remaining)
    except NeedsTyper as reason:
        from pulse.cli import help

        return help.explain(words, reason)
    return parsed.execute()


def _interrupted() -> int:
    from pulse.platform import system

    with suppress(OSError):
        sys.stdout.flush()
    system.share_interrupt()
    return 130


def _fail(words: list[str], message: str, code: int) -> int:
    ours = words[: words.index("--")] if "--" in words else words
    with suppress(OSError):
        output.say(message)
        if "--json" in ours and words[0] != "hook":  # An agent would read it as an answer.
            output.emit({"error": message, "exit_code": code})
    return code
