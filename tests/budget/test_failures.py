"""The logs in fixtures/failures are from real tools, run on small projects broken on purpose."""

import io
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budget import digest
from budget.formats import FORMATS
from budget.places import is_library

LOGS = Path(__file__).parents[1] / "fixtures/failures"
CITY = "reading 'city'"
PYTEST = [
    ("test_shop.py::test_a", "OSError: no database", "test_shop.py:4", 2),
    ("test_shop.py::TestCart::test_total", "assert (1 + 2) == 4", "test_shop.py:8", 1),
    ("test_shop.py::test_rate[a b]", "KeyError: 'CHF'", "shop.py:3", 1),
]
NODE = [("sums", "3 !== 4", "cart.test.js:2", 1), ("ships", CITY, "cart.test.js:3", 1)]
# For each failure: a part of its name, a part of its message, the end of its place, its count.
# fmt: off
EXPECTED = {
    "pytest": PYTEST,
    "pytest_short": PYTEST,
    "pytest_no": [("test_total", "== 4", "", 1), ("test_rate[a b]", "no rate", "", 1),
                  ("test_a", "no database", "", 1), ("test_b", "no database", "", 1)],
    "pytest_collect": [("test_a.py", "No module named 'yamll'", "shop.py:1", 2)],
    "pytest_then_mypy": [("", "Incompatible types", "m.py:1", 1)],
    "pytest_ra": [("test_total", "assert 3 == 4", "test_s.py:9", 1)],
    "mkdocs_stage": [("", "gone.md", "", 1)],
    "cargo_nocapture": [("total", "left: 3", "lib.rs:3", 1)],
    "junit5_many": [("sums", "<3>", "T.java:4", 1), ("lists", "differ", "T.java:8", 1),
                    ("names", "<b>", "T.java:5", 1), ("ships", "NullPointer", "T.java:6", 1),
                    ("refuses", "nothing was thrown", "T.java:7", 1)],
    "unittest": [("test_rate", "KeyError", "shop.py:6", 1), ("test_total", "3 != 4", "py:4", 1)],
    "py_doctest": [("m.add", "Got: 3", "m.py:3", 1), ("m.div", "ZeroDivision", "m.py:8", 1),
                   ("m.name", "Got: 'A'", "m.py:13", 1)],
    "python": [("", "JSONDecodeError", "app.py:3", 1)],
    "asyncio_group": [("", "ZeroDivisionError", "a.py:3", 1)],
    "jest": [("sums", "Received: 3", "cart.test.js:2", 1), ("", "./gone", "tax.test.js:1", 1)],
    "vitest": [("sums", "3 to be 4", "cart.test.js:2", 1), NODE[1]],
    "mocha": [("cart sums", "3 !== 4", "cart.js:3", 1), ("abroad ships", CITY, "cart.js:5", 1)],
    "jasmine": [("sums", "3 to be 4", "cart.js:1", 1), ("ships", CITY, "cart.js:1", 1)],
    "playwright": [("sums", "Received: 3", "js:2", 1), ("lists", "toEqual", "js:3", 1),
                   ("ships", CITY, "js:4", 1)],
    "node_tap": NODE,
    "node_spec": NODE,
    "bun": [("sums", "Received: 3", "cart.test.js:3", 1)],
    "node": [("", "ENOENT", "app.js:2", 1)],
    "node_then_esbuild": [("", "Could not resolve", "main.js:1", 1)],
    "go": [("", "undefined: rate", "tax/tax.go:3", 1), ("TestTotal/two", "want 4", "test.go:8", 1),
           ("TestStock", "nil map", "cart_test.go:13", 1)],
    "go_json": [("TestTotal", 'got "3", want 4', "cart_test.go:3", 1)],
    "cargo_serial": [("reads", "no config", "", 1), ("total", "left: 3", "lib.rs:2", 1)],
    "pytest_retry_then_crash": [("", "FileNotFoundError", "publish.py:1", 1),
                                ("test_flaky", "flake", "test_a.py:4", 1)],
    "go_parallel": [("TestAll/job17", "queue length 2", "a_test.go:3", 1)],
    "cargo": [("io", "no disk", "", 1), ("refuses", "did not panic", "lib.rs:11", 1),
              ("parses", "InvalidDigit", "lib.rs:7", 1), ("total", "left: 3", "lib.rs:3", 1)],
    "rustc": [("", "cannot find value", "a.rs:4", 1), ("", "mismatched types", "a.rs:3", 1)],
    "gtest": [("Cart.Sums", "Which is: 3", "t.cc:2", 1), ("Cart.Throws", "no till", "", 1),
              ("crash", "SegFault", "", 1)],
    "catch2": [("sums", "1 + 2 == 4", "t.cc:3", 1)],
    "doctest_cpp": [("sums", "== 4", "t.cc:4", 1), ("ships", "5 < 4", "t.cc:5", 1),
                    ("pays", "no till", "t.cc:6", 1), ("lists", "7 == 8", "t.cc:7", 1)],
    "ld": [("", "undefined reference to `charge'", "a.c:2", 1)],
    "make_k_link": [("", "undefined reference to `charge'", "", 12)],
    "asan": [("", "heap-use-after-free", "a.c:5", 1)],
    "junit4": [("parses", "NumberFormatException", "CartTest.java:4", 1),
               ("sums", "but was:<3>", "CartTest.java:3", 1)],
    "javac": [("", "cannot find symbol", "A.java:2", 1), ("", "incompatible", "A.java:3", 1)],
    "java_crash": [("", "/ by zero", "A.java:3", 1)],
    "rspec": [("cart sums", "got: 3", "spec.rb:2", 1), ("cart ships", "`city'", "spec.rb:3", 1)],
    "minitest": [("test_sums", "Actual: 3", "t.rb:3", 1), ("test_ships", "`city'", "t.rb:4", 1)],
    "ruby_cause": [("", "invalid value for Integer", "a.rb:2", 1)],
    "phpunit": [("testPays", "no till", "php:4", 1), ("testSums", "identical to 4", "php:3", 1)],
    "prove": [("sums", "got: '3'", "t.t:2", 1)],
    "bats_many": [("sums", "3 = 4", "t.bats:1", 1), ("finds the tool", "127", "t.bats:3", 1),
                  ("keeps files", "ls gone", "t.bats:6", 1)],
    "prove_unnamed": [("line 2", "got: '3'", "u.t:2", 1), ("line 4", "differing", "u.t:4", 1)],
    "test_unit": [("ships", "`city'", "tu.rb:4", 1), ("sums", "but was", "tu.rb:3", 1)],
    "busted": [("cart sums", "equal", "lua:2", 1), ("cart lists", "same", "lua:4", 1),
               ("cart ships", "nil value", "lua:5", 1)],
    "clojure_test": [("ships", "Divide by zero", "clj:3", 1), ("lists", "(2 1)", "clj:4", 1),
                     ("sums", "(= 4 3)", "clj:2", 1)],
    "eunit": [("sums_test", "assertEqual", "erl:3", 1), ("ships_test", "badmatch", "erl:5", 1)],
    "exunit": [("sums", "== failed", "exs:4", 1), ("ships", "KeyError", "exs:5", 1)],
    "testthat": [("sums", "not equal to 4", "R:1", 1), ("ships", "no city", "R:3", 1)],
    "ert": [("ships", "wrong-type-argument", "", 1), ("sums", "ert-test-failed", "", 1)],
    "clojure_compile": [("", "Unable to resolve", "b.clj:1", 1)],
    "lua": [("", "nil value", "c.lua:1", 1)],
    "perl": [("", "$totl", "a.pl:3", 1)],
    "ocaml": [("", "has type string", "a.ml:2", 1)],
    "hlint": [("", "Use concatMap", "A.hs:1", 1), ("", "Redundant bracket", "A.hs:2", 1)],
    "phpcs": [("", "Header blocks", "a.php:1", 1)],
    "ruff": [("", "F401", "a.py:1", 1), ("", "F821", "a.py:2", 1)],
    "flake8": [("", "F401", "a.py:1", 1), ("", "F821", "a.py:2", 1), ("", "C0114", "a.py:1", 1),
               ("", "E0602", "a.py:2", 1), ("", "W0611", "a.py:1", 1)],
    "eslint": [("", "'total' is not", "b.js:1", 1), ("", "'count' is not", "b.js:2", 1)],
    "shellcheck": [("", "SC2086", "a.sh:2", 1)],
    "maven": [("shipsAbroad", "no courier", "java:6", 1), ("namesOwner", "bob", "java:7", 1),
              ("sumsLines", "<3>", "java:4", 1)],
    "cucumber": [("sums lines", "wanted 4", "a.rb:1", 1), ("ships abroad", "`city'", "a.rb:2", 1),
                 ("pays late", "wanted 9", "a.rb:1", 1)],
    "behave": [("sums lines", "wanted 4", "", 1), ("ships abroad", "KeyError", "a.py:5", 1)],
    "ounit": [("ships", "Not_found", "", 1), ("sums", "but got: 3", "", 1)],
    "rcheck": [("checking examples", "'rate' not found", "", 1)],
    "cmocka": [("sums_lines", "0x3 != 0x4", "t.c:5", 1), ("names_owner", "bob", "t.c:7", 1)],
    "boost": [("sums_lines", "[3 != 4]", "t.cc:4", 1), ("ships_abroad", "no courier", "", 1)],
    "gulp_jshint": [("", "Missing semicolon", "a.js:1", 1), ("", "an assignment", "b.js:2", 1)],
    "meson": [("ships", "no courier", "", 1)],
    # These have no format: their failures are found by having one form.
    "nim": [("sums lines", "total == 4", "t.nim:4", 1), ("ships abroad", "no courier", "m:6", 1)],
    "automake": [("sums.sh", "", "", 1), ("ships.sh", "", "", 1)],
    "gfortran": [("", "IMPLICIT", "a.f90:4", 1), ("", "Cannot convert", "a.f90:5", 1)],
    "prettier": [("a.js", "", "", 1), ("b.js", "", "", 1)],
}
# fmt: on


