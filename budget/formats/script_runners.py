"""How the test runners of scripting languages report a test that failed."""

from budget.formats.model import FILE, LINE, PLACE, TOOK, Extent, Format, Role

_NOT_OK = (
    r"not ok\b[ \d]*+(?:- )?+(?!.*# (?i:todo|skip))(?!(?:.*\n){1,5}failureType: 'subtests)"
    r"(?P<name>.+)"
)

SCRIPT_RUNNERS = (
    Format(
        "pytest",
        "_____ ERROR at setup of test_total _____",
        r"_+ (?:ERROR (?:at \w+ of|collecting) )?(?P<name>.+) _+$",
        after=r"=+ (?:FAILURES|ERRORS) =",
        before=r"=+ (?:X?PASSES|XFAILURES|.*summary|tests coverage)|[-_]+ coverage: ",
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
        rf'File "(?P<file>.+)", line {LINE}, in (?P<name>\S+)\nFailed example:',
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
        before=r"[✓✔√] ",
    ),
    Format(
        "Minitest",
        "1) Failure:\nCartTest#test_sums [t.rb:3]:",
        (rf"(?:\d+\) )?(?:Failure|Error):\n(?P<name>\S+#.+?)(?: \[{PLACE}\])?:?$"),
    ),
    Format(
        "test-unit",
        "Failure: test_sums(CartTest)",
        r"(?:Failure|Error): (?P<name>test.+\([\w:]+\))",
        says=r"(?=<.*> expected)",
    ),
    Format(
        "Hspec",
        "test/Spec.hs:17:7:\n1) cart sums",
        rf"(?=\S+\.l?hs:){PLACE}:\n\d+\) (?P<name>.+)",
        until=r"To rerun use: |\S+\.l?hs:\d+:\d+:$|Randomized with",
    ),
    Format(
        "RSpec, Jasmine, PHPUnit, JUnit 4",
        "1) CartTest::testSums",
        r"\d+\) (?P<name>.+)",
        after=r"Failures:$|There (?:was|were) \d+ (?:failure|error)",
        before=r"Pending:|There (?:was|were) \d+ (?:skipped|incomplete|risky) ",
    ),
    Format(
        "ExUnit, Playwright",
        "1) test sums (CartTest)",
        r"\d+\) (?P<name>(?:test|doctest|property) .+\)$|.+ \u203a [^─\n]*[^─\s])",
    ),
    Format(
        "node --test",
        "✖ sums (8.63ms)",
        rf"✖ (?P<name>.+){TOOK}$",
        extent=Extent.INDENTED,
        after=r"✖ failing tests:",
    ),
    Format("AVA", "✘ [fail]: sums", r"✘ \[fail\]: (?P<name>.+)", Role.LISTING, Extent.NONE),
    Format(
        "Bun",
        "(fail) sums [0.20ms]",
        rf"\(fail\) (?P<name>.+?){TOOK}?$",
        extent=Extent.NONE,
        above=r"(?!\((?:pass|fail|skip|todo)\)|\d+ tests? failed|\S+:$)",
        says=r"error: ",
    ),
    Format(
        "node --test, for a file that crashed",
        "not ok 1 - /shop/cart.test.js\nduration_ms: 61\nexitCode: 1",
        r"not ok \d+ - (?P<name>\S+\.[cm]?[jt]s)$(?=(?:\n.*){1,6}\nexitCode: )",
        extent=Extent.NONE,
        above=r"# ",
    ),
    Format(
        "TAP with no report under the verdict",
        "not ok 3 - sums\nok 4 - ships",
        rf"{_NOT_OK}$(?=\n(?:(?:not )?ok |# (?i:starting|subtest)))",
        extent=Extent.NONE,
        above=r"(?!\s*(?:(?:not )?ok\b|\d+\.\.\d|TAP version))",
    ),
    Format(
        "tape",
        "# sums\nnot ok 1 should be equal\noperator: equal",
        r"# (?P<name>.+)\n(?:ok .*\n){0,50}not ok \d+ .*(?=\noperator: )",
        until=r"(?:not )?ok |# |1\.\.\d",
    ),
    Format(
        "TAP, Bats",
        "not ok 3 - sums",
        _NOT_OK,
        extent=Extent.INDENTED,
        says=r"(?:error|message): |# +(?=`.*failed)",
    ),
    Format(
        "Test::More",
        "#   Failed test 'sums'",
        r"# +Failed test '(?P<name>.+)'",
        extent=Extent.INDENTED,
    ),
    Format(
        "Test::More, for a test with no name",
        "#   Failed test at t/cart.t line 2.",
        rf"# +Failed test at (?P<name>{FILE} line {LINE})\.",
        extent=Extent.INDENTED,
    ),
    Format(
        "Busted",
        "Failure -> cart_spec.lua @ 2\ncart sums",
        rf"(?:Failure|Error) (?:→|->) {FILE} @ {LINE}\n(?P<name>.+)",
        says=r"\S+:\d+: ",
    ),
    Format(
        "testthat",
        "── Failure ('test-cart.R:1'): sums ──",
        rf"(?:[─-]{{2}} )?(?:Failure|Error) \('?{PLACE}'?\): (?P<name>.+?)(?: [─-]+)?$",
    ),
    Format(
        "R CMD check",
        "* checking examples ... ERROR",
        r"\* (?P<name>checking .+?) \.\.\.(?:.*\n(?!\* )){0,20}?(?: \[\S+\])? ?ERROR$",
        Role.WRAPPER,
        until=r"\* ",
        says=r"(?=Error\b|Package.* required)",
    ),
    Format(
        "Cucumber, Behave",
        "Scenario: sums # a.feature:2\nGiven a total # steps.rb:1\nwanted 4\nsteps.rb:1:in `total'",
        r"(?:\d+\) )?Scenario(?: Outline)?: (?P<name>.+?) +# \S+$"
        r"(?>(?:\n(?!Scenario)(?:.* # \S+|\|.*\|)$)+)"
        r"(?=(?:\n(?!Scenario|Fail).*){0,9}?\n(?:\S+:\d+:in |at |Traceback|(?i:assert.* failed)))",
        until=r"(?:\d+\) )?Scenario|Feature: |Failing [Ss]cenarios|\d+ (?:scenario|feature)",
    ),
    Format(
        "ERT", "Test sums condition:", r"Test (?P<name>\S+) condition:$", extent=Extent.INDENTED
    ),
)
