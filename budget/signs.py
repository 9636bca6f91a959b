"""The signs by which a line of a log is recognised.

Each describes a kind of output, never one project's, and carries lines that it must recognise.
The first sign that matches decides, so the order matters.
"""

from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    NOISE = "says nothing: progress, rules, markers, stock advice"
    ROUTINE = "something went well, so whatever report came before it is over"
    FRAME = "one call in a stack trace"
    LOGGED = "an application's log record, which may well be about an error it survived"
    ECHO = "says that something failed, which was explained further up"
    TEST = "names a test that failed"
    WARNING = "a warning"
    DIAGNOSTIC = "a tool's own report of an error"
    EXCEPTION = "an exception or a crash"
    MISMATCH = "what a test expected, and what it got"
    COMPLAINT = "a phrase that programs use when they cannot go on"
    FINDING = "points at a place in the source, without saying how serious it is"
    MENTION = "merely has a word such as `error` in it"
    QUOTED = "a command or a line of source that is only repeated, whatever words are in it"
    OTHER = "none of these"


#: How strongly a line, taken alone, suggests that it explains a failure.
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


class Sign(NamedTuple):
    kind: Kind
    examples: tuple[str, ...]
    #: Patterns matched at the start of the line, after its indentation and any prefix.
    starts: tuple[str, ...] = ()
    #: Patterns searched for anywhere, but only in a line with one of the `CUES`.
    holds: tuple[str, ...] = ()


#: Whatever a `holds` matches has one of these in it, in either case. Most lines have none, and
#: finding that out is far cheaper than trying every pattern.
CUES = (
    r"err|fail|fatal|exce|exit|expect|not\b|n't|no |un[adkrs]|warn|note|time|pani|fault|dump|sig"
    r"|denied|miss|mism|abort|crash|inval|illeg|refus|reset|memory|race|want|problem|offense|viola"
    r"|kill|zero|dubious|sanitiz|multiple|forbid|conflict|broken|[✗✘❌]"
)

_ERROR = r"(?i:(?:fatal |parse |syntax )?error|fatal)(?:\[\w+\]| [A-Z]+\d+)?"
_MAKE = r"g?make(?:\[\d+\])?: "
#: A time at the start of a line. With a level soon after, it opens an application's log record.
CLOCK = r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[ T]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?\]? "
LEVEL = r".{0,40}?\b(?:ERROR(?!:)|WARN|INFO|DEBUG|level=)"
#: A tool's word that its warnings are what failed it.
STRICT = (
    r"due to -Werror|arnings (?:being )?treated as errors|too many warnings|warnings? in strict"
)
#: How CI services say that they ended a command themselves.
CUT_OFF = (
    r"No output has been received in|Too long with no output"
    r"|The (?:job|log length has) exceeded the"
)
#: How the cause of an exception begins where it comes after it, and Python's line between two.
CAUSE = r"(?:Caused by:|\[cause\]:|--->) "
CHAINED = r"The above exception was the direct cause|During handling of the above exception"

