import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from checkpoint import Evidence, Item, Key, State
from checkpoint.closing import problems
from checkpoint.items import tidy

SECTIONS = ("goal", "done", "next", "blockers", "key_paths")
BLANK = "## Goal\n\n## Done\n\n## Next\n\n## Blockers\n\n## Key paths\n"
BUILD = Key("step", "build")


def load(text):
    return State(text.encode())


def texts(state, section):
    return [item.text for item in State(state.to_bytes()).items(section)]


def saved(state):
    return state.to_bytes().decode()


@pytest.mark.parametrize(
    "heading",
    [
        *("# {}", "### {} ###", "#{}", "## {}:", "## **{}**", "## 2. {}", "## \u2705 {} (2)"),
        *("{}\n====", "{}\n----", "**{}**", "**{}:**", "**{}**:", "__{}__", "{}:"),
    ],
)
@pytest.mark.parametrize("case", [str.upper, str.capitalize])
def test_headings_read_and_update_alike(heading, case):
    body = {"goal": "Ship", "done": "- a", "next": "- b", "blockers": "", "key paths": "- src"}
    state = load("".join(f"{heading.format(case(k))}\n{v}\n\n" for k, v in body.items()))
    state.put("done", Item("b"))
    state.put("blockers", Item("c"))
    assert [texts(state, name) for name in SECTIONS] == [["Ship"], ["a", "b"], [], ["c"], ["src"]]
    assert saved(state).lower().count("blockers") == 1


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("## Next\n* a\n+ b\n1. c\n2) d\n\u2022 e", list("abcde")),
        ("## Next\n- [ ] a\n- [x] b\n- ~~c~~\n## Done\n- [ ] d", ["a", "d"]),
        ("## Next\n- a\n  b\nc\n  - note\n\n  more\n- d", ["a\nb\nc", "d"]),
        ("## Next\n```sh\n## Done\n- x\n```\n- a", ["a"]),
        ("## Next\n````\n```\n## Done\n````\n- a", ["a"]),
        ("## Next\n- a\n  ```\n# Done\n  ```\n- b", ["a", "b"]),
        ("## Goal\n```\nnever closed\n## Next\n- a", ["a"]),
        ("## Next\n<!--\n- x\n## Done\n-->\n- a", ["a"]),
        ("---\nnext: x\n# Next\n---\nintro\n## Next\n- a", ["a"]),
        ("## Next\n- a\n## Ideas\n- x\n## Next steps\n- b", ["a", "b"]),
        ("## Next\n### Backend\n- a\n### Notes\n- x", ["a"]),
        ("## Next\nWrite the\nmanual.\n", ["Write the\nmanual."]),
        ("## Next\nShip it\n---\n## Blockers", ["Ship it"]),
        ("## Next\nStill to do:\n- a", ["a"]),
        ("## Next\nStill to do:\n## Done", []),
        ("## Next\nRun this:\n```\nmake\n```", ["Run this:"]),
        ("## Next\n_None yet._\n- n/a\n-", []),
        ("Goal: ship\n**Next:** a\nBlockers: b", ["a"]),
        ("**Next**\n- a\n\n**Ideas**\n- x", ["a"]),
        ("## Ideas\nNext: x\n## Next\n- a", ["a"]),
        ("  ## Next\n  - a\n  - b\n  ## Done\n  - x", ["a", "b"]),
        ("## Next\n1. a\n\t- note\n2. b", ["a", "b"]),
    ],
)
def test_reading_next(markdown, expected):
    assert texts(load(markdown), "next") == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("## Next\n* a", "## Next\n* a\n* new\n"),
        ("## Next\n9. a\n   - note\n", "## Next\n9. a\n   - note\n10. new\n"),
        ("## Next\n- [x] a\n", "## Next\n- [x] a\n- [ ] new\n"),
        ("## Next\n\n(none)\n\n## Ideas\n", "## Next\n\n- new\n\n## Ideas\n"),
        ("## Next\n\n---\n", "## Next\n\n- new\n\n---\n"),
        ("### Goal\nx\n### Blockers\n", "### Goal\nx\n\n### Next\n\n- new\n\n### Blockers\n"),
        ("## Next\n- NEW.  \n", "## Next\n- NEW.  \n"),
    ],
)
def test_an_addition_follows_the_files_style(before, after):
    state = load(before)
    state.put("next", Item("new"))
    assert saved(state) == after


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encoding_and_line_endings_survive(encoding, newline):
    text = "## Goal  \nCaf\xe9\t\n## Done\n- a\n"
    state = State(text.replace("\n", newline).encode(encoding))
    state.put("done", Item("d\xe9j\xe0"))
    assert state.goal == "Caf\xe9"
    assert state.to_bytes() == (text + "- d\xe9j\xe0\n").replace("\n", newline).encode(encoding)


def test_a_keyed_item_moves_with_the_notes_under_it():
    state = load("## Done\n\n## Blockers\n- [step `build`] failed\n  - ask Sam\nmine\n")
    state.put("done", Item("passed", BUILD, (Evidence("file", "app", "0123abcd"),)))
    assert saved(state) == (
        "## Done\n\n- [step `build`] passed (file: `app` sha256:0123abcd)\n  - ask Sam\n"
        "\n## Blockers\nmine\n"
    )
    assert state.find(BUILD, "done").text == "passed"
    assert state.find(BUILD, "blockers") is state.find(Key("command", "build"), "done") is None


