"""How the everyday tools report a failure: one row for each form of report.

A row only says where a report begins and how far it goes. `failures` reads the message and the
place out of it, in one way for all tools. Where two rows match a line, the first has it.
"""

from enum import Enum
from typing import NamedTuple


class Role(Enum):
    TEST = "a runner's verdict on one test; any other error inside it is part of it"
    LISTING = "names a test in a summary, which may have had a report of its own"
    WRAPPER = "a target or program that failed; what it holds speaks for it, if anything does"
    ERROR = "a compiler's or a checker's error"
    SUSPECT = "a crash or a finding, which may have been survived"


class Extent(Enum):
    BELOW = "down to the next report, pass or total"
    SHARED = "the same, but several headings in a row have one report"
    INDENTED = "what is indented under it, or is a `#` comment"
    BRIEF = "its excerpt of the source, and its notes"
    TRACE = "a stack trace with its causes"
    NONE = "nothing below it"


class Format(NamedTuple):
    tools: str
    example: str
    #: Matches from the start of a line, past any indentation and prefix. Blank lines and rules
    #: are gone. It may have the groups `name`, `message`, `file` and `line`.
    heading: str
    role: Role = Role.TEST
    extent: Extent = Extent.BELOW
    #: The heading counts only once a line has begun like this.
    after: str = ""
    #: The lines just above the heading that match this, prefix and all, belong to the report.
    above: str = ""
    #: Nothing but a line that begins like this ends the report.
    until: str = ""
    #: How a line of the report begins that has the message.
    says: str = ""


_FILE = r"(?P<file>(?:[A-Za-z]:)?[^\s:()\[\]]*[\w+]\.[A-Za-z][\w+]*|\S*(?:[Mm]ake|Docker)file)"
_LINE = r"(?P<line>\d{1,9})"
_PLACE = rf"{_FILE}(?::\[?| ?\(){_LINE}(?:[:,.-]\d+)*[\])]?"
_TOOK = r"(?: [\[(][\d.,< ]+ ?m?s[\])])"
_ERROR = r"(?:(?:[Ff]atal |[Ss]yntax )?(?:[Ee]rror|ERROR)|SEVERE)"
_EXCEPTION = r"[\w.$\\]*(?:Error|Exception)\b"

