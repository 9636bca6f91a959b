import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse_io import own_json

SIMPLE = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(SIMPLE, lambda each: st.lists(each) | st.dictionaries(st.text(), each))


@given(VALUES)
def test_it_writes_and_reads_as_the_package_does(value):
    text = own_json.dumps(value)
    assert text == json.dumps(value)
    assert own_json.loads(text.encode() + b"\n") == value


def test_what_is_not_json_is_refused():
    with pytest.raises(TypeError, match="set"):
        own_json.dumps({"pids": {1}})
