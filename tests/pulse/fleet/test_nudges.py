import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.diagnose.activity import Sample
from pulse.diagnose.tree import SampleTree
from pulse.fleet.workers import escalations, input_safety, screen, tmux
from pulse.fleet.workers.input_safety import InputState
from pulse.fleet.workers.leftovers import UnsavedWork
from pulse.fleet.workers.nudges import NudgeHistory, NudgeSchedule, Situation, plan
from pulse.platform.evidence.model import ProcessSample, Target, Thread

MESSAGES = (*screen.TO_STALLED, *screen.TO_FINISHED)
STALLED = Situation(suspected=0, threshold=300, keyboard=InputState("ready"), age=3600)
UNSAVED = UnsavedWork("1 uncommitted path")


def minutes(situation, memory=NudgeHistory()):  # noqa: B008
    """What is done in each minute of two hours, until it is escalated."""
    done = {}
    for minute in range(120):
        older = situation._replace(age=situation.age + minute * 60)
        step = plan(older, memory, NudgeSchedule(), minute * 60)
        if step.action == "nudge":
            done[minute], memory = step.tone, memory.with_nudge(situation, minute * 60)
        elif step.action != "wait":
            return done | {minute: step.action}
    return done


@pytest.mark.parametrize("left", [None, UNSAVED])
def test_three_nudges_and_then_an_escalation(left):
    expected = {10: "gentle", 25: "direct", 45: "final", 50: "escalate"}
    assert minutes(STALLED._replace(leftovers=left)) == expected


@pytest.mark.parametrize(("age", "action"), [(299, "wait"), (300, "nudge")])
def test_no_nudge_in_the_first_five_minutes(age, action):
    assert plan(STALLED._replace(age=age), NudgeHistory(), NudgeSchedule(), 9999).action == action


@pytest.mark.parametrize(
    ("changes", "schedule", "action"),
    [
        ({}, None, "alert"),
        ({"keyboard": InputState("working")}, NudgeSchedule(), "alert"),
        ({"keyboard": InputState("shell")}, NudgeSchedule(), "escalate"),
        ({"keyboard": InputState("unsafe")}, NudgeSchedule(), "escalate"),
        ({"leftovers": UNSAVED}, None, "escalate"),
        ({"leftovers": UNSAVED, "keyboard": InputState("shell")}, NudgeSchedule(), "escalate"),
        ({"leftovers": UnsavedWork("git failed", known=False)}, NudgeSchedule(), "escalate"),
        ({"leftovers": UnsavedWork("", clean=True)}, NudgeSchedule(), "propose"),
    ],
)
def test_what_takes_the_place_of_a_nudge(changes, schedule, action):
    assert plan(STALLED._replace(**changes), NudgeHistory(), schedule, 9999).action == action


def test_work_starts_the_count_again_but_mere_replies_are_escalated():
    memory = NudgeHistory()
    for now in (1000, 2000, 3000):
        assert plan(STALLED, memory, NudgeSchedule(), now).tone == "gentle"
        memory = memory.with_nudge(STALLED, now).since(now + 5, 300)
    assert plan(STALLED, memory, NudgeSchedule(), 4000).action == "escalate"
    assert plan(STALLED, memory.since(3400, 300), NudgeSchedule(), 4000).tone == "gentle"


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_is_harmless_and_no_dialog(message):
    assert re.fullmatch(r"\[pulse\] [A-Za-z,. ]+", message)
    assert not screen.objection([f"> {message}", ">"], "> ")


@given(st.sampled_from(MESSAGES), st.integers(3, 120), st.sampled_from(["{}", "│ {} │"]))
def test_an_echo_is_known_however_it_is_wrapped(message, width, frame):
    pieces = [piece for piece in textwrap.wrap(message, width) if screen.letters(piece)]
    assert all(screen.is_echo(frame.format(piece)) for piece in pieces)
    assert not screen.is_echo(frame.format("Carrying on with the parser"))


@pytest.mark.parametrize(
    "shown",
    [
        "[sudo] password for sam:",
        "Enter passphrase for key '/home/sam/.ssh/id':\n",
        "│ API key: │\n╰──╯\n",
        "token> ",
        "Overwrite config? [y/N]\n> ",
        "Do you want to make this edit?\n\u276f 1. Yes\n  2. No\n",
        "Pick a model\n\u203a 2. large\n",
        "Run shell command? (Y)es/(N)o\n",
        "Allow execution of: 'rm'?\n",
        "Waiting for user confirmation...\n",
        "Press Enter to deploy\n",
        "  [ Allow ]  [ Deny ]\n",
        "sam@box:~$ ",
        ">>> ",
        "(Pdb) ",
        "Project name: ",
        "> delete the old",
    ],
)
def test_screens_that_forbid_typing(shown):
    rows = shown.split("\n")
    assert screen.objection(rows, rows[-1])


