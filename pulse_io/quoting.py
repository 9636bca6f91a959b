"""Write commands that a person can paste, in which every word stays one word of text."""

import re
from collections.abc import Iterable

from pulse_io.hints import Literal

Shell = Literal["bash", "powershell"]

# PowerShell takes the typographic single quotes for the plain one.
_POWERSHELL_QUOTES = "['\u2018\u2019\u201a\u201b]"


def quote(word: str, shell: Shell = "bash") -> str:
    return _for_powershell(word) if shell == "powershell" else _for_bash(word)


def join(words: Iterable[str], shell: Shell = "bash") -> str:
    line = " ".join(quote(word, shell) for word in words)
    # A quoted first word is only a string to PowerShell, until it is called.
    return f"& {line}" if shell == "powershell" and line.startswith(("'", '"')) else line


def _for_bash(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    if word.isprintable():
        return "'" + word.replace("'", "'\\''") + "'"
    return "$'" + "".join(map(_bash_escape, word)) + "'"


def _bash_escape(char: str) -> str:
    if named := {"\n": "\\n", "\t": "\\t", "\\": "\\\\", "'": "\\'"}.get(char):
        return named
    if char.isprintable():
        return char
    errors = "surrogateescape" if "\udc80" <= char <= "\udcff" else "replace"
    return "".join(f"\\x{byte:02x}" for byte in char.encode("utf-8", errors))


def _for_powershell(word: str) -> str:
    # PowerShell splits an unquoted `-Dkey.name` at the dot.
    if re.fullmatch(r"[\w/\\.][\w+=:./\\-]*|-[\w=-]*", word):
        return word
    if word.isprintable():
        return "'" + re.sub(_POWERSHELL_QUOTES, r"\g<0>\g<0>", word) + "'"
    escaped = re.sub('[`$"\u201c\u201d\u201e]', r"`\g<0>", word)
    return '"' + "".join(c if c.isprintable() else f"$([char]{ord(c)})" for c in escaped) + '"'
