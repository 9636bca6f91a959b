import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budget import excerpt


def log(count=1000, marked=(), width=0):
    lines = (f"{'MARK' if n in marked else 'line'} {n}{'x' * width}\n" for n in range(1, count + 1))
    return io.BytesIO("".join(lines).encode())


def numbers(part):
    return [row.number for row in part.lines]


@given(st.sets(st.integers(1, 100), max_size=12))
def test_each_match_comes_with_five_lines_either_side(marked):
    part = excerpt(log(100, marked), "MARK")
    assert numbers(part) == [n for n in range(1, 101) if any(abs(n - m) <= 5 for m in marked)]
    assert {row.number for row in part.lines if row.match} == marked
    assert part.matches == len(marked)


def test_past_fifty_matches_only_the_count_is_given():
    assert excerpt(log(marked=range(1, 51)), "MARK").lines
    part = excerpt(log(marked=range(1, 52)), "MARK")
    assert (part.lines, part.matches, part.too_many) == ([], 51, True)


def test_resuming_shows_every_match_in_the_end():
    marked, seen, first = range(10, 1000, 23), [], 1
    while first:
        part = excerpt(log(marked=marked), "MARK", first)
        assert len(part.lines) <= 120
        seen += [row.number for row in part.lines if row.match]
        first = part.resume_at
    assert seen == list(marked)


@pytest.mark.parametrize(
    ("first", "last", "shown"),
    [(3, 5, [3, 4, 5]), (999, 5000, [999, 1000]), (-2, None, [999, 1000]), (998, -3, [998])],
)
def test_range(first, last, shown, project):
    (project / "a.log").write_bytes(log().read())
    assert numbers(excerpt("a.log", None, first, last)) == shown


def test_wide_lines_stop_at_the_byte_budget():
    text, value = (excerpt(log(width=300), as_json=as_json) for as_json in (False, True))
    assert 7000 < len("\n".join(text.to_text())) <= 8192
    assert 7000 < len(json.dumps(value.to_json())) <= 8192
    assert text.resume_at == len(text.lines) + 1


def test_a_match_deep_in_an_enormous_line_is_shown():
    filler = b"word " * 200_000
    part = excerpt(io.BytesIO(b"a\n" + filler + b"MARK " + filler + b"\nb\n"), "MARK")
    assert (numbers(part), part.matches) == ([1, 2, 3], 1)
    assert "MARK" in part.lines[1].text
    assert part.lines[1].clipped


def test_long_lines_before_a_match_do_not_crowd_it_out():
    text = ("\u4e2d" * 500 + "\n") * 5 + "MARK\n"
    assert excerpt(io.BytesIO(text.encode()), "MARK", as_json=True).lines[-1].text == "MARK"
