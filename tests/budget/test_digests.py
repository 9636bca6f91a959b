import codecs
import gzip
import io
import itertools
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budget import Limits, digest, digests

ERROR = "src/route.c:9:36: error: no member named 'km'"


def chatter(count, form="step {} done"):
    return [form.format(number) for number in range(count)]


def words(count):
    return ["".join(letters) for letters in itertools.permutations("ghijklmn", 4)][:count]


def of(log, **options):
    return digest(io.BytesIO("\n".join([*log, ""]).encode()), **options)


def texts(log, **options):
    return [line.text for line in of(log, **options).lines]


def test_lines_are_verbatim_numbered_and_in_order():
    log = [*chatter(300), ERROR, "    9 | r->km", *chatter(5000), "make: *** [all] Error 1"]
    found = of(log)
    assert {(301, ERROR), (302, "    9 | r->km"), (5303, log[-1])} <= set(found.lines)
    assert found.lines == sorted(found.lines)
    assert all(log[number - 1] == text for number, text in found.lines)
    assert (found.total_lines, found.complete) == (5303, True)


def test_the_first_cause_beats_its_echoes():
    echoes = [f"src/{word}.c:2:1: error: '{word}' undeclared, or {word}" for word in words(60)]
    assert texts([ERROR, *echoes], lines=3)[0] == ERROR


def test_repeats_are_folded():
    shown = texts([ERROR, *["error: connection refused"] * 400, *chatter(400, "error: retry {}")])
    assert ERROR in shown
    assert shown.count("error: connection refused") == 1
    assert sum("retry" in text for text in shown) <= 8


def test_what_passing_tests_print_is_left_out():
    passing = [
        line
        for word in words(40)
        for line in (f"=== RUN   Test{word}", f"    error: {word}", f"--- PASS: Test{word}")
    ]
    failing = ["=== RUN   TestCart", "    cart_test.go:7: total = 3, want 4", "--- FAIL: TestCart"]
    assert texts([*failing, *passing]) == failing[1:]


def test_console_noise_does_not_crowd_out_a_failed_test():
    noise = [line for word in words(40) for line in ("  console.error", f"    Error: {word}")]
    failing = ["  ● sums", "    Expected: 4", "    Received: 3"]
    assert texts([*failing, *noise], lines=3) == failing


def test_what_was_logged_does_not_fill_the_room_beside_a_failed_test():
    noise = ["  console.error", "    Error: busy", "        at retry (cart.js:1:2)"]
    assert texts([*noise, "  ● sums", "    Expected: 4"]) == ["  ● sums", "    Expected: 4"]


def test_a_linters_file_heading_comes_with_its_error():
    warnings = chatter(30, "  {}:1  warning  'error' is unused  no-unused-vars")
    error = "  55:5  error  Duplicate key  no-dupe-keys"
    shown = texts(["/w/a.js", *warnings, "/w/b.js", *warnings, error, "/w/c.js", *warnings])
    assert {"/w/b.js", error} <= set(shown)


def test_a_deep_trace_shows_the_projects_own_frame():
    frames = chatter(15, "    at run (node_modules/lib/a.js:{}:1)")
    own = "    at total (src/cart.js:4:11)"
    assert texts(["TypeError: no", *frames, own, *frames], lines=2) == ["TypeError: no", own]


def test_warnings_count_when_they_are_fatal():
    warning = "A.java:3: warning: [rawtypes] found raw type"
    assert warning in texts([warning, *chatter(9), "Failing due to -Werror.", *chatter(200)])


def test_without_any_sign_the_end_is_shown():
    assert texts([*chatter(50), "no biscuits today"])[-1] == "no biscuits today"


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("##[group]Run make", "##[error]Process completed with exit code 2."),
        ("$ make", 'The command "make" exited with 2.'),
    ],
)
def test_only_the_failed_step_of_a_ci_log_counts(begin, end):
    log = ["error: no cache", begin, *chatter(30), ERROR, end, "fatal: no upload", *chatter(30)]
    shown = texts(log)
    assert ERROR in shown
    assert not {"error: no cache", "fatal: no upload"} & set(shown)


@pytest.mark.parametrize(
    ("verdict", "shown"), [("make: *** [all] Error 1", True), ("carrying on", False)]
)
def test_spare_lines_go_to_the_command_before_only_if_it_gave_up(verdict, shown):
    before = ["$ ./fetch", "fatal: the remote is gone", verdict]
    log = [*before, "$ make", "fatal: no source", 'The command "make" exited with 2.']
    assert (before[1] in texts(log)) is shown


def test_the_last_words_are_shown_whatever_signs_came_before():
    survived = [line for word in words(30) for line in (f"{word}Error: {word}", word, word * 2)]
    assert "no biscuits today" in texts([*survived, *chatter(20, "ok {}"), "no biscuits today"])