def of(log, **options):
    return digest(io.BytesIO("\n".join([*log, ""]).encode()), **options)


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.tools)
def test_a_format_knows_its_example(form):
    assert re.match(form.heading, form.example, re.MULTILINE)


@pytest.mark.parametrize("tool", EXPECTED)
def test_real_output_is_read_as_its_failures(tool):
    log = (LOGS / f"{tool}.log").read_text(encoding="utf-8").split("\n")
    found = of(log)
    for failure, (name, message, place, count) in zip(found.failures, EXPECTED[tool], strict=True):
        assert name in failure.name and message in failure.message
        assert f"{failure.file}:{failure.line}".endswith(place)
        assert failure.count == count
    assert all(log[number - 1].startswith(text[:-3]) for number, text in found.lines)


def test_every_failure_is_named_with_the_totals_before_any_is_explained():
    log = (LOGS / "cargo.log").read_text(encoding="utf-8").split("\n")
    shown = "\n".join(line.text for line in of(log, lines=5).lines)
    assert all(name in shown for name in ("io", "refuses", "'parses'", "'total'", "4 failed"))


def test_one_error_under_many_headings_is_shown_once():
    error = "common.h:2:10: error: 'size' undeclared"
    log = [
        line
        for step, name in enumerate("abcdefghijklmnopqrstuvwx")
        for line in (f"[{step}/24] cc {name}.c", f"FAILED: {name}.o", f"cc -c {name}.c", error)
    ]
    found = of(log)
    assert found.failures == (("common.h:2", "'size' undeclared", "common.h", 2, 24),)
    assert [line.text for line in found.lines].count(error) == 1
    assert sum("FAILED" in line.text for line in found.lines) == 1
    assert found.best.text == error


