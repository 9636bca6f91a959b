import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base import units


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5", 1.5), ("500ms", 0.5), ("5m", 300), ("1h30m", 5400), (" 1H 30M ", 5400)],
)
def test_durations(text, seconds):
    assert units.duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "nan", "inf", "1e3", "1h30", "5 months", "9" * 400])
def test_what_is_not_a_duration_is_named(text):
    with pytest.raises(ValueError, match=repr(text)):
        units.duration(text)


def test_a_duration_may_be_in_words():
    typed = ("5 minutes", "1 Hour 30 mins", "90sec", "1 day", "2w")
    assert list(map(units.duration, typed)) == [300, 5400, 90, 86400, 14 * 86400]


def test_sizes():
    assert [units.size(text) for text in ("4096", "512M", "2GiB", "1.5 kb")] == [
        *(4096, 512 << 20, 2 << 30, 1536)
    ]


@given(st.floats(0.001, 1e7))
def test_a_duration_that_is_shown_reads_back(seconds):
    assert units.duration(units.show_duration(seconds)) == pytest.approx(seconds, 0.06, 0.001)


@given(st.text("0123456789.mshdkgib -²", max_size=12))
def test_any_text_is_a_number_or_a_value_error(text):
    for parse in (units.duration, units.size, units.whole(0)):
        with contextlib.suppress(ValueError):
            assert parse(text) >= 0