def test_a_report_ends_with_its_step():
    log = ["$ make", ERROR, 'The command "make" exited with 2.', "storing the cache"]
    assert log[-1] not in texts(log)


def test_a_command_that_ci_cut_off_is_the_failed_step():
    end = ["waiting for the till", "No output has been received in the last 10m0s"]
    log = ["$ make extras", ERROR, "$ make check", *chatter(30), *end]
    assert ERROR not in texts(log)
    assert texts(log)[-2:] == end


def test_red_is_a_sign_in_any_language():
    red = ["\x1b[31mZu wenig Kekse\x1b[0m", "  in der Dose"]
    assert {"Zu wenig Kekse", red[1]} <= set(texts([*chatter(200), *red, *chatter(200)]))


def test_the_end_is_looked_for_behind_routine_work():
    log = [*chatter(50), "no biscuits today", *chatter(100, "Compiling part{}")]
    assert "no biscuits today" in texts(log)


CLEAN = "\n".join([*chatter(90), "café.c:1:2: error: naïve", "  1 | x", *chatter(90), ""])
SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip twice over": gzip.compress(CLEAN[:99].encode()) + gzip.compress(CLEAN[99:].encode()),
    "gzip cut short": gzip.compress(CLEAN.encode())[:-8],
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "colours": CLEAN.replace("error:", "\x1b[1;31merror:\x1b[0m").encode(),
    "spelled colours": CLEAN.replace("error:", "^[[1;31merror:^[[0m").encode(),
    "redraws": CLEAN.replace("\n", "\n 10%\r 90%\r\x1b[K")[:-13].encode(),
    "timestamps": "".join(
        f"2031-01-02T08:00:01.1234567Z {line}\n" for line in CLEAN.splitlines()
    ).encode(),
    "trailing blanks": CLEAN.replace("\n", "  \n").encode(),
    "no final newline": CLEAN[:-1].encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_of_a_log_gives_the_same_digest(form):
    assert digest(io.BytesIO(SAVED_AS[form])) == digest(io.BytesIO(CLEAN.encode()))


def test_damaged_gzip_is_an_error():
    with pytest.raises(OSError, match="damaged"):
        digest(io.BytesIO(gzip.compress(CLEAN.encode())[:10] + b"\xff" * 50))


def test_an_error_inside_one_enormous_line_is_shown():
    filler = " ".join(chatter(100_000))
    assert any(
        number == 1 and ERROR in text for number, text in of([filler + ERROR + filler]).lines
    )


@pytest.fixture
def large():
    """Its only real error is megabytes from either end, among thousands of harmless ones."""
    half = "\n".join(chatter(50_000, "2031-01-02 08:00:01 ERROR retry {} failed, going on"))
    Path("large.log").write_text(f"{half}\n{ERROR}\n{half}\nmake: *** [all] Error 1\n")
    return "large.log"


@pytest.mark.parametrize("within", [None, 600])
def test_the_middle_of_a_large_log_is_searched(large, within):
    found = digest(large, within=within)
    assert (50_001, ERROR) in found.lines
    assert (found.total_lines, found.complete) == (100_002, True)


def test_out_of_time_the_end_is_shown_and_counted_backwards(large):
    found = digest(large, within=0)
    assert found.lines[-1] == (-1, "make: *** [all] Error 1")
    assert (found.total_lines, found.complete) == (None, False)


def test_with_time_only_to_count_the_numbers_are_true(large, monkeypatch):
    monkeypatch.setattr(digests, "_SCHEDULE", (0, 1, 1, 1))
    found = digest(large, within=600)
    assert found.lines[-1].number == found.total_lines == 100_002
    assert not found.complete


@pytest.mark.parametrize(("limits", "most"), [(Limits(), 8192), (Limits(ok_bytes=3000), 3000)])
def test_asking_for_more_lines_cannot_break_the_budget(limits, most):
    found = of(
        [f"error: {'я' * 300} {word}{word}" * 2 for word in words(300)], lines=300, limits=limits
    )
    assert found.lines
    assert len(json.dumps(found.to_json())) <= most


@given(st.lists(st.sampled_from([b"\n", b"\r", b"\x1b[", b"error: ", b"\xff\xfe"]) | st.binary()))
def test_any_bytes_give_a_small_printable_digest(pieces):
    found = digest(io.BytesIO(b"log" + b"".join(pieces)))
    assert len(found.lines) <= 20
    for number, text in found.lines:
        assert 1 <= number <= found.total_lines
        assert not set(text) & set("\n\r\x1b\x00")


def test_one_enormous_line_is_shown_once_and_verbatim(project):
    text = "x" + "é" * 1_000_000 + " error: boom " + "y" * 1_000_000
    (project / "one").write_text(text, encoding="utf-8")
    (line,) = digest("one").lines
    assert "error: boom" in line.text