def test_the_list_is_bounded_and_each_file_is_named_before_its_second_error():
    log = [f"{name}.c:{n}:1: error: no {name}{n}" for name in "abcdefgh" for n in range(1, 30)]
    found = of(log)
    assert len(found.failures) == 20
    assert {line.text[0] for line in found.lines} == set("abcdefgh")


def test_a_suite_that_passes_does_not_excuse_the_one_before():
    failing = ["--- FAIL: TestCart", "    cart_test.go:7: got 3, want 4"]
    later = ["Tests: 4 passed, 4 total", *(f"uploading part {n}" for n in range(20))]
    assert [each.line for each in of([*failing, *later]).failures] == [7]


def test_a_task_that_passes_does_not_excuse_one_that_ran_beside_it():
    log = [
        "web:build: src/a.ts(1,7): error TS2322: no",
        "api:test: Tests: 4 passed, 4 total",
        "ERROR: run failed: command exited (2)",
    ]
    assert of(log).failures[0].file == "src/a.ts"


def test_advice_from_a_stage_that_succeeded_is_no_failure():
    lint = ["a.c:1:1: error: a long line", "Found 1 error."]
    log = [*lint, "$ pytest", "collected 4 items", "4 passed in 0.1s", "fatal: no remote"]
    assert [each.message for each in of(log).failures] == ["fatal: no remote"]


