"""Ways to be woken that only a thorough look finds, and the thinning of a crowd."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from harness import eventually, python

from pulse.platform.evidence import reader

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")
JAVA = """class W { public static void main(String[] words) throws Exception {
    if (words.length > 0) sun.misc.Signal.handle(new sun.misc.Signal("HUP"), signal -> {});
    System.out.println();
    System.in.read();
} }"""


@contextmanager
def started(*words):
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()


def look(child):
    return reader.sample([child.pid], thorough=True)[0]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("signal.alarm(30); signal.alarm(0); signal.alarm(7)", 7),
        ("perl -e 'alarm shift; exec @ARGV' 5 make", 0),
        ("alarm(LIMIT)", 0),
        ("raise the alarm when it is late; false_alarm(3)", None),
    ],
)
def test_an_alarm_is_read_from_the_text_of_its_program(text, seconds):
    from pulse.platform.evidence.linux.wakers import shortest_alarm

    assert shortest_alarm(text) == seconds


def test_a_pipe_is_shared_once_an_outsider_has_opened_it():
    code = "import os, signal; signal.alarm(60); r, w = os.pipe(); print(w, flush=1); os.read(r, 1)"
    with started(*python(code)) as child:
        end = int(child.stdout.readline())
        eventually(
            lambda: [(t.peers, t.shared) for t in look(child).targets] == [((child.pid,), 0)]
        )
        with open(f"/proc/{child.pid}/fd/{end}", "wb"):
            eventually(lambda: [target.shared for target in look(child).targets] == [True])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK")
def test_a_handler_in_java_is_told_from_the_jvms_own(project):
    (project / "W.java").write_text(JAVA)
    subprocess.run(["javac", "-nowarn", "W.java"], cwd=project, check=True, capture_output=True)
    for words in ([], ["handle"]):
        with started("java", "-cp", str(project), "W", *words) as child:
            child.stdout.readline()
            assert look(child).handles_stop is bool(words)


def test_of_a_crowd_one_of_each_kind_is_kept_with_its_ancestors(monkeypatch):
    from pulse.platform.evidence.linux import processes

    monkeypatch.setattr(processes, "_CROWD", 2)
    monkeypatch.setattr(processes, "_OF_A_KIND", 1)
    with started("cat") as one, started("cat") as twin, started("sort") as other:
        kept = {os.getpid(), min(one.pid, twin.pid), other.pid}
        eventually(lambda: set(processes.representatives([*kept | {one.pid, twin.pid}])) == kept)
