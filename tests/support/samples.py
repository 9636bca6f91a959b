"""Evidence about processes, written out by hand."""

from pulse.diagnose import RunContext
from pulse.diagnose.activity import Sample
from pulse.diagnose.answers import Frame, Stack
from pulse.diagnose.stuck import StuckDetector
from pulse.diagnose.tree import SampleTree
from pulse.diagnose.verdict import decide
from pulse.platform.evidence.model import ProcessSample, Target, Thread
from pulse.runs.spec import Spec

PORT = Target("listener", "127.0.0.1:3000", fd=3)
TERMINAL = Target("terminal", "/dev/pts/1", fd=0)


def thread(state, *targets, id=0, timed=False, **more):
    return Thread(id, state, targets, timed, **more)


def process(pid, words, *threads, parent=1, **more):
    """A thread with no id is numbered after the process, so the first is its main thread."""
    threads = tuple(one._replace(id=one.id or pid + 1000 * n) for n, one in enumerate(threads))
    return ProcessSample(
        pid, parent, words.split()[0], tuple(words.split()), threads=threads, **more
    )


def stack(wait, own=True, name="t", **more):
    return Stack(name, (Frame("app.py", 1, "work", own),), wait, **more)


def diagnosed(*processes, answers=(), **context):
    samples = [Sample(at, SampleTree(processes)) for at in (0, 0.2)]
    again = Spec(list(context.get("command", ())), "").again
    answers = {answer.pid: answer for answer in answers}
    return decide(samples, RunContext(again=again, **context), answers=answers).diagnosis


def standstill(*processes, seconds=3, **context):
    """What the detector says once it has seen this tree unchanged for so long."""
    detector = StuckDetector()
    for now in (0, seconds / 2, seconds):
        found = detector.advance(SampleTree(processes), RunContext(**context), now)
    return found
