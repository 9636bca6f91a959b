"""How the test runners of compiled languages report a test that failed."""

from budget.formats.model import PLACE, TOOK, Extent, Format, Role

COMPILED_RUNNERS = (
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
        rf"thread '(?P<name>(?!main')[\w:]+)'.* panicked at (?:{PLACE}:$)?",
        after=r"running \d+ test",
    ),
    Format(
        "Cargo",
        'test total ... Error: "no rate"\nFAILED',
        r"test (?P<name>\S+) \.\.\. (?P<message>Error: .+)\nFAILED$",
        extent=Extent.NONE,
    ),
    Format(
        "Cargo",
        "test total ... FAILED",
        r"test (?P<name>.+?)(?: - should panic)? \.\.\. FAILED$",
        Role.LISTING,
        Extent.NONE,
    ),
    Format(
        "googletest, cmocka",
        "[  FAILED  ] Cart.Sums (0 ms)",
        r"\[  FAILED  \] (?P<name>[^\s,]+)(?:$|,| \()",
        extent=Extent.NONE,
        says=r"\S.*: Failure$|\[  ERROR   \] --- ",
    ),
    Format(
        "Boost.Test",
        't.cc(4): error: in "sums": check 3 == 4 has failed',
        rf'(?=.*error: in ")(?:{PLACE}|.+?): (?:fatal )?error: in "(?P<name>.+?)": (?P<message>.+)',
    ),
    Format(
        "Catch2",
        "sums\nt.cc:3\nt.cc:4: FAILED:",
        rf"(?:(?P<name>.+)\n\S+:\d+\n)?{PLACE}: FAILED:$",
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
        "Meson",
        "2/2 shop:ships  FAIL  0.01s   exit status 1\n>>> ./ships",
        r"\d+/\d+ (?P<name>\S.*?) +(?:FAIL|ERROR|TIMEOUT) +[\d.]+s.*\n>>> .*",
        Role.WRAPPER,
        until=r"\d+/\d+ |Summary of Failures:|Ok: ",
        says=r"stderr:$",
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
        r"(?=.*<<< )(?!Tests run)(?P<name>\S.*?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!",
        extent=Extent.TRACE,
    ),
    Format(
        "Maven",
        "CartTest.sums:4 expected:<4> but was:<3>",
        r"(?P<name>[A-Z][\w$]*\.\w+|\w+\([\w.]+\))(?::\d+\S*|:|(?= »)) (?P<message>.+)",
        Role.LISTING,
        Extent.NONE,
        after=r"Results ?:$",
        before=r"Tests run: ",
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
        rf"Failed (?P<name>.+?){TOOK}?\nError Message:",
    ),
    Format(
        "ScalaTest",
        "- sums *** FAILED ***",
        r"- (?P<name>.+) \*\*\* FAILED \*\*\*",
        extent=Extent.INDENTED,
    ),
    Format(
        "XCTest",
        "Cart.swift:7: error: -[ShopTests.Cart testSums] : XCTAssertEqual failed",
        rf"(?=\S+ error: -\[){PLACE}: error: (?P<name>-\[.+?\]) : (?P<message>.+)",
        extent=Extent.NONE,
    ),
    Format(
        "clojure.test",
        "FAIL in (sums) (cart_test.clj:2)",
        rf"(?:FAIL|ERROR) in \((?P<name>[^)\n]+)\) \((?:(?=\S+\.clj){PLACE})?",
        says=r"actual: ",
    ),
    Format("EUnit", "cart: sums_test...*failed*", r"(?P<name>.+)\.\.\.\*failed\*$", says=r"\*\*"),
    Format(
        "OUnit",
        'Error: cart:0:sums.\nFile "oUnit-cart.log", line 2, characters 1-1:\n'
        "Error: cart:0:sums (in the log).",
        r"Error: (?P<name>.*\d:.+?)\.?\n(?:File .*\nError: .* \(in the log\)\.$|(?=Raised at ))",
        until=r"Error: .*\d:|Ran: ",
    ),
)
