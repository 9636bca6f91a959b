import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budget import locate
from budget.reading import read
from budget.signs import CUES, SIGNS, Kind


@pytest.mark.parametrize("sign", SIGNS, ids=lambda sign: sign.kind.name)
def test_sign_recognises_its_examples(sign):
    assert {read(example).kind for example in sign.examples} == {sign.kind}


@pytest.mark.parametrize(
    "prefix", ["  ", "[08:00:01] ", "2031-01-02 08:00:01 ", "#12 3.41 ", "web-1  | ", "ui:build: "]
)
def test_a_runners_prefix_is_looked_past(prefix):
    assert read(prefix + "--- FAIL: TestCart") == (Kind.TEST, len(prefix), len(prefix))


@pytest.mark.parametrize(
    "line",
    [
        "emitted dist/error-page.js 17.0 kB",
        "cc -Werror=format -o app error.o",
        "Tests run: 4, Failures: 0, Errors: 0",
        "tests/test_error.py::test_failed PASSED",
        "   Compiling thiserror v2.0.1",
    ],
)
def test_a_word_in_a_name_or_in_good_news_is_no_sign(line):
    assert read(line).kind in (Kind.OTHER, Kind.ROUTINE)


def test_no_errors_but_some_failures_is_bad_news():
    assert read("0 errors, 2 failures").kind is Kind.ECHO


@pytest.mark.parametrize("pattern", [pattern for sign in SIGNS for pattern in sign.holds])
@given(data=st.data())
def test_no_pattern_is_hidden_by_a_missing_cue(pattern, data):
    # Lookarounds only narrow a pattern, and text that meets them is slow to generate.
    loose = re.sub(r"\(\?<?![^()]*\)|\\b", "", pattern)
    alphabet = st.characters(min_codepoint=32, max_codepoint=126, include_characters="✗✘❌")
    text = data.draw(st.from_regex(loose, fullmatch=True, alphabet=alphabet))
    assert re.search(CUES, text.lower())


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("src/a.c:9:36: error: no member", ("src/a.c", 9)),
        ("  --> src/gateway.rs:9:5", ("src/gateway.rs", 9)),
        ("m/model.ts(3,14): error TS2741: no", ("m/model.ts", 3)),
        ('  File "/my app/a.py", line 4, in load', ("/my app/a.py", 4)),
        ("[ERROR] /w/A.java:[12,8] cannot find symbol", ("/w/A.java", 12)),
        (r"C:\w\a.cs(7,1): error CS1002: ; expected", (r"C:\w\a.cs", 7)),
        ("e: file:///w/A.kt:3:5 Unresolved reference", ("/w/A.kt", 3)),
        ("    at total (src/cart.js:4:11)", ("src/cart.js", 4)),
        ("./deploy.sh: line 17: x: command not found", ("./deploy.sh", 17)),
        ("CMake Error at CMakeLists.txt:13 (message):", ("CMakeLists.txt", 13)),
        ("connect to db.example.com:5432 failed", None),
        ("GET https://a.example/x.json:80 at 10:31:42 from 10.0.0.1:443", None),
        ("a.js:0:0: no place", None),
    ],
)
def test_locate(line, place):
    assert locate(line) == place


@given(st.text())
def test_any_text_can_be_read_and_located(text):
    assert 0 <= read(text).indent <= read(text).at <= len(text)
    assert (place := locate(text)) is None or place[0] in text