def test_a_removed_items_notes_are_kept():
    state = load("## Blockers\n- [step `build`] failed\n  - ask Sam\n")
    state.remove(BUILD)
    assert texts(state, "blockers") == []
    assert saved(state).endswith("## Notes\n\n- [step `build`] failed\n  - ask Sam\n")


def test_an_entry_on_its_headings_line_leaves_the_heading():
    state = load("**Next:** a\n- b\n\n**Done:**\n")
    state.put("done", Item("a"))
    assert (texts(state, "next"), texts(state, "done")) == (["b"], ["a"])


def test_reopening_forgets_steps_and_nothing_else():
    state = load(BLANK)
    state.put("done", Item("passed", BUILD))
    state.put("done", Item("by a person"))
    state.mark_complete()
    assert load(saved(state)).complete and texts(state, "next") == []
    state.put("next", Item("more"))
    assert not state.complete
    assert texts(state, "done") == ["by a person"]


def test_unblock_takes_one_blocker_or_none():
    state = load("## Blockers\n- API key\n- API key expired\n- API quota\n")
    for vague in ("api", "absent"):
        with pytest.raises(LookupError):
            state.unblock(vague)
    state.unblock("api key")
    state.unblock("QUOTA")
    assert texts(state, "blockers") == ["API key expired"]


PIECES = [
    *("## Next", "Next:", "**Done**", "Status: complete", "\n", "\n", "\n\n", " ", "  ", "\t"),
    *("- ", "1. ", "[x] ", "---", "===", "```", "~~", "`", "\\", "<!--", "-->", "<b>", "]("),
    *("(port: 80)", "(file: `", ")", "[step `a`]", "word", "\xe9", "\x1b[2J", '"', ":"),
]
markdownish = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join)
names = markdownish.filter(bool)


def tidied(text):
    try:
        return tidy(text)
    except ValueError:
        return assume(False)


@given(markdownish.map(tidied), st.none() | names, names)
def test_any_text_key_and_path_read_back(text, name, path):
    key = name and Key("command", name)
    item = Item(text.replace("\n", " ") if key else text, key, (Evidence("file", path),))
    state = load(BLANK)
    state.put("done", item)
    state = State(state.to_bytes())
    assert [state.items(section) for section in SECTIONS] == [[], [item], [], [], []]
    assert not state.complete


@given(markdownish.map(tidied))
def test_any_goal_reads_back(text):
    state = load(BLANK)
    state.set_goal(text)
    assert [texts(state, section) for section in SECTIONS[1:]] == [[]] * 4
    assert (state.goal, state.complete) == (text, False)


LINES = [
    *("## Done", "### Next", "## Ideas", "Blockers:", "**Done**", "Done\n----", "", "", "prose"),
    *(
        "- a",
        "1. b",
        "  - c",
        "  more",
        "```",
        "---",
        "<!--",
        "-->",
        "- [x] d",
        "Next: e",
        "Aside:",
    ),
]


@given(st.lists(st.sampled_from(LINES), max_size=14), st.sampled_from(SECTIONS[1:]))
def test_an_addition_to_any_file_reads_back_and_loses_no_line(lines, section):
    before = "\n".join(lines)
    state = load(before)
    state.put(section, Item("new"))
    assert texts(state, section).count("new") == 1
    remaining = iter(saved(state).splitlines())
    assert all(line in remaining for line in before.splitlines())


def test_long_commands_that_start_alike_have_different_keys():
    state = load(BLANK)
    first, second = (Key("command", "x" * 20_000 + end) for end in "ab")
    state.put("blockers", Item("timed out", first))
    assert state.find(first, "blockers") and not state.find(second, "blockers")


@pytest.mark.parametrize(
    ("line", "fence", "pasted"),
    [
        ("output", "```", True),
        ("12:00:01 INFO request {}", "", True),
        ("compiled unit {}", "", True),
        ("- finished task {}", "", False),
        ("| row | {} |", "", False),
    ],
)
def test_pasted_logs(line, fence, pasted):
    body = "\n".join(line.format(n) for n in range(60))
    found = problems(load(f"## Next\n- a\n## Ideas\n{fence}\n{body}\n{fence}\n"))
    assert ["pasted log" in each for each in found] == [True] * pasted


def test_a_hand_over_needs_a_next_step_or_completion():
    state = load(BLANK)
    assert problems(state) == ["has no next step and is not marked complete"]
    state.mark_complete()
    assert problems(state) == []


def test_a_sections_name_inside_a_persons_own_section_is_theirs():
    notes = "## Meeting\n### Agenda\n### Next\n- lunch\n"
    state = State(f"## Done\n## Next\n{notes}".encode())
    assert state.items("next") == []
    state.put("done", Item("lunch"))
    assert state.to_bytes().decode().endswith(notes)


def test_unblock_goes_by_whole_words():
    with pytest.raises(LookupError):
        State(b"## Blockers\n- waiting for feedback\n").unblock("db")
