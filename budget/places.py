"""Find the place in the source that a line of a log points at."""

import re

_FILE = (
    r"(?P<file>(?:\b[A-Za-z]:[\\/])?[\w./\\@+~-]*(?:\w\.[A-Za-z][\w+]{0,7}|[Mm]akefile|Dockerfile))"
)
_START = r"(?<![\w./\\@+~-])"
_FORMS = (
    r'File "(?P<file>[^"<>]+)", line (?P<line>\d{1,9})\b',  # Python
    rf"{_START}{_FILE}\((?P<line>\d{{1,9}})(?:,\d+)*\) ?:",  # tsc, MSBuild
    rf"{_START}{_FILE}:\[(?P<line>\d{{1,9}}),\d+\]",  # Maven
    rf"{_START}{_FILE}(?::|:? (?:on )?line |:line )(?P<line>\d{{1,9}})\b",
)
# `db.example.com:5432` has the form of a place too.
_ADDRESS = r"\b(?!file:)\w+://\S+|(?<![\w./-])[\w.-]+\.(?:com|org|net|io|dev|local|internal):\d+"


def locate(text: str) -> tuple[str, int] | None:
    """The file and line number that `text` names, as it spells them, if it names any."""
    text = re.sub(_ADDRESS, " ", text[:1000]).replace("file://", " ")
    for form in _FORMS:
        if (match := re.search(form, text)) and int(match["line"]):
            return match["file"], int(match["line"])
    return None
