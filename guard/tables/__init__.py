"""What is known about each program, kept in the `.rules` files beside this one.

    [tail gtail]                          the programs; a long list goes on over several lines
    values: -n -c                         options that take a value; `-p=` only an attached one
    first: -C                             options that take one only before the first operand
    words: -version                       options that are one word, and not a cluster of letters
    ok           --pid
    follow-mode  -f|--follow  => drop     a rule, its patterns (see `patterns`), and its fix
    flags:  tail -f app.log ;; tail --follow app.log
    allows: tail -n 40 app.log

The first row that matches decides; ` , ` separates patterns that lead to the same place. Besides
a rule's id a row may say `ok`, `runs` for a wrapper (see `wrappers`), or `plain` for programs
whose words need no reading. When no row matches, the general signs in `[<any>]` apply.
`ps:` marks a name that exists only in PowerShell.
`flags` and `allows` are examples, and the tests hold every entry to them.

An entry stays text until its program is met, so a new one costs other commands next to nothing.
"""

import os
from functools import cache

from guard.patterns import Pattern, option_name
from pulse_io.hints import NamedTuple


class Row(NamedTuple):
    action: str
    pattern: Pattern
    detail: str


class Entry:
    def __init__(self, text: str) -> None:
        heading, _, body = text.partition("]\n")
        self.names = heading.split()
        self.cmdlet = heading.startswith("ps:")
        self.rows: list[Row] = []
        fields: dict[str, str] = {}
        #: Every option that the entry names. None of these is split into letters.
        self.whole: set[str] = set()
        for line in body.replace("\n  ", " ").split("\n"):
            action, _, rest = line.partition(" ")
            if action.endswith(":"):
                fields[action] = rest
            elif action and action != "#":
                self._add(action, rest)
        self.values = frozenset(fields.get("values:", "").split())
        self.first = frozenset(fields.get("first:", "").split())
        self.whole.update(self.first, fields.get("words:", "").split())
        self.flags, self.allows = (_examples(fields.get(key, "")) for key in ("flags:", "allows:"))

    def _add(self, action: str, text: str) -> None:
        patterns, _, detail = text.partition("=> ")
        self.rows += (Row(action, Pattern(each), detail) for each in patterns.split(" , "))
        choices = patterns.replace("|", " ").replace("!", "").split()
        self.whole.update(option_name(choice) for choice in choices if choice[0] == "-")


def find(name: str, *, powershell: bool = False) -> Entry | None:
    """The entry for a program. `python3.12` is found under `python`."""
    index = _index()
    text = (
        (powershell and index.get("ps:" + name))
        or index.get(name)
        or index.get(name.rstrip("0123456789.-"))
    )
    return _entry(text) if text else None


def get(name: str) -> Entry:
    return _entry(_index()[name])


def entries() -> list[Entry]:
    return list(map(_entry, _texts()))


_entry = cache(Entry)


@cache
def _index() -> dict[str, str]:
    return {name: text for text in _texts() for name in text[: text.index("]\n")].split()}


def _texts() -> list[str]:
    folder = os.path.dirname(__file__)
    texts = []
    for name in sorted(os.listdir(folder)):
        if name.endswith(".rules"):
            with open(os.path.join(folder, name), encoding="utf-8") as file:
                texts += file.read().split("\n[")[1:]
    return texts


def _examples(text: str) -> list[str]:
    return [example.strip() for example in text.split(" ;; ") if example]
