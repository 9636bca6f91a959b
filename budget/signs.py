"""What one line of a log says about a failure.

Each sign describes a kind of output that many tools share, and carries lines that it must
recognise. The first sign that matches decides.
"""

import re
from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    NOISE = "says nothing: progress, rules, markers, stock advice"
    ROUTINE = "something went well, so whatever report came before it is over"
    FRAME = "one call in a stack trace"
    ECHO = "says that something failed, which was explained further up"
    TEST = "names a test that failed"
    DIAGNOSTIC = "a tool's own report of an error"
    EXCEPTION = "an exception or a crash"
    MISMATCH = "what a test expected, and what it got"
    COMPLAINT = "a phrase that programs use when they cannot go on"
    FINDING = "points at a place in the source, without saying how serious it is"
    MENTION = "merely has a word such as `error` in it"
    LOGGED = "an application's log record, which may well be about an error it survived"
    WARNING = "a warning"
    OTHER = "none of these"


WEIGHTS = {
    Kind.TEST: 10.0,
    Kind.DIAGNOSTIC: 10.0,
    Kind.EXCEPTION: 9.0,
    Kind.MISMATCH: 7.0,
    Kind.COMPLAINT: 6.0,
    Kind.FINDING: 5.5,
    Kind.ECHO: 4.5,
    Kind.MENTION: 4.0,
    Kind.LOGGED: 2.5,
    Kind.WARNING: 1.5,
}
#: Lines longer than this are read in pieces, which bounds what any pattern can cost.
LONGEST = 400


class Sign(NamedTuple):
    kind: Kind
    #: Matched at the start of the line, after its indentation and any prefix.
    starts: str
    #: Searched for anywhere, but only in a line with one of the `_CUES`.
    holds: str
    examples: tuple[str, ...]


_PLACE = r"[\w./\\@+~:-]*\w\.[A-Za-z]\w{0,7}(?::\s?\d+|\(\d+(?:,\d+)*\)|:\[\d+,\d+\])"

