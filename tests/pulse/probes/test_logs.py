import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base.matching import TooSlow, first_match, surely_quick
from pulse_io.lines import Lines

OUTPUT = "10%\r50%\r\n  \x1b[32mLocal\x1b[39m: \xa0café:\x1b[1m5173\x1b[22m  \r\nmore"


@given(st.integers(4, 150), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_line_is_found_however_it_is_coloured_encoded_or_split(cut, encoding):
    data, reader = OUTPUT.encode(encoding), Lines()
    lines = reader.feed(data[:cut]) + reader.feed(data[cut:])
    for pattern in (r"^10%$", r"Local: +café:5173$", "^more$"):
        assert first_match(pattern, lines, within=20)
    assert first_match("%.*Local", lines, within=20) is None


def test_a_pattern_that_could_be_slow_is_bounded_and_still_works():
    pattern = r"^(\w+ ?)+:$"
    assert surely_quick(r"port \d+", 200)
    assert not surely_quick(".*ready", 100_000)
    assert first_match(pattern, ["no", "ready now:"], within=20) == "ready now:"
    with pytest.raises(TooSlow):
        first_match(pattern, ["a" * 80], within=0.2)
