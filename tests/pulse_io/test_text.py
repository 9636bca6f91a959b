import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse_io import quoting
from pulse_io.text import decode, end_of, one_line, plain


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, ending):
    assert decode(f"café{ending}two{ending}".encode(encoding)) == "café\ntwo\n"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"\xe9\n", "é\n"),
        (b"\x1b[31m\xc9chec\n", "\x1b[31mÉchec\n"),
        (b"caf\xc3\xa9\ncaf\xe9\n", "café\ncafé\n"),
        ("✓ caf".encode() + b"\xe9\n", "✓ café\n"),
        ("«\xa0marché\xa0»".encode("cp1252"), "«\xa0marché\xa0»"),
        ("cut".encode("utf-16")[:-1], "cu\ufffd"),
        ("no mark".encode("utf-16-le")[:-1], "no mar\ufffd"),
    ],
)
def test_what_a_statistical_detector_misreads(data, text):
    assert decode(data) == text


@given(st.integers(8, 80))
def test_a_cut_leaves_all_of_a_token_or_none(width):
    token = "q7Zk3vW9/B2mN8cR5tY1+aa4Hs0Lp6Xe9Uo2Ii7J"
    for kept in (one_line(f"key {token} was refused", width), end_of(f"key {token} no", width)):
        assert token in kept or not any(token[at : at + 3] in kept for at in range(38))


def test_a_long_word_and_a_path_are_cut_where_they_must_be():
    assert one_line("x" * 50, 10) == "xxxxxxx..."
    assert one_line("at /usr/lib/python/threading.py", 25) == "at /usr/lib/python/..."


def test_plain_keeps_what_a_terminal_would_show():
    assert plain("\x1b]0;title\x07\x1b[1;31m10%\r100%\x1b[0m\r\ndone\x08") == "100%\ndone"


@given(st.text("\x1b\x9b\x07\r\n\t[];0m\\Pa\u202e\udcff"))
def test_nothing_that_drives_a_terminal_survives(text):
    assert one_line(text).isprintable()


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_quoted_words_come_back_from_bash_unchanged(words):
    line = quoting.join(["printf", r"%s\0", *words])
    printed = subprocess.run(["bash"], input=line.encode(), capture_output=True).stdout
    assert line.isprintable()
    assert printed.decode().split("\0")[:-1] == words


def test_powershell_quoting():
    words = ["C:\\my app.exe", "it's", "$x", "-Da.b", "a\nb"]
    expected = "& 'C:\\my app.exe' 'it''s' '$x' '-Da.b' \"a$([char]10)b\""
    assert quoting.join(words, "powershell") == expected
