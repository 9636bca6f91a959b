"""Read shell text into the calls and loops that it would run. Nothing here judges them."""

from guard.syntax.script import Context, Script
from pulse_io.quoting import Shell


def parse(text: str, shell: Shell, context: Context) -> Script:
    if shell == "powershell":
        from guard.syntax import powershell

        return powershell.parse(text, context)
    from guard.syntax import bash

    return bash.parse(text, context)
