import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse_io.lines import Decoder, backwards


def shown(*chunks):
    return "".join(map(Decoder("cp850").decode, chunks))


@given(st.text("a\u00e9\u65e5\U0001f600\r\n"), st.integers(0, 30))
def test_utf_8_may_be_cut_anywhere(text, cut):
    data = text.encode()
    assert shown(data[:cut], data[cut:]) == text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp850", "utf-8"])
def test_programs_may_take_turns_with_different_encodings(encoding):
    line = "d\u00e9j\u00e0 vu\r\n"
    assert shown(line.encode(), line.encode(encoding), line.encode()) == line * 3


def test_utf_16_may_be_cut_inside_a_character():
    data = "some text\n".encode("utf-16-le")
    assert shown(data[:9], data[9:]) == "some text\n"


@given(st.lists(st.sampled_from([0, 1, 70, 65_535, 65_536]), max_size=6), st.booleans())
def test_lines_read_backwards_are_the_lines_read_forwards(tmp_path_factory, sizes, ended):
    path = tmp_path_factory.getbasetemp() / "backwards.log"
    path.write_bytes(b"\n".join(b"x" * size for size in sizes) + b"\n" * ended)
    expected, start = [], 0
    for line in path.read_bytes().splitlines(keepends=True):
        expected.append((start, line.rstrip()))
        start += len(line)
    assert list(backwards(str(path)))[::-1] == expected
