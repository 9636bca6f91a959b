import json
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict

import pytest

from pulse.base import stored


class Note(TypedDict):
    text: str
    seen: NotRequired[bool]


class Book(NamedTuple):
    state: Literal["open", "shut"]
    times: tuple[float, ...] = ()
    notes: dict[str, Note] | None = None
    owner: tuple[int, str] = (0, "")


FILE = stored.File("book.json", 2, Book)


def test_a_value_comes_back_as_it_was_written():
    assert FILE.read() is None
    FILE.write(book := Book("open", (1.5,), {"a": {"text": "é"}}, (7, "x")))
    assert FILE.read() == book


@pytest.mark.parametrize(
    "wrong", [{"state": "ajar"}, {"times": "12"}, {"notes": {"a": {}}}, {"owner": [1]}]
)
def test_a_file_of_another_shape_is_reported_and_kept(wrong):
    Path(FILE.path).write_text(text := json.dumps({"version": 1, "state": "open"} | wrong))
    with pytest.raises(stored.Unreadable, match="is damaged"):
        FILE.edit(lambda _: Book("shut"), nullcontext())
    assert Path(FILE.path).read_text() == text


def test_editing_sweeps_up_after_a_writer_that_was_killed():
    (draft := Path(".book.json.0123abcd.tmp")).touch()
    FILE.edit(lambda book: book or Book("shut"), nullcontext())
    assert (FILE.read(), draft.exists()) == (Book("shut"), False)
