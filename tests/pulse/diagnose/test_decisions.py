"""The decisions, on evidence that is written out here."""

import pytest
from samples import PORT, TERMINAL, diagnosed, process, thread

from pulse.diagnose import RunContext, drawing
from pulse.diagnose.activity import Sample
from pulse.diagnose.stuck import StuckDetector
from pulse.diagnose.tree import SampleTree, program
from pulse.diagnose.verdict import decide
from pulse.platform.evidence.model import Target


def stuck_for(*looks, **context):
    context.setdefault("tail", ["Listening on :3000"])
    detector = StuckDetector()
    return [
        detector.advance(SampleTree(look), RunContext(**context), now).stuck_s
        for now, look in enumerate(looks)
    ]


SERVER = process(10, "serve", thread("polling", PORT))
RANKED = [
    ("stopped", thread("stopped")),
    ("input", thread("blocked", TERMINAL)),
    ("busy", thread("running")),
    ("lock", thread("blocked", Target("lock", "a.lock"))),
    ("network", thread("blocked", Target("connection", "192.0.2.1:443"))),
    ("server", thread("blocked", PORT)),
    ("file-watch", thread("blocked", Target("watch", "src"))),
    ("deadlock", thread("parked")),
    ("sleeping", thread("sleeping", timed=True)),
    ("pipe", thread("blocked", Target("pipe", fd=5))),
    ("unknown", thread("signal")),
]


@pytest.mark.parametrize("rank", range(len(RANKED)), ids=dict(RANKED))
def test_a_cause_outranks_all_below_it(rank):
    tree = [process(100 - n, "job", wait, parent=2) for n, (_, wait) in enumerate(RANKED)][rank:]
    found = diagnosed(process(2, "sh", thread("child")), *tree)
    assert (found["cause"], found["pid"]) == (RANKED[rank][0], 100 - rank)
    assert found["working"] is (rank <= 2)


def test_a_pager_under_git_gets_a_command_to_paste():
    git = process(10, "git log", thread("child"))
    less = process(11, "less", thread("blocked", TERMINAL), parent=10)
    found = diagnosed(git, less, command=["git", "log", "--grep", "a; b"], tail=[":"])
    assert found["summary"] == "less (pid 11), started by git log, is waiting for a key press"
    assert found["advice"] == "pulse run -- git --no-pager log --grep 'a; b'"


def test_a_prompt_is_quoted_as_plain_text():
    asker = process(10, "migrate", thread("blocked", TERMINAL))
    found = diagnosed(asker, tail=["\x1b[1mApply?\x1b[0m [y/N] ", ""])
    assert found["summary"].endswith('is waiting for an answer: "Apply? [y/N]"')


def test_a_server_is_offered_the_background():
    advice = diagnosed(SERVER, command=["npm", "run", "dev"])["advice"]
    assert advice == "pulse start --name serve --port 3000 -- npm run dev"


def test_a_server_that_also_takes_keys_is_a_server_unless_it_has_asked_something():
    vite = process(10, "vite", thread("polling", TERMINAL, PORT))
    assert diagnosed(vite, tail=["press h to show help"])["cause"] == "server"
    assert diagnosed(vite, tail=["Use another port? (Y/n)"])["cause"] == "input"


def test_an_unreadable_process_is_unknown_unless_it_has_asked_something():
    sudo = process(10, "sudo", thread("unknown", timed=None, inferred=True), missing="refused")
    assert diagnosed(sudo)["cause"] == "unknown"
    assert "missing: refused" in diagnosed(sudo)["evidence"]
    assert diagnosed(sudo, tail=["Downloading:"])["cause"] == "unknown"
    assert diagnosed(sudo, tail=["Ok to proceed? (y)"])["cause"] == "input"
    assert diagnosed(sudo, tail=["[sudo] password for ann: "])["cause"] == "input"


def test_a_write_to_our_own_pipe_means_a_slow_reader():
    writer = process(10, "yes", thread("blocked", Target("pipe", fd=1, inode=7, writing=True)))
    assert "output is not being read" in diagnosed(writer, relay_inodes={7})["summary"]
    assert stuck_for([writer], [writer], relay_inodes={7}) == [0, 0]


def test_a_loop_caught_in_the_middle_of_its_probe_is_still_sleeping():
    shell = process(10, "sh", thread("child"))
    pausing = SampleTree([shell, process(11, "sleep 1", thread("sleeping", timed=True), parent=10)])
    probing = SampleTree([shell, process(12, "curl", thread("running"), parent=10, cpu_s=0.1)])
    found = decide([Sample(0, pausing), Sample(0.2, probing)], RunContext()).diagnosis
    assert (found["cause"], found["working"]) == ("sleeping", False)