_TESTS = (
    Format(
        "pytest",
        "_____ ERROR at setup of test_total _____",
        r"_+ (?!coverage: |summary _)(?:ERROR (?:at \w+ of|collecting) )?(?P<name>.+) _+$",
        after=r"=+ (?:FAILURES|ERRORS) =",
        until=r"_+ .+ _+$|=+ .+ =+$|\d+ \w+.* in [\d.]+s",
        says=r"E +",
    ),
    Format(
        "pytest",
        "FAILED tests/test_cart.py::test_total - assert 3 == 4",
        r"(?:FAILED|ERROR) (?P<name>(?P<file>[^\s:]+\.py)(?:::[^\s\[]+(?:\[.*?\])?)?)"
        r"(?: - (?P<message>.*))?$",
        Role.LISTING,
        Extent.NONE,
    ),
    Format(
        "unittest, Django",
        "FAIL: test_total (test_shop.Cart.test_total)",
        r"(?:FAIL|ERROR): (?P<name>[\w.]+ \([\w.]+\).*|[\w.]+$(?=\nTraceback))",
    ),
    Format(
        "doctest",
        'File "m.py", line 3, in m.add\nFailed example:',
        rf'File "(?P<file>.+)", line {_LINE}, in (?P<name>\S+)\nFailed example:',
        until=r'File "[^"]+", line \d+, in \w+\.|\d+ items? had failures',
        says=r"(?=Expected)",
    ),
    Format(
        "Jest",
        "● cart \u203a sums",
        r"● (?!Console$|.*Warning)(?P<name>.+)",
        until=r"● |PASS |FAIL |Test Suites: |Summary of all|console\.\w+$",
    ),
    Format(
        "Vitest",
        "FAIL  cart.test.js > sums",
        r"FAIL  +(?P<name>.+ > .+|\S+(?= \[ ))",
        extent=Extent.SHARED,
        until=r"FAIL  |⎯|Test Files ",
    ),
    Format(
        "Mocha",
        "1) cart\nsums:",
        r"\d+\) (?P<name>(?:.+\n){0,6}?.+):$",
        after=r"\d+ failing",
    ),
    Format(
        "Minitest",
        "1) Failure:\nCartTest#test_sums [t.rb:3]:",
        (rf"(?:\d+\) )?(?:Failure|Error):\n(?P<name>\S+#.+?)(?: \[{_PLACE}\])?:$"),
    ),
    Format(
        "RSpec, Jasmine, PHPUnit, JUnit 4",
        "1) CartTest::testSums",
        r"\d+\) (?P<name>.+)",
        after=r"Failures:$|There (?:was|were) \d+ (?:failure|error)",
    ),
    Format(
        "ExUnit, Playwright",
        "1) test sums (CartTest)",
        r"\d+\) (?P<name>(?:test|doctest|property) .+\)$|.+ \u203a [^─\n]*[^─\s])",
    ),
    Format(
        "node --test",
        "✖ sums (8.63ms)",
        rf"✖ (?P<name>.+){_TOOK}$",
        extent=Extent.INDENTED,
        after=r"✖ failing tests:",
    ),
    Format("AVA", "✘ [fail]: sums", r"✘ \[fail\]: (?P<name>.+)", Role.LISTING, Extent.NONE),
    Format(
        "Bun",
        "(fail) sums [0.20ms]",
        rf"\(fail\) (?P<name>.+?){_TOOK}?$",
        extent=Extent.NONE,
        above=r"(?!\((?:pass|fail|skip|todo)\)|\d+ tests? failed|\S+:$)",
        says=r"error: ",
    ),
    Format(
        "TAP, Bats",
        "not ok 3 - sums",
        r"not ok\b[ \d]*(?:- )?(?!.*# (?i:todo|skip))(?!(?:.*\n){1,5}failureType: 'subtests)"
        r"(?P<name>.+)",
        extent=Extent.INDENTED,
        says=r"(?:error|message): |# +(?=`.*failed)",
    ),
    Format(
        "Test::More",
        "#   Failed test 'sums'",
        r"# +Failed test '(?P<name>.+)'",
        extent=Extent.INDENTED,
    ),
    Format("go test", "--- FAIL: TestTotal (0.00s)", r"(?:--- FAIL:|=== FAIL: \S+) (?P<name>\S+)"),
    Format(
        "Cargo",
        "---- total stdout ----",
        r"---- (?P<name>.+) stdout ----$",
        Role.WRAPPER,
        until=r"---- .+ stdout|failures:$",
    ),
    Format(
        "Cargo",
        "thread 'total' (991) panicked at src/lib.rs:3:5:",
        rf"thread '(?P<name>(?!main')[\w:]+)'.* panicked at (?:{_PLACE}:$)?",
        after=r"running \d+ test",
    ),
    Format(
        "Cargo",
        "test total ... FAILED",
        r"test (?P<name>.+?)(?: - should panic)? \.\.\. FAILED$",
        Role.LISTING,
        Extent.NONE,
    ),
    Format(
        "googletest",
        "[  FAILED  ] Cart.Sums (0 ms)",
        r"\[  FAILED  \] (?P<name>\S+\.[^\s,]+)",
        extent=Extent.NONE,
        says=r"\S.*: Failure$",
    ),
    Format(
        "Catch2",
        "sums\nt.cc:3\nt.cc:4: FAILED:",
        rf"(?:(?P<name>.+)\n\S+:\d+\n)?{_PLACE}: FAILED:$",
    ),
    Format(
        "doctest for C++",
        "t.cc:4:\nTEST CASE:  sums",
        r"\S+:\d+:\nTEST CASE:  (?P<name>.+)",
        says=r"\S+ (?:FATAL )?ERROR: ",
    ),
    Format(
        "CTest",
        "2/2 Test #2: crash .......***Exception: SegFault  0.00 sec",
        r"\d+/\d+ Test +#\d+: (?P<name>.+?) \.*(?:\*\*\*|Subprocess|Child)",
        Role.WRAPPER,
        above=r"\d+:",
        until=r"Start +\d+: |\d+/\d+ Test |\d+% tests passed|test \d+$",
    ),
    Format(
        "JUnit's console",
        "JUnit Jupiter:CartTest:sums()\nMethodSource [className = 'CartTest']",
        r"JUnit \w+:(?P<name>.+)(?:\n\w+Source \[.*)?",
        extent=Extent.INDENTED,
    ),
    Format(
        "Maven",
        "shop.CartTest.sums -- Time elapsed: 0.01 s <<< FAILURE!",
        r"(?!Tests run)(?P<name>\S.*?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!",
        extent=Extent.TRACE,
    ),
    Format(
        "Gradle",
        "CartTest > sums() FAILED",
        r"(?P<name>\w\S* > .+) FAILED$",
        extent=Extent.INDENTED,
    ),
    Format(
        "dotnet test",
        "Failed Shop.CartTest.Sums [12 ms]\nError Message:",
        rf"Failed (?P<name>.+?){_TOOK}?\nError Message:",
    ),
)