@pytest.mark.parametrize("cursor", ["", "> ", "│ > ", "\u276f\u00a0", "architect> "])
def test_an_empty_input_may_be_typed_into(cursor):
    rows = ["Fixed the password check.", "12 tests passed", cursor, "? for shortcuts"]
    assert not screen.objection(rows, cursor)


KEYS = Thread(1, "blocked", (Target("terminal", "/dev/pts/1", 0),))
OTHER_KEYS = Thread(1, "blocked", (Target("terminal", "/dev/pts/2", 0),))
ORDERS = Thread(1, "blocked", (Target("pipe", fd=0),))
CHILD, ASLEEP = Thread(1, "child"), Thread(1, "sleeping", timed=True)


def judge(*chain, ages=None):
    """Each process is the parent of the next."""
    tree = SampleTree(
        ProcessSample(pid, pid - 1, command.split()[0], tuple(command.split()), threads=(thread,))
        for pid, (command, thread) in enumerate(chain, 1)
    )
    ages = dict(enumerate(ages or [900] * len(chain), 1))
    return input_safety.judge([Sample(0, tree), Sample(1, tree)], "/dev/pts/1", ages).state


@pytest.mark.parametrize(
    ("state", "commands"),
    {
        "ready": ["claude", "python3.12 -u agent.py", "node /usr/bin/gemini", "bash worker.sh"],
        "shell": ["-bash", "zsh -l", "bash --rcfile x.sh", "bash -s x", "busybox sh", "pwsh"],
        "unsafe": [
            *("python3", "python -i a.py", "python -m pdb a.py", "python /bin/ipython3", "node"),
            *("vim.basic x", "ssh box", "sudo -i", "docker exec -it c sh", "sqlite3", "cat"),
        ],
    }.items(),
)
def test_who_may_be_typed_to(state, commands):
    assert {each: judge((each, KEYS)) for each in commands} == dict.fromkeys(commands, state)


@pytest.mark.parametrize(
    ("state", "chain"),
    [
        ("ready", [("-zsh", CHILD), ("npx agent", CHILD), ("agent", KEYS)]),
        ("ready", [("agent", KEYS), ("uvx tools", CHILD), ("tools", ORDERS)]),
        ("working", [("agent", KEYS), ("sh -c x", CHILD), ("sleep 9", ASLEEP)]),
        ("working", [("agent", CHILD), ("pytest", ASLEEP)]),
        ("working", [("agent", KEYS), ("cc", Thread(1, "running"))]),
        ("unsafe", [("agent", CHILD), ("bash", KEYS)]),
        ("unsafe", [("relay", KEYS), ("agent", OTHER_KEYS)]),
        ("unsafe", [("agent", ASLEEP)]),
        ("unsafe", [("agent", Thread(1, "unknown"))]),
        ("shell", [("bash", KEYS), ("agent", Thread(1, "stopped"))]),
    ],
)
def test_what_goes_on_beneath_a_worker(state, chain):
    assert judge(*chain) == state


def test_a_command_that_asks_is_not_the_worker():
    assert judge(("agent", CHILD), ("installer", KEYS), ages=[900, 400]) == "unsafe"


@pytest.mark.parametrize(
    ("target", "panes"),
    {
        "%1": ["%1"],
        "work": ["%1", "%2"],
        "work:0.1": ["%2"],
        "work:edit.0": ["%1"],
        "=worker": ["%3"],
        "wor": [],
        "edit": [],
        "%9": [],
    }.items(),
)
def test_a_target_is_never_guessed(target, panes):
    listing = ["%1:0:0:work:edit", "%2:0:1:work:edit", "%3:0:0:worker:a:b", "%4:0:0:%9:x", ""]
    assert tmux.matching(target, listing) == panes


def test_workers_stuck_together_share_an_escalation_until_the_last_moves():
    def join(name, moved, now):
        report = {"facts": {"worker": name}, "lines": ["x"], "moved": moved, "channels": [name]}
        return escalations.join(items, name, report, now)

    items = {}
    assert [join("a", 0, 100), join("b", 50, 150), join("c", 120, 220)] == [set(), {"a"}, set()]
    assert [list(item.workers) for item in items.values()] == [["a", "b"], ["c"]]
    for name, still_open in (("a", True), ("b", False)):
        escalations.leave(items, name, "it moved", 300)
        assert next(iter(items.values())).is_open == still_open
