"""How compilers, build tools and checkers report an error."""

from budget.formats.model import FILE, LINE, PLACE, Extent, Format, Role

_ERROR = r"(?:(?:[Ff]atal |[Ss]yntax )?(?:[Ee]rror|ERROR)|SEVERE)"

BUILDS = (
    Format(
        "Ninja",
        "FAILED: cart.o\ncc -c cart.c",
        r"FAILED: (?:\[code=\d+\] )?(?P<name>\S+).*\n.*",
        Role.WRAPPER,
        after=r"\[\d+/\d+\] ",
        until=r"\[\d+/\d+\] |FAILED: |ninja: ",
    ),
    Format(
        "GCC, Clang, javac, tsc, mypy, Pyright, MSBuild, Swift, GHC",
        "src/a.c:9:36: error: no member 'km'",
        rf"{PLACE}(?: ?:| -) (?:{_ERROR}:(?: \[.*\]$| |$)|(?={_ERROR}[ \[]\S+:))(?P<message>.*)",
        Role.ERROR,
        Extent.BRIEF,
        above=r".*(?:required (?:from|by) |In instantiation of)",
    ),
    Format(
        "Go, Kotlin, Maven's compiler",
        "tax/tax.go:3:25: undefined: rate",
        rf"(?:vet: |e: (?:file://)?|(?=\S+\.go:\d+:\d+: |\S+\.java:\[)){PLACE}:? (?P<message>.*)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "rustc, Clippy, Ruff",
        "error[E0308]: mismatched types\n--> a.rs:3:17",
        rf"(?:error: |(?=error\[|[A-Z]+\d+ |invalid-syntax))(?P<message>.+)\n(?:-->|┌─) {PLACE}",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "esbuild, Oxlint, SWC",
        '✘ [ERROR] Could not resolve "./gone.js"\nmain.js:1:7:',
        rf"(?:[✘X] \[ERROR\]|[x\u00d7]) (?P<message>.+)\n(?:[,╭][-─]\[|(?=\S+:$)){PLACE}",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "webpack",
        "ERROR in ./main.js 1:0-19\nModule not found",
        rf"ERROR\S* in {FILE}(?:[ :]{LINE}:[\d-]+)?\n(?P<message>.+)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "Prettier, Black, Ruff and rustfmt as checks",
        "would reformat a.py",
        rf"(?=(?P<message>.*))(?:[Ww]ould reformat:?|Diff in|\[warn\]) {FILE}(?::{LINE}:)?$",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "ESLint, Stylelint",
        "55:5  error  Duplicate key  no-dupe-keys",
        rf"{LINE}:\d+ +(?:error|✖) +(?P<message>.+)",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "Biome",
        "src/a.ts:2:3 lint/suspicious/noDebugger ━━━━━\n\u00d7 This is unexpected",
        rf"{FILE}(?::{LINE}:\d+)? .* ━+\n[\u00d7✖] (?P<message>.+)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "ld",
        "a.c:2: undefined reference to `charge'",
        rf"(?:\S*ld: )?(?:{PLACE}|\S+): (?P<message>(?:undefined reference|multiple defin).*)",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "CMake",
        "CMake Error at CMakeLists.txt:13 (message):",
        rf"CMake Error at {PLACE}",
        Role.ERROR,
        Extent.INDENTED,
    ),
    Format(
        "Gradle",
        "* What went wrong:\nExecution failed for task ':app:lint'.",
        r"\* What went wrong:\n(?!.*\n> (?:There were failing tests|Compilation ))"
        r"(?:Execution failed for task '(?P<name>.+)'\.\n)?"
        r"(?:.+\n(?=> )){0,5}(?:> )?(?P<message>.+)",
        Role.ERROR,
        until=r"\* What went wrong|BUILD FAILED",
    ),
    Format(
        "TeX",
        "! Undefined control sequence.\nl.3 \\totl",
        r"! (?!Emergency stop| ==> )(?P<message>[A-Z].+)(?=(?:\n.*){0,9}?\nl\.\d+ )",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "OCaml",
        'File "a.ml", line 2, characters 16-19:\nError: Unbound value rate',
        rf'File "(?P<file>.+\.ml\w?)", lines? {LINE}[-\d]*, characters .*\n'
        r"(?:(?!File ).*\n){0,6}?Error.*?: (?P<message>.+)",
        Role.ERROR,
        Extent.INDENTED,
    ),
    Format(
        "Clojure",
        "Syntax error compiling at (a.clj:1:12).\nUnable to resolve symbol",
        rf"(?:Syntax|Execution) error .*?\((?=\S+\)\.$){PLACE}\.\n(?P<message>.+)",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "HLint",
        "A.hs:2:7-9: Warning: Redundant bracket\nFound:",
        rf"(?=.*\nFound:$){PLACE}: (?P<message>.+)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "PHP_CodeSniffer",
        "FILE: a.php\nFOUND 1 ERROR AFFECTING 1 LINE\n3 | ERROR | [x] Whitespace found",
        rf"FILE: {FILE}\nFOUND .*\n{LINE} \| \w+ +\| (?:\[.\] )?(?P<message>.+)",
        Role.ERROR,
        Extent.INDENTED,
    ),
    Format(
        "ShellCheck",
        "In a.sh line 2:\nrm $1\n^-- SC2086 (info): Double quote",
        rf"In (?P<file>.+) line {LINE}:\n.*\n\^[-^]* (?P<message>SC\d+.*)",
        Role.SUSPECT,
        Extent.NONE,
    ),
    Format(
        "JSHint, ESLint's compact form",
        "a.js: line 1, col 10, Missing semicolon.",
        rf"{FILE}: line {LINE}, col \d+, (?!Warning)(?P<message>.+)",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "Flake8, Pylint, Sphinx and other checkers",
        "a.py:2:7: F821 undefined name 'total'",
        rf"{PLACE}:? (?!in |(?i:note|warning)\b|required |recipe |\w+Warning)(?P<message>\S+ .+)",
        Role.SUSPECT,
        Extent.NONE,
    ),
)

#: These count only where the tool has said that it fails on warnings.
FATAL_WARNING = Format(
    "any compiler or checker",
    "docs/a.rst:7: WARNING: undefined label",
    rf"(?=\S*:\d)(?:{FILE}:)?{LINE}[:\d]* +(?P<message>(?i:warning)\b.*)",
    Role.ERROR,
    Extent.BRIEF,
)
