import hmac

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base.units import epoch
from pulse.tracking.pause import judge

WRITTEN = epoch("2030-01-31T09:00:00Z")
LINE = "PAUSE_UNTIL=2030-01-31T09:10:00Z RUN=job-1 REASON=quota"
SIGNED = f"{LINE} SIG={hmac.new(b'key', LINE.encode(), 'sha256').hexdigest()}"


def state(text, key=None):
    return judge(text, "job-1", key, WRITTEN, max_pause=3600).state


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("", None, "none"),
        (" \n\n", b"key", "none"),
        (LINE, None, "declared"),
        (f"  {LINE}  \n\n", None, "declared"),
        (f"nonsense\n{LINE}\n", None, "declared"),
        ("back soon", None, "rejected"),
        (LINE.replace(" REASON=quota", "\n"), None, "rejected"),
        (LINE.replace("01-31", "02-31"), None, "rejected"),
        (LINE.replace("Z", "+01:00"), None, "rejected"),
        (LINE.replace("job-1", "job-2"), None, "rejected"),
        (LINE.replace("T09", "T10"), None, "rejected"),
        (SIGNED, b"key", "declared"),
        (SIGNED, b"other", "rejected"),
        (SIGNED.replace("09:10", "09:20"), b"key", "rejected"),
        (LINE, b"key", "rejected"),
        (SIGNED[:-9], b"key", "unknown"),
    ],
)
def test_what_a_pause_file_says(text, key, expected):
    assert state(text, key) == expected


def test_a_line_cut_anywhere_before_its_reason_is_unknown():
    assert {state(LINE[:end]) for end in range(1, LINE.index("quota") + 1)} == {"unknown"}


@given(st.integers(0, len(LINE) - 1), st.characters())
def test_no_change_to_a_signed_pause_is_honoured(at, char):
    if char != LINE[at] and not char.isspace():
        assert state(SIGNED[:at] + char + SIGNED[at + 1 :] + "\n", b"key") == "rejected"