def test_skipped_tests_that_are_listed_like_failures_are_none():
    log = (
        "There was 1 failure:\n\n1) CartTest::testSums\nFailed asserting that 3 is 4.\n\n--\n\n"
        "There was 1 skipped test:\n\n1) CartTest::testSyncs\nNeeds the sandbox\n\nFAILURES!\n"
    )
    assert [each.name for each in of([log]).failures] == ["CartTest::testSums"]


def test_a_crash_that_was_survived_is_not_the_failure():
    crash = ["Traceback (most recent call last):", '  File "a.py", line 3, in f', "OSError: busy"]
    log = [*crash, *(f"copying part {n}" for n in range(40)), "fatal: the remote is gone"]
    assert [each.message for each in of(log).failures] == ["fatal: the remote is gone"]


def test_a_cause_whose_own_frames_are_left_out_is_placed_by_the_trace_above():
    log = [
        line
        for n in range(3, 30)
        for line in (
            f"case{n}(shop.T)  Time elapsed: 0 s  <<< ERROR!",
            "java.lang.IllegalStateException: no pool",
            "\tat shop.Db.open(Db.java:2)",
            f"\tat shop.T.case{n}(T.java:{n})",
            "Caused by: java.io.IOException: no disk",
            "\t... 30 more",
        )
    ]
    assert [each[2:] for each in of(log).failures] == [("Db.java", 2, 27)]


def test_tests_of_one_name_in_two_files_are_told_apart():
    reports = [["___ test_new ___", f"E   assert {n}", f"test_{n}.py:3: Error"] for n in "ab"]
    listed = [f"FAILED test_{n}.py::test_new - assert {n}" for n in "ab"]
    found = of(["=== FAILURES ===", *reports[0], *reports[1], "=== short summary ===", *listed])
    assert [each.name for each in found.failures] == ["test_a.py::test_new", "test_b.py::test_new"]


@pytest.mark.parametrize(
    "log",
    [
        ["ERROR: test_a (t.T)", '  File "t.py", line 2, in test_a', "OSError: exit status 1"],
        ["running 1 test", "thread 'a' panicked at t.rs:2:1:", "exit status 1"],
        ["not ok 1 - a", "# (in test file t.bats, line 2)", "# exit status 1"],
    ],
)
def test_a_message_that_reads_like_a_last_word_is_still_the_message(log):
    (failure,) = of(log).failures
    assert failure.message.endswith("exit status 1")
    assert failure.line == 2


def test_a_log_with_no_sign_has_no_failures():
    assert of(["all is well", "goodbye"]).failures == ()


@pytest.mark.parametrize(
    ("frame", "before", "library"),
    [
        ("/opt/sdk/src/strings/strings.go:543 +0x1", "strings.Repeat({0x1, 0x2})", True),
        ("/opt/shop/src/cart/cart.go:5 +0x1", "example.test/shop/cart.Total(...)", False),
        ("/opt/shop/internal/cart/cart.go:5", "", False),
        ('File "/opt/tools/3.12/lib/python3.12/json/decoder.py", line 3', "", True),
        ('File "/usr/src/app/cart.py", line 3', "", False),
        ("at java.base/java.math.BigDecimal.divide(BigDecimal.java:1780)", "", True),
        ("at com.shop.core.Cart.total(Cart.java:5)", "", False),
    ],
)
def test_a_toolchain_is_known_wherever_it_is_installed(frame, before, library):
    assert is_library(frame, before) is library


PIECES = [form.example for form in FORMATS] + ["Failures:", "2 failing", "running 1 test", "  x"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12))
def test_reports_in_any_order_give_whole_failures(pieces):
    for failure in of(pieces).failures:
        assert failure.name and failure.message and failure.count >= 1
