"""All that is ever typed, and how to know it when it comes back."""

import re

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
