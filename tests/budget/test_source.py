import io
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from budget import source

TEXTS = st.text("ab \n", max_size=200).map(str.encode)


@given(TEXTS, st.integers(1, 30))
def test_blocks_add_up_to_the_text_and_know_their_lines_in_both_directions(data, size):
    total = source.Block(0, 1, data).lines()
    with mock.patch.object(source, "BLOCK_BYTES", size):
        forwards = list(source.forwards(io.BytesIO(data)))
        backwards = list(source.backwards(io.BytesIO(data), len(data)))[::-1]
    for blocks, first in ((forwards, 1), (backwards, -total)):
        assert b"".join(block.data for block in blocks) == data
        for block in blocks:
            assert block.line == first + data.count(b"\n", 0, block.offset)


def test_a_progress_bar_is_one_line_however_long():
    data = b"".join(b"fetching %d\r" % number for number in range(5000))
    assert b"".join(source.as_text([data])) == data