SIGNS = (
    Sign(
        Kind.NOISE,
        r"[\W_]*$|\d+ \|$|travis_(?:time|fold)|##\[(?:endgroup|debug|section)|section_(?:start|end):"
        r"|[.sSxXEF*]{8,} *(?:[\[(\d][\d /()%\]]*)?$|\d+K \.{10}|.{0,60}(?:[#=█━]{10}|\|).{0,40}\d%"
        r"|.{0,50}\d%\s*[|\[(][#=>█-▏ \d/]|━{5}|\d+ +[\d.]+[kMG]? +\d+ .*(?:--:--|\d:\d\d:\d\d)"
        r"|(?:A complete log of this run|This is probably not a problem with npm|To see the full st"
        r"|Re-run Maven|Please refer to dump|-> \[Help|For more information about th|\[Help \d\]|> Run with --|> Get more help"
        r"|\* Try:|info Visit http|note: run with `RUST_BACK|note: This error originates from"
        r"|This is most likely a problem with|not with npm itself|Tell the author that this fails"
        r"|You can get information on how to|Or if that isn't available|npm (?:bugs|owner ls) "
        r"|There is likely additional logging|Please include the following file"
        r"|\(See full trace|Node\.js v\d|\[notice\] |\S*/_logs/\S*debug\S*\.log$)",
        "",
        ("-----------", " 45%|████▌     | 9/20", "npm ERR! A complete log of this run is in:"),
    ),
    Sign(
        Kind.ROUTINE,
        r"[✓✔√]|ok\b(?!,)|(?:--- )?(?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT)|\[ *(?:OK|RUN|PASSED|SKIPPED) *\]"
        r"|\?\s.*\[no test files|Start +\d+: |# Subtest: |g?make(?:\[\d+\])?: (?:Entering|Leaving)"
        r"|(?:▸ |\[ *\d+(?:%|/\d+| of \d+)\] )?(?:Compiling|Download(?:ing|ed)|Installing|Fetching"
        r"|Collecting|Building|Built target|Linking|Unpacking|Setting up|Requirement already)\b"
        r"(?!.*(?:error|failed|FAILED)\b(?![-_./]))|-- (?:Looking for|Performing Test|Check|Detecting)"
        r"|\S*(?:cc|[gc]\+\+|clang) .*-c |[\w./-]+(?:[ |]+[\d.]+%?){3,}[ |][\d, -]*$|\S+ +\d+ +\d+ +\d+%$"
        r"|checking .*\.\.\. |(?:> Task )?:\S+ (?:UP-TO-DATE|NO-SOURCE|SKIPPED|FROM-CACHE)"
        r"|.*(?:\.\. ?(?:ok|skipped|ignored|  Passed)\b|  OK\b| (?:PASSED|SKIPPED|XFAIL)\b)",
        r"\b(?:Failures: 0, Errors: 0|(?<![\d.])0 (?:errors?|failures|failed)\b(?<!, 0 errors))",
        ("test error_path ... ok", "--- PASS: TestFailover (0.00s)", "built with 0 errors"),
    ),
    Sign(
        Kind.FRAME,
        r"at (?:\S+ ?\(.*\)|.*:\d+\)?$|.*:line \d+|.* \(.*\)$)|File \".*\", line \d+|#\d+ +0x|\d+: +(?:0x|\S+::)"
        r"|(?:from |# )?\S+:\d+:in [`'][^']*'$|\S+\.go:\d+(?: \+0x\w+)?$|\.\.\. \d+ (?:more|common)"
        r"|[\w./*()-]+\((?:(?:0x|\{0x|\.\.\.).*)\)$|\S+ \((?:node:|/)\S+:\d+:\d+\)$|❯ .*:\d+:\d+$"
        r"|\S+:\d+: +required (?:from|by) (?!here)|In file included from |from \S+:\d+[:,]$",
        "",
        ("    at Cart.total (src/cart.js:4:11)", '  File "shop/cart.py", line 4, in total'),
    ),
    Sign(
        Kind.ECHO,
        r"g?make(?:\[\d+\])?: (?:\*\*\* (?:\[|Waiting)|Target .* not remade)|ninja: build stopped"
        r"|\S*(?:collect2|clang\S*): error: (?:ld returned|linker command)|(?:FAILED|FAIL|FAILURES!)$"
        r"|error: (?:could not compile|aborting due|build failed|test failed, to|script \S+ exited)"
        r"|(?:\*\* [A-Z ]+ FAILED|BUILD FAIL|FAILURE: Build|FAILED \(|test result: FAILED)"
        r"|(?:code |errno |Exit status |Failed at the |Test failed\.|Lifecycle script|command failed)"
        r"|rake aborted|exit status \d|FAIL\s+\S+\s+[\d.]+s$|Tests run: (?!.*<<<)",
        r"(?i:\bexit(?:ed)?(?: with)?(?: (?:exit|error))?[ -](?:code|status):? \(?-?[1-9]"
        r"|non-zero (?:exit|code)|recipe for target .* failed|errors occurred!"
        r"|(?<![\w.:/-])[1-9]\d* (?:(?:tests?|examples?|specs?) )?(?:failed|failing|failures?|errors?|problems?|offenses?)\b)",
        ("make[1]: *** [Makefile:9: app] Error 1", "== 1 failed, 280 passed in 1.17s =="),
    ),
    Sign(
        Kind.TEST,
        r"(?:--- )?FAIL(?:ED|URE)?\b|not ok\b|\[ *(?:FAIL|FAILED|FAILURE) *\]|[✗✘✕✖×❌𐄂]|● (?!Console)"
        r"|\d+\) (?!.*\b(?:warning|skipped)\b)\S|_{3,} (?!coverage:|summary ).* _{3,}$|---- .* stdout ----|(?:Failure|Error):$"
        r"|Failure/Error:|Failed \S+ \[|rspec \./|\d+ - .* \((?:Failed|Timeout|SEGFAULT)\)",
        r"(?<![\w$=-])FAIL(?:ED|URE)?\b(?![=_-])|\*\*\*(?:Failed|Exception|Timeout)|\.\.\. ERROR$"
        r"|<<< ERROR|Dubious, test|Failed test\b|\bfailed on line\b|[✗✘❌]",
        ("--- FAIL: TestCart (0.00s)", "  1) Cart sums", "____ test_total ____", "not ok 3 - sums"),
    ),
    Sign(
        Kind.LOGGED,
        r"(?:\[?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:|time=|\{\"(?:level|time|ts)\"|[EWI]\d{4} \d\d:|[EWID], \["
        r"|(?:ERROR|WARNING|INFO|DEBUG)(?::\S+:| +\S+:\S+:\d+ )|\d\d:\d\d:\d\d[.,]\d+ +\[|ERROR +[\w.]+ - )"
        r"(?=.*(?i:error|fail|exception))(?!.*(?:FATAL|CRITICAL|(?i:level.{1,3}fatal)))",
        "",
        ('2031/01/02 08:00:01 level=error msg="write failed"', "ERROR:root:retry 3 failed"),
    ),
    Sign(
        Kind.WARNING,
        r"(?:npm |\(node:\d+\) |\d+:\d+ +)?\[?(?i:warn(?:ing)?|deprecat\w+)\b|W: |⚠|\S+: In function .\w+.:$",
        r"(?::\s|\)\s?:\s)(?i:warning|note)\b[ :\[]|[a-z]Warning: ",
        ("a.c:3:9: warning: unused variable 'error'", "npm WARN deprecated left-pad@1"),
    ),
    Sign(
        Kind.DIAGNOSTIC,
        r"(?i:(?:fatal |parse |syntax )?error|fatal)(?:\[\w+\]| [A-Z]+\d+)?(?::|!| in | at )|E: |e: |E {3}"
        r"|##\[error\]|::error\b|\d+:\d+ +error |CMake Error|\* What went wrong|Execution failed for"
        r"|g?make(?:\[\d+\])?: \*\*\*|Problem \d+$|! LaTeX Error|ERR_\w+|\[ *ERROR *\] ",
        r"(?:[:)\]]| -) (?i:(?:fatal |parse |syntax )?error|fatal)(?:\[\w+\]| [A-Z]+\d+)?:|==ERROR: "
        r"|undefined reference to|Undefined symbols? |multiple definition of|: error while loading"
        r"|: (?:command )?not found$|due to -Werror|arnings (?:being )?treated as errors"
        r"|found too many warnings",
        (
            "a.c:9:36: error: no member 'km'",
            "m.ts(3,14): error TS2741: no",
            "sh: 1: pnpm: not found",
        ),
    ),
    Sign(
        Kind.EXCEPTION,
        r"(?:Uncaught |Caused by: |\*\* \()?[\w.:$\\]*(?:Error|Exception|Failure)\b(?:[:)]| \[|$)|panic: "
        r"|Exception in thread|Traceback \(most|Caused by:|Unhandled (?:exception|rejection)|\*\* \(",
        r"panicked at|\w(?:Error|Exception)(?:: |\)$)|:\d+: \w+(?:Error|Exception)$|Segmentation fault"
        r"|core dumped|\bSIG(?:SEGV|ABRT|BUS|KILL)\b|Assertion .*failed|Sanitizer: |(?i:out of memory)"
        r"|\bKilled(?:$|: 9|  )|DATA RACE",
        ("KeyError: 'CHF'", "thread 'main' panicked at src/main.rs:2:5:", "Segmentation fault"),
    ),
    Sign(
        Kind.MISMATCH,
        r"(?:[-+] )?(?i:expected|received|actual|got|want|left|right)\b ?[:<\"'\d\[{]|Failed asserting"
        r"|(?i:assert(?:ion)?\b.*fail)|Expected\b|> {3,}\S|> \d+ \|",
        r"(?i:\bexpected\b.{1,150}\b(?:but|got|to (?:be|equal|eq|have|match|include))\b)|, want ",
        ('Expected: "red-wool-scarf"', "window(91) = 2160, want 2184", ">       assert total == 4"),
    ),
    Sign(
        Kind.COMPLAINT,
        "",
        r"(?i:\b(?:no such file|not found|permission denied|could(?: not|n't)|can(?:not|'t| not) \w"
        r"|unable to|failed to|timed out|timeout (?:of|exceeded|after)|does(?: not|n't) (?:exist|match)"
        r"|not (?:currently )?(?:defined|installed|recognized|supported|permitted)|connection (?:refused|reset)"
        r"|no space left|no output has been received|exceeded the maximum|syntax error|no \w+ found\b."
        r"|(?:unknown|unrecognized|invalid|illegal|unexpected|undefined|unresolved) [a-z]))",
        ("cp: cannot stat 'a': No such file or directory", "Tests timed out"),
    ),
    Sign(
        Kind.FINDING,
        rf"{_PLACE}[:\d]*:? +\S|[A-Z]{{1,4}}\d{{3,4}} \S|\S+ would be reformatted|Would reformat|Diff in ",
        "",
        ("p/a.go:2:23: missing return", "pages/a.md:3: MD009 trailing spaces"),
    ),
    Sign(
        Kind.MENTION,
        "",
        r"(?<![\w./=$-])(?i:errors?|fail(?:ed|ure|ures|ing|s)?|fatal|exception|abort(?:ed|ing)|denied"
        r"|missing|mismatch|crash(?:ed)?|panic|violations?)(?![\w/=-]|\.\w)",
        ("Upload failed, giving up",),
    ),
)