SIGNS = (
    Sign(
        Kind.NOISE,
        ("-----------", " 45%|████▌     | 9/20", "npm ERR! A complete log of this run is in:"),
        starts=(
            r"[\W_]*$|\d+ ?\|$",
            # CI's markers.
            r"travis_(?:time|fold)|##\[(?:endgroup|debug|section)|section_(?:start|end):",
            # Progress: rows of dots, bars, wget and curl.
            r"[.sSxXEF*]{8,} *(?:[\[(\d][\d /()%\]]*)?$",
            r".{0,60}(?:[#=█━]{10}|\|).{0,40}\d%|.{0,50}\d%\s*[|\[(][#=>█-▏ \d/]|━{5}",
            r"\d+K \.{10}|\d+ +[\d.]+[kMG]? +\d+ .*(?:--:--|\d:\d\d:\d\d)",
            # What npm, Maven, Gradle and the like say after every failure.
            r"A complete log of this run|\S*/_logs/\S*debug\S*\.log$|npm (?:bugs|owner ls) ",
            r"This is (?:probably not|most likely) a problem with|not with npm itself",
            r"Tell the author that this|You can get information on how|Or if that isn't available",
            r"There is likely additional logging|Please include the following file|Node\.js v\d",
            r"(?:Linux|Darwin) \d[\w.-]+$|argv \"|(?:node|npm) +v\d[\d.]+$|\S*/npm-debug\.log$",
            r"Make sure you have the latest version of node|If you do, this is most likely",
            r"To see the full stack|Re-run Maven|Please refer to dump|(?:-> )?\[Help \d\]",
            r"For more information about th|\* Try:|> Run with --|> Get more help|info Visit http",
            r"note: (?:run with `RUST_BACK|This error originates from)|\(See full trace|\[notice\]",
        ),
    ),
    Sign(
        Kind.ROUTINE,
        ("test error_path ... ok", "--- PASS: TestFailover (0.00s)", "built with 0 errors"),
        starts=(
            # Tests that began, passed or were skipped.
            r"[✓✔√]|\(pass\) |ok\b(?!,)",
            r"(?:--- )?(?:PASS|SKIP|XFAIL)|\[ *(?:OK|RUN|PASSED|SKIPPED) *\]",
            r"=== (?:RUN|PAUSE|CONT)|\?\s.*\[no test files|Start +\d+: |# Subtest: |Passed \S+ \[",
            r".*(?:\.\. ?(?:ok|skipped|ignored|  Passed)\b|[ :] OK\b| (?:PASSED|SKIPPED|XFAIL)\b)",
            r".* OK +\(?[\d.]+ ?m?s\)?$",
            # A build going about its work.
            r"(?:▸ |\[ *\d+(?:%|/\d+| of \d+)\] )?(?:Compiling|Download(?:ing|ed)|Installing"
            r"|Fetching|Collecting|Building|Built target|Linking|Unpacking|Setting up|Successfully"
            r"|Requirement already)\b(?!.*(?:error|failed|FAILED)\b(?![-_./]))",
            r"(?:Get|Hit|Ign):?\d* http|Removing: /|Selecting previously|Preparing to unpack",
            rf"{_MAKE}(?:Entering|Leaving)|\S*(?:cc|[gc]\+\+|clang) .*-c |#\d+ (?:DONE|CACHED)",
            r"-- (?:Looking for|Performing Test|Check|Detecting)|checking .*\.\.\. ",
            r"> Task :\S+$|(?:> Task )?:\S+ (?:UP-TO-DATE|NO-SOURCE|SKIPPED|FROM-CACHE)",
            # A row of a coverage table.
            r"[\w./-]+(?:[ |]+[\d.]+%?){3,4}(?:[ |][\d, |-]*)?$",
        ),
        holds=(r"Failures: 0, Errors: 0|(?<![\w.])(?<!, )0 (?:errors?|failures|failed)\b",),
    ),
    Sign(
        Kind.QUOTED,
        ("$ grep FAILED report.txt", "++ local 'message=not found'", "5 | except KeyError: pass"),
        starts=(r"\$ \S|\+\++ ?[a-z]|\+ ?(?:echo|local|export|set|trap|grep) |\d+ ?[|│] (?!ERR)",),
    ),
    Sign(
        Kind.FRAME,
        ("    at Cart.total (src/cart.js:4:11)", '  File "shop/cart.py", line 4, in total'),
        starts=(
            r"at (?:\S+ ?\(.*\)|.*:\d+\)?$|.*:line \d+|.* \(.*\)$)|\.\.\. \d+ (?:more|common)",
            r"\S+ \((?:node:|/)\S+:\d+:\d+\)$|\u276f .*:\d+:\d+$",  # node --test, Vitest
            r'File ".*", line \d+',  # Python
            r"[\w.$/<>]+\((?:\w+\.\w+:\d+|Native Method|Unknown Source)\)$",  # JUnit's console
            r"[\w.$]+ \(\w+\.(?:java|clj[cs]?):\d+\)$|in (?:function|call from) \S+/\d",
            r"(?:Raised|Re-raised|Called) (?:at|from|by) ",  # OCaml
            r"(?:\S+\.lua:\d+|\[C\]): (?:in (?:function|main|local|field|method|upvalue)|\?)",
            r"#\d+ +(?:0x|\S+\(\d+\): )|\d+: +(?:0x|\S+::)",  # gdb, sanitizers, PHP, Rust
            r"(?:from |# )?\S+:\d+:in [`'][^']*'$",  # Ruby
            r"\S+\.go:\d+(?: \+0x\w+)?$|(?!expect)[\w./*()-]+\((?:0x|\{0x|\.\.\.).*\)$",  # Go
            r"goroutine \d+ \[|created by \S|(?:main|testing|runtime)\.[\w.*()]+\(\)$",
            r"\S+:\d+: +required (?:from|by) (?!here)|In file included from |from \S+:\d+[:,]$",
        ),
    ),
    Sign(
        Kind.LOGGED,
        ('2031/01/02 08:00:01 level=error msg="write failed"', "ERROR:root:retry 3 failed"),
        starts=(
            rf'(?:{CLOCK}{LEVEL}|time=|\{{"(?:level|time|ts)"|[EWI]\d{{4}} \d\d:|[EWID], \['
            r"|(?:ERROR|WARNING|INFO|DEBUG)(?::\S+:| +\S+:\S+:\d+ | +[\w.]+ - ))"
            r'(?=.*(?:(?i:error|fail|exception)|"level":[56]0))'
            r"(?!.*(?:FAIL|FATAL|CRITICAL|level.{1,3}fatal))",
        ),
    ),
    Sign(
        Kind.ECHO,
        ("make[1]: *** [Makefile:9: app] Error 1", "== 1 failed, 280 passed in 1.17s =="),
        starts=(
            rf"{_MAKE}(?:\*\*\* (?:\[|Waiting)|Target .* not remade)|ninja: build stopped",
            r"\S*(?:collect2|clang\S*): error: (?:ld returned|linker command)",
            r"error: (?:could not compile|aborting due|build failed|test failed, to)",
            r"\*\* [A-Z ]+ FAILED|BUILD FAIL|Build FAILED|FAILURE: Build|rake aborted",
            r"(?:FAILED|FAIL|FAILURES!|ERRORS!)$|FAILED \(|test result: FAILED",
            r"FAIL\s+\S+\s+[\d.]+s$",
            r"code \w+$|errno |Failed at the |Test failed\.|Lifecycle script|command failed$",
            r"\[ FAIL \d+ \||Error: Test failures$",  # testthat
            r"Tests run: (?!.*<<<)|Result: FAIL$|Test suite \S+: FAIL$|Execution halted$",
            r"\S+: FAIL (?:code|✖)|# (?:FAIL|ERROR): +\d+$",  # tox, Automake
            r"Error: (?:Command failed: |execution of an external program)",
            r"(?:\S+ )?(?i:build|tests?|compilation|job|task|checks?) (?i:failed|failure)[.!]*$",
        ),
        holds=(
            r"(?i:\bexit(?:ed)?(?: with)?(?: (?:exit|error))?[ -](?:code|status):? \(?-?[1-9])",
            r"(?i:non-zero (?:exit|code))|recipe for target .* failed|errors occurred!",
            r"There (?:were failing tests|are test failures)",
            r"(?<![\w.:/-])[1-9]\d* (?:(?:tests?|examples?|specs?) )?"
            r"(?i:failed|failing|failures?|errors?|problems?|offenses?)\b",
        ),
    ),
    Sign(
        Kind.TEST,
        ("--- FAIL: TestCart (0.00s)", "  1) Cart sums", "____ test_total ____", "not ok 3 - sums"),
        starts=(
            r"(?:--- )?FAIL(?:ED|URE)?\b|not ok\b|\[ *(?:FAIL|FAILED|FAILURE) *\]",
            r"[✗✘✕✖\u00d7❌]|● (?!Console)",
            r"\d+\) (?!.*\b(?:warning|skipped)\b)\S",  # Mocha, RSpec, PHPUnit, JUnit, ExUnit
            r"_{3,} (?!coverage:|summary ).* _{3,}$|---- .* stdout ----",  # pytest, Cargo
            r"(?:Failure|Error):$|Failure/Error:|rspec \./",  # Minitest, RSpec
            r"\[-\] \S|\(fail\) |(?:Failure|Error) (?:→|->) ",  # Pester, Bun, Busted
            r"[─-]{2} (?:\d+\. )?(?:Failure|Error)\b",  # testthat
            r"Failed \S.* \[.* m?s\]$|\d+ - .* \((?:Failed|Timeout|SEGFAULT)\)",  # dotnet, CTest
        ),
        holds=(
            r"(?<![\w$=-])(?<!EXPECTED )FAIL(?:ED|URE)?\b(?![=_-])|[✗✘❌]|\[(?:\w+ )?failed\]$",
            r"\*\*\*(?:Failed|Exception|Timeout)|\.\.\. ERROR$|<<< ERROR",
            r"Dubious, test|Failed test\b|\bfailed on line\b|\*failed\*",
        ),
    ),
    Sign(
        Kind.WARNING,
        ("a.c:3:9: warning: unused variable 'error'", "npm WARN deprecated left-pad@1"),
        starts=(
            r"(?:npm |\(node:\d+\) |\d+:\d+ +)?\[?(?i:warn(?:ing)?(?!: DATA RACE)|deprecat\w+)\b",
            r"[Ww]: |⚠",
            r"\S+: In function .\w+.:$|CMake (?:Deprecation )?Warning|##\[warning\]",
        ),
        holds=(r":\s(?i:warning|note)\b[ :\[]|[a-z]Warning: ",),
    ),
    Sign(
        Kind.DIAGNOSTIC,
        ("a.c:9:36: error: no member 'km'", "m.ts(3,14): error TS2741: no", "sh: 1: x: not found"),
        starts=(
            rf"{_ERROR}(?::|!| in | at )|\[ *ERROR *\] |##\[error\]|::error\b|ERR_\w+",
            r"[Ee]: |E {3}|\d+(?::\d+ +error| \| ERROR) ",  # apt, Kotlin, pytest, ESLint, PHPCS
            rf"CMake Error|\* What went wrong|Execution failed for|{_MAKE}\*\*\*",
            CUT_OFF,
            r"\* checking .* WARNING$",  # R CMD check, which is mostly run to fail on these.
            r"Problem \d+$|! [A-Z]\w+ \w|[│╷] Error: ",  # Composer, TeX, Terraform
        ),
        holds=(
            rf"(?:[:)\]]| -) {_ERROR}:|\b(?:ERROR|FATAL): |: (?:command )?not found$|{STRICT}",
            r"undefined reference to|Undefined symbols? |multiple definition of",
            r": error while loading",
        ),
    ),
    Sign(
        Kind.EXCEPTION,
        ("KeyError: 'CHF'", "thread 'main' panicked at src/main.rs:2:5:", "Segmentation fault"),
        starts=(
            r"(?:Uncaught )?[\w.:$\\]*(?:Error|Exception|Failure)\b(?:[:)]| \[|$)",
            r"Exception in thread|Traceback \(most|Caused by:|Unhandled (?:exception|rejection)",
            r"Debugger entered--Lisp error|(?:Syntax|Execution) error .*\)\.$",  # Emacs, Clojure
            r"panic: |\*\* \(|(?:/\S*/)?lua[\w.]*+: \S+:\d+: ",  # Go, Elixir, Lua
        ),
        holds=(
            r"panicked at|\w(?:Error|Exception)(?:: |\)$)|:\d+: \w+(?:Error|Exception)$",
            r"Segmentation fault|core dumped|\bSIG(?:SEGV|ABRT|BUS|KILL)\b|\bKilled(?:$|: 9|  )",
            r"Assertion .*failed|Sanitizer: |(?i:out of memory)|DATA RACE",
        ),
    ),
    Sign(
        Kind.MISMATCH,
        ('Expected: "red-scarf"', "window(91) = 2160, want 2184", ">       assert total == 4"),
        starts=(
            r"(?:[-+] )?(?i:expected|received|actual|got|want|left|right)\b ?[:<\"'\d\[{]",
            r"Failed asserting|(?i:assert(?:ion)?\b.*fail)|Expected\b(?! fail)",
            r"> {3,}\S|> +\d+ \|",  # The line of source that pytest or Jest points at.
        ),
        holds=(
            r"(?i:\bexpected\b.{1,150}\b(?:but|got|to (?:be|equal|eq|have|match|include))\b)",
            r", want ",
        ),
    ),
    Sign(
        Kind.COMPLAINT,
        ("cp: cannot stat 'a': No such file or directory", "Tests timed out"),
        holds=(
            r"(?i:\b(?:no such file|not found|permission denied|could(?: not|n't)|unable to"
            r"|can(?:not|'t| not) \w|failed to|timed out|timeout (?:of|exceeded|after)"
            r"|does(?: not|n't) (?:exist|match)|connection (?:refused|reset)|syntax error"
            r"|not (?:currently )?(?:defined|installed|recognized|supported|permitted)"
            r"|not (?:\w+ly )?(?:formatted|sorted|allowed|valid|available|up.to.date|met|reached)"
            r"|no space left|exceeded the maximum|no \w+ found\b."
            r"|(?:unknown|unrecognized|invalid|illegal|unexpected|undefined|unresolved) [a-z]))",
        ),
    ),
    Sign(
        Kind.FINDING,
        ("p/a.go:2:23: missing return", "pages/a.md:3: MD009 trailing spaces"),
        starts=(
            r"[\w./\\@+~:-]*\w\.[A-Za-z]\w{0,7}(?::\s?\d+|\(\d+(?:,\d+)*\)|:\[\d+,\d+\])[:\d]* +\S",
            r"diff (?:--git|-u) |@@ -\d",  # What a check for stale or unformatted files prints.
            r"[A-Z]{1,4}\d{3,4} \S|\S+ would be reformatted|(?i:would reformat)|Diff in ",
            r".* at (?:\S+ )?line \d+[.,]",  # Perl
            # What opens the list of failures, in whatever form they come.
            r"\W*(?i:(?:test )?(?:failures|errors|issues|offenses)|fail(?:ed|ing) \w+s)\W*$",
        ),
    ),
    Sign(
        Kind.MENTION,
        ("Upload failed, giving up",),
        holds=(
            r"(?<![\w./=$-])(?i:errors?|fail(?:ed|ure|ures|ing|s)?|fatal|exception|denied|missing"
            r"|abort(?:ed|ing)|mismatch|crash(?:ed)?|panic|violations?"
            r"|unavailable|unauthori[sz]ed|unsupported|forbidden|conflicts?|broken)(?![\w/=-]|\.\w)",
        ),
    ),
)
