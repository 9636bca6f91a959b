"""A pane's screen: all that is ever typed there, and what it says about typing.

It can forbid typing, and never ask for it.
"""

import re

from pulse.base import matching
from pulse_io.text import one_line

MARK = "[pulse]"
TONES = ("gentle", "direct", "final")

# Plain words only: no digit for a menu to take, and nothing that a shell would act on.
TO_STALLED = (
    f"{MARK} Nothing new has appeared here for a while. If you can, please carry on with the task.",
    f"{MARK} There is still no progress. Take the next step now, or say what is blocking you.",
    f"{MARK} Final reminder. Carry on now or write down the blocker, as a person is told next.",
)
TO_FINISHED = (
    f"{MARK} You seem to be finished, but some work is uncommitted or unpushed. Please save it.",
    f"{MARK} Work is still uncommitted or unpushed. Commit and push what is yours, or say why not.",
    f"{MARK} Final reminder. Commit and push what is yours now, as a person is told next.",
)
#: This many letters in a row from a message are no coincidence.
_TELLING = 24
_ONLY_BEGUN = re.compile(r"(?:^|[>\u276f\u203a\u00bb\u2502])\s{0,3}\[[\s\u2502|]*$")
_RECENT_LINES = 15
_SECRET = re.compile(
    r"(?i)\b(?:pass(?:word|phrase|code)|pin|otp|token|secret|api[ _-]?key|username|login"
    r"|(?:verification|authentication|security|2fa) code)\b[^:?>]{0,120}[:?>][\W_]*$"
)
_DIALOG = re.compile(
    r"(?i)\by(?:es)? ?[/|,] ?no?\b|\bno? ?/ ?y(?:es)?\b|[\[(]y[\])]es|[\[(]y[\])]"
    r"|\b(?:do you (?:want|wish|trust|approve)|would you like|are you sure)\b"
    r"|\b(?:allow|approve|accept|confirm|proceed|continue|overwrite|permit|apply|run)\b.{0,200}\?"
    r"|\b(?:needs?|requires?|waiting for|awaiting) (?:your |user )?(?:approval|permission|confirm)"
    r"|\b(?:approval|permission|confirmation) (?:required|needed|request)"
    r"|\b(?:allow|approve) (?:once|always)|\b(?:always allow|don.t ask again)"
    r"|\b(?:press|hit) (?:any key|\W?enter|\W?return|y\b)|\benter to (?:confirm|select|continue)"
    r"|\btype \W?yes\b|^\W*\d[.)] +(?:yes|no|allow|approve|deny|reject)\b"
    r"|^[\s\u2502\u2503|]*[>\u276f\u203a\u25cf\u25b6] ?\d[.)] "
    r"|^\W*(?:yes|allow|approve|ok)\W+(?:no|deny|reject|cancel)\W*$"
)
#: An empty line, or a prompt such as `>` or `agent>`, perhaps inside a frame.
_EMPTY_INPUT = re.compile(
    r"[\s\u2502\u2503\u258c|]*(?:(?:[\w-]{1,20} ?)?[>\u276f\u203a\u00bb])?\s*"
)


def letters(text: str) -> str:
    """What stays the same however a program wraps, frames or quotes it."""
    return re.sub(r"[\W_]+", "", text).lower()


_SPOKEN = " ".join(map(letters, (*TO_STALLED, *TO_FINISHED)))


def is_echo(line: str) -> bool:
    """Whether this is a message, or a piece of one that was wrapped."""
    said = letters(line)
    if MARK in line or (said and said in _SPOKEN) or _ONLY_BEGUN.search(line):
        return True
    # Pieces end to end are enough: a long quotation holds one of them whole.
    half = _TELLING // 2
    return any(said[i : i + _TELLING] in _SPOKEN for i in range(0, len(said) - _TELLING + 1, half))


def last_lines(rows: list[str], count: int = _RECENT_LINES) -> list[str]:
    return [row for row in rows if row.strip()][-count:]


def question(rows: list[str]) -> str:
    """The password prompt or dialog that seems to be open, in words. Empty if there is none."""
    recent = [row[:500] for row in last_lines(rows)]
    if secret := next(filter(_SECRET.search, recent[-4:]), None):
        return f"it shows a password prompt: {one_line(secret, 80)!r}"
    if dialog := next(filter(_DIALOG.search, recent), None):
        return f"it shows an approval dialog: {one_line(dialog, 80)!r}"
    return ""


def objection(rows: list[str], before_cursor: str) -> str:
    """Why a message must not be begun on this screen. Empty if nothing is against it."""
    if asked := question(rows):
        return asked
    if not _EMPTY_INPUT.fullmatch(before_cursor):
        return f"its cursor follows a question or unsent text: {one_line(before_cursor, 80)!r}"
    return ""


def says_done(lines: list[str], pattern: str) -> bool:
    own = [line[:2000] for line in last_lines(lines) if not is_echo(line)]
    try:
        return any(matching.matches(pattern, own))
    except matching.TooSlow:
        return False