# What runners put in front of another tool's lines: a clock, BuildKit's step, Compose's service,
# a monorepo's package, Maven's and npm's level. They are shown, but looked past.
_PREFIX = re.compile(
    r"\s*(?:\[\d\d:\d\d:\d\d(?:\.\d+)?\] |#\d+ \d+\.\d+ |[A-Za-z][\w.-]*[-_]\d+ +\| |\d+>"
    r"|[@\w/-]+:(?:build|test|lint|typecheck): |\[INFO\](?: |$)"
    r"|(?P<level>npm (?:ERR!|error)(?: |$)|\[(?:ERROR|error)\](?: |$)|error (?=[A-Z])))?\s*"
)
# Most lines have none of these, and looking for them is far cheaper than every `holds`.
_CUES = re.compile(
    r"err|fail|fatal|exce|exit|expect|not |n't|no |un[adkr]|warn|note|time|pani|fault|dump|sig|kill"
    r"|denied|miss|mism|abort|crash|inval|illeg|refus|reset|memory|race|want|problem|offense|viola"
    r"|zero|dubious|sanitiz|multiple|[✗✘❌]"
)
_STARTS = re.compile("|".join(f"(?P<{s.kind.name}>{s.starts})" for s in SIGNS if s.starts))
_HOLDS = [(sign.kind, re.compile(sign.holds) if sign.holds else None) for sign in SIGNS]
_ANY_FAILED = re.compile(r"\b[1-9]\d* (?:fail|error)|FAIL")


