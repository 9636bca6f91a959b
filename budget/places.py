"""Find the place in the source that a line of a log points at."""

import re

_FILE = (
    r"(?P<file>(?:\b[A-Za-z]:[\\/])?[\w./\\@+~-]*(?:\w\.[A-Za-z][\w+]{0,7}|[Mm]akefile|Dockerfile))"
)
_START = r"(?<![\w./\\@+~-])"
_FORMS = (
    r'[Ff]ile "(?P<file>[^"<>]+)", line (?P<line>\d{1,9})\b',  # Python, OCaml
    rf"{_START}{_FILE}\((?P<line>\d{{1,9}})(?:, ?\d+)*\)(?: ?:| |$)",  # tsc, MSBuild
    rf"{_START}{_FILE}:\[(?P<line>\d{{1,9}}),\d+\]",  # Maven
    rf"{_START}{_FILE}(?::|[:,]? (?:on )?line |:line )(?P<line>\d{{1,9}})\b",
)
# `db.example.com:5432` has the form of a place too.
_ADDRESS = r"\b(?!file:)\w+://\S+|(?<![\w./-])[\w.-]+\.(?:com|org|net|io|dev|local|internal):\d+"
_LIBRARY = (
    r"node_modules|node:|(?:^|[ (])internal/\S+\.js|(?:site|dist)-packages|<frozen|/gems/|/vendor/"
    r"|[/\\](?:lib(?:64)?/(?:python|pypy|ruby)|Lib\\)|/rustc/|/rustlib/|\.cargo[/\\]|/pkg/mod/"
    r"|/usr/(?!src/|home/)|/include/c\+\+/|/sysdeps/|/libsanitizer/|eunit_\w+\.erl|_testmain\.go"
    r"|\b(?:Stdlib_|OUnit[A-Z])"
    r"|/src/(?:runtime|testing)/\w+\.(?:go|s):|^(?:testing|runtime)\."
    r"|(?<![\w.])(?:javax?|jdk|sun|kotlinx?|scala|junit|clojure|System|Microsoft|core|std|__rustc"
    r"|org\.(?:junit|opentest4j|assertj|hamcrest|mockito|testng|gradle|apache|springframework)"
    r"|com\.(?:sun|google|fasterxml))(?:\.\w+[./]|::)"
)


def is_library(frame: str, before: str = "") -> bool:
    """Whether a frame or a path is in a toolchain or a dependency. `before` is the line above."""
    # Go can be installed anywhere, but only its own packages lie at `src/` under their bare names.
    package = re.search(r"/src/([a-z0-9/]+)/\w+\.(?:go|s):", frame)
    standard = package and before.removeprefix("created by ").startswith(package[1] + ".")
    return bool(standard or re.search(_LIBRARY, frame))


def locate(text: str) -> tuple[str, int] | None:
    """The file and line number that `text` names, as it spells them, if it names any."""
    text = re.sub(_ADDRESS, " ", text[:1000]).replace("file://", " ")
    for form in _FORMS:
        if (match := re.search(form, text)) and int(match["line"]):
            return match["file"], int(match["line"])
    return None