def test_a_loop_caught_between_two_children_is_still_sleeping():
    shell = process(10, "sh", thread("child"))
    pausing = SampleTree([shell, process(11, "sleep 1", thread("sleeping", timed=True), parent=10)])
    samples = [Sample(0, pausing), Sample(0.2, SampleTree([shell]))]
    assert decide(samples, RunContext()).diagnosis["cause"] == "sleeping"


def test_a_download_that_moves_is_network_and_working():
    curl = process(10, "curl", thread("polling", Target("connection", "192.0.2.1:443")))
    samples = [
        Sample(0, SampleTree([curl])),
        Sample(0.2, SampleTree([curl._replace(io_bytes=10**7)])),
    ]
    found = decide(samples, RunContext()).diagnosis
    assert (found["cause"], found["working"]) == ("network", True)


def test_one_sample_does_not_say_whether_it_works():
    assert decide([Sample(0, SampleTree([SERVER]))], RunContext()).diagnosis["working"] is None


def test_a_large_tree_is_drawn_within_its_budget_and_keeps_the_culprit():
    sleepers = [process(n, "sleep 9", thread("sleeping", timed=True)) for n in range(20, 900)]
    verdict = decide([Sample(0, SampleTree([*sleepers, SERVER]))], RunContext())
    lines = drawing.draw(verdict, 4000)
    assert len("\n".join(lines)) < 4100
    assert lines[-2].startswith("* 10 serve: a server")
    assert f"and {882 - len(lines)} more processes" in lines[-1]


def test_stuck_time_adds_up_and_any_wakening_starts_it_again():
    woken = SERVER._replace(threads=(thread("polling", PORT, id=10, switches=1),))
    assert stuck_for([SERVER], [SERVER], [SERVER], [woken], [woken]) == [0, 1, 2, 0, 1]


@pytest.mark.parametrize(
    "later",
    [
        [SERVER._replace(cpu_s=0.5)],
        [SERVER._replace(started="5")],
        [SERVER._replace(alarmed=True)],
        [SERVER, SERVER._replace(pid=11)],
        [],
    ],
    ids=["computed", "pid reused", "set an alarm", "forked", "gone"],
)
def test_a_change_starts_it_again(later):
    assert stuck_for([SERVER], [SERVER], later) == [0, 1, 0]


@pytest.mark.parametrize(
    "other",
    [
        thread("sleeping", timed=True),
        thread("running"),
        thread("disk"),
        thread("stopped", traced=True),
        thread("signal"),
        thread("child"),
        thread("unknown", timed=None),
        thread("parked", timed=None, inferred=True),
        thread("parked-shared"),
        thread("blocked", Target("lock", peers=(99,))),
        thread("blocked", Target("connection")),
        thread("blocked", Target("accepted")),
        thread("blocked", Target("pipe", fd=0)),
        thread("blocked", Target("pipe", fd=3, peers=(10, 11), shared=True)),
        thread("blocked", Target("fifo")),
        thread("blocked", Target("other", "/dev/ttyUSB0")),
        thread("polling", TERMINAL, timed=True),
    ],
    ids=lambda wait: "-".join([wait.state, *(target.kind for target in wait.targets)]),
)
def test_one_member_with_any_hope_saves_the_tree(other):
    tree = [SERVER, process(11, "other", other)]
    assert stuck_for(tree, tree, tree) == [0, 0, 0]


def test_serve_forever_may_tick_but_not_serve():
    def look(switches, io_bytes=0):
        loop = thread("polling", PORT, timed=True, timeout_s=0.5, switches=switches)
        return [process(10, "serve", loop, io_bytes=io_bytes)]

    assert stuck_for(look(0), look(2), look(4), look(9), look(11, io_bytes=80)) == [0, 1, 2, 0, 0]


def test_it_is_never_stuck_for_longer_than_it_has_been_quiet():
    assert stuck_for([SERVER], [SERVER], [SERVER], quiet_s=0.5) == [0, 0.5, 0.5]


def test_a_title_with_a_path_in_it_is_named_by_its_first_word():
    titled = process(10, "npm", thread("running"))._replace(argv=("npm exec tape test/*.js",))
    assert program(titled) == "npm"