class Reading(NamedTuple):
    kind: Kind
    #: Where in the line the sign is.
    at: int
    #: Where the line's own text begins, after indentation and any prefix.
    indent: int


def read(text: str) -> Reading:
    prefix = _PREFIX.match(text, 0, LONGEST)
    assert prefix  # It can be empty.
    indent = prefix.end()
    kind, at = _first_sign(text[indent : indent + LONGEST])
    if prefix["level"] and kind in (Kind.OTHER, Kind.MENTION, Kind.ROUTINE):
        kind = Kind.MENTION
    elif prefix["level"] and kind in (Kind.FINDING, Kind.COMPLAINT):
        kind = Kind.DIAGNOSTIC
    return Reading(kind, indent + at, indent)


def weigh(text: str) -> float:
    """How strongly a line, taken alone, suggests that it explains a failure."""
    return WEIGHTS.get(read(text).kind, 0.0)


def _first_sign(text: str) -> tuple[Kind, int]:
    start = _STARTS.match(text)
    opening = Kind[start.lastgroup] if start and start.lastgroup else Kind.OTHER
    if _CUES.search(text.lower()):
        for kind, holds in _HOLDS:
            if kind is opening:
                break
            if holds and (match := holds.search(text)):
                if kind is Kind.ROUTINE and _ANY_FAILED.search(text):
                    continue
                return kind, match.start()
    return opening, 0
