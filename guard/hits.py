"""A fault as it is first found, and the changes to the text that would mend it."""

from collections.abc import Iterable

from guard.syntax.script import Call
from pulse_io.hints import NamedTuple

#: Replace `text[start:end]` with a string.
Edit = tuple[int, int, str]


class Hit(NamedTuple):
    rule: str
    start: int
    end: int
    #: Changes to the command's own words that mend it.
    edits: tuple[Edit, ...] = ()
    #: Failing those, how to hand it to pulse: `start`, `run SECONDS`, `tail` or `pipe`.
    handover: str = ""
    #: The outermost program, which is what pulse would be given. None for the shell's own work.
    call: Call | None = None
    #: A name for it as a service.
    name: str = ""
    #: It rests on a general sign, not on knowledge of the program.
    guessed: bool = False


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits. Of two that overlap, the first is kept."""
    pieces: list[str] = []
    at = 0
    for start, end, new in sorted(dict.fromkeys(edits), key=lambda edit: edit[:2]):
        if start >= at:
            pieces += text[at:start], new
            at = end
    return "".join(pieces) + text[at:]