_BUILDS = (
    Format(
        "Ninja",
        "FAILED: cart.o\ncc -c cart.c",
        r"FAILED: (?:\[code=\d+\] )?(?P<name>\S+).*\n.*",
        Role.WRAPPER,
        after=r"\[\d+/\d+\] ",
        until=r"\[\d+/\d+\] |FAILED: |ninja: ",
    ),
    Format(
        "GCC, Clang, javac, tsc, mypy, Pyright, MSBuild, Swift",
        "src/a.c:9:36: error: no member 'km'",
        rf"{_PLACE}(?: ?:| -) (?:{_ERROR}: |(?={_ERROR}[ \[]\S+:))(?P<message>.*)",
        Role.ERROR,
        Extent.BRIEF,
        above=r".*(?:required (?:from|by) |In instantiation of)",
    ),
    Format(
        "Go, Kotlin, Maven's compiler",
        "tax/tax.go:3:25: undefined: rate",
        rf"(?:vet: |e: (?:file://)?|(?=\S+\.go:\d+:\d+: |\S+\.java:\[)){_PLACE}:? (?P<message>.*)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "rustc, Clippy, Ruff",
        "error[E0308]: mismatched types\n--> a.rs:3:17",
        rf"(?:error: |(?=error\[|[A-Z]+\d+ |invalid-syntax))(?P<message>.+)\n(?:-->|┌─) {_PLACE}",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "esbuild, Oxlint, SWC",
        '✘ [ERROR] Could not resolve "./gone.js"\nmain.js:1:7:',
        rf"(?:[✘X] \[ERROR\]|[x\u00d7]) (?P<message>.+)\n(?:[,╭][-─]\[|(?=\S+:$)){_PLACE}",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "webpack",
        "ERROR in ./main.js 1:0-19\nModule not found",
        rf"ERROR\S* in {_FILE}(?:[ :]{_LINE}:[\d-]+)?\n(?P<message>.+)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "Prettier, Black, Ruff and rustfmt as checks",
        "would reformat a.py",
        rf"(?=(?P<message>.*))(?:[Ww]ould reformat:?|Diff in|\[warn\]) {_FILE}(?::{_LINE}:)?$",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "ESLint, Stylelint",
        "55:5  error  Duplicate key  no-dupe-keys",
        rf"{_LINE}:\d+ +(?:error|✖) +(?P<message>.+)",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "Biome",
        "src/a.ts:2:3 lint/suspicious/noDebugger ━━━━━\n\u00d7 This is unexpected",
        rf"{_FILE}(?::{_LINE}:\d+)? .* ━+\n[\u00d7✖] (?P<message>.+)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "ld",
        "a.c:2: undefined reference to `charge'",
        rf"(?:\S*ld: )?(?:{_PLACE}|\S+): (?P<message>(?:undefined reference|multiple defin).*)",
        Role.ERROR,
        Extent.NONE,
    ),
    Format(
        "CMake",
        "CMake Error at CMakeLists.txt:13 (message):",
        rf"CMake Error at {_PLACE}",
        Role.ERROR,
        Extent.INDENTED,
    ),
    Format(
        "Gradle",
        "* What went wrong:\nExecution failed for task ':app:lint'.",
        r"\* What went wrong:\n(?!.*\n> (?:There were failing tests|Compilation ))"
        r"(?:Execution failed for task '(?P<name>.+)'\.\n(?:> )?)?(?P<message>.+)",
        Role.ERROR,
        Extent.BRIEF,
    ),
    Format(
        "ShellCheck",
        "In a.sh line 2:\nrm $1\n^-- SC2086 (info): Double quote",
        rf"In (?P<file>.+) line {_LINE}:\n.*\n\^[-^]* (?P<message>SC\d+.*)",
        Role.SUSPECT,
        Extent.NONE,
    ),
    Format(
        "Flake8, Pylint, Sphinx and other checkers",
        "a.py:2:7: F821 undefined name 'total'",
        rf"{_PLACE}:? (?!in |(?i:note|warning)\b|required |\w+Warning)(?P<message>\S+ .+)",
        Role.SUSPECT,
        Extent.NONE,
    ),
)

#: These count only where the tool has said that it fails on warnings.
FATAL_WARNING = Format(
    "any compiler or checker",
    "docs/a.rst:7: WARNING: undefined label",
    rf"(?=\S*:\d)(?:{_FILE}:)?{_LINE}[:\d]* +(?P<message>(?i:warning)\b.*)",
    Role.ERROR,
    Extent.BRIEF,
)

_CRASHES = (
    Format(
        "Python",
        "Traceback (most recent call last):",
        r"(?:\+ Exception Group )?Traceback \(most recent call last\):",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Node.js, Java, .NET",
        "TypeError: no city\nat ship (cart.js:3:1)",
        rf"(?=(?:Exception in thread \".*\" |Unhandled exception\. |Uncaught )?{_EXCEPTION}"
        r"(?:.*\n){1,6}at )",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Ruby, PHP",
        "a.rb:2:in `parse': bad row (RuntimeError)",
        r"(?=\S+:\d+:in .+': .* \([\w:]+\)$|(?:PHP )?Fatal error: +Uncaught)",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Go, Rust, sanitizers",
        "panic: assignment to entry in nil map",
        r"(?=panic: |fatal error: .*\n(?:.*\n)?goroutine|thread '.*panicked at|==\d+==ERROR: )",
        Role.SUSPECT,
        Extent.TRACE,
    ),
)

FORMATS = (*_TESTS, *_BUILDS, FATAL_WARNING, *_CRASHES)
