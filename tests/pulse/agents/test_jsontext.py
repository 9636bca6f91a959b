import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.agents.jsontext import JsonText

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)
objects = st.dictionaries(st.text(max_size=3), values, max_size=4)


@given(objects, values, st.sampled_from([2, 4, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_an_addition_is_laid_out_like_the_rest_and_comes_out_cleanly(held, new, indent, newline):
    def written(value):
        return (json.dumps(value, indent=indent) + "\n").replace("\n", newline)

    held |= {"first": []}
    document = JsonText(written(held))
    document.add((), new, key="added")
    document.add(("first",), new)
    assert document.text == written(held | {"first": [new], "added": new})
    document.remove(("added",))
    document.remove(("first", 0))
    assert document.text == written(held)


@given(st.lists(values, min_size=1, max_size=4), st.data(), st.sampled_from([None, 0, 2]))
def test_any_member_can_be_removed(items, data, indent):
    document = JsonText(json.dumps(items, indent=indent))
    at = data.draw(st.integers(0, len(items) - 1))
    document.remove((at,))
    assert json.loads(document.text) == items[:at] + items[at + 1 :]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"a": "//x"}', '{"a": "//x", "k": 1}'),
        ('{\n  "a": 1 // why\n}', '{\n  "a": 1, // why\n  "k": 1\n}'),
        ('{\n  "a": 1,\n}', '{\n  "a": 1,\n  "k": 1,\n}'),
        ('{\n  // "a": 1\n}', '{\n  // "a": 1\n  "k": 1\n}'),
        ('{"a": 1 // why\n}', '{"a": 1, // why\n"k": 1\n}'),
        ('/* } */ {"a": 1e3 /* , */}', '/* } */ {"a": 1e3, /* , */ "k": 1}'),
    ],
)
def test_comments_and_trailing_commas_stay_where_they_are(before, after):
    document = JsonText(before)
    document.add((), 1, key="k")
    assert document.text == after
    document.remove(("k",))
    assert document.text == before


def test_a_removal_does_not_pull_a_bracket_into_a_comment():
    document = JsonText("[1, // one\n 2]")
    document.remove((1,))
    assert (document.value, "// one" in document.text) == ([1], True)


@given(st.text('{}[],:"1a-. \\\n/*', max_size=14))
def test_it_reads_all_that_json_reads_and_refuses_the_rest_cleanly(text):
    try:
        expected = json.loads(text)
    except ValueError:
        with suppress(ValueError):
            assert not JsonText(text).strict
    else:
        assert JsonText(text).value == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3: unexpected '\"b\"'"),
        ("{a: 1}", "line 1: unexpected 'a'"),
        ('{"a": [1', "ends too soon"),
        ("{} {}", "unexpected"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_mistake_is_named_with_its_line(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        JsonText(text)
