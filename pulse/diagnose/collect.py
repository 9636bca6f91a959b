"""Collect evidence against a deadline. Any read of a process can block; none may hang pulse."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from pulse.base.threads import BackgroundCall
from pulse.diagnose import places
from pulse.diagnose.activity import Sample
from pulse.diagnose.answers import Answer
from pulse.diagnose.context import Diagnosis, RunContext, unknown
from pulse.diagnose.runtimes import runtime_of
from pulse.diagnose.runtimes.model import AskedProcess, NoAnswer, Runtime
from pulse.diagnose.tools import without_instruments
from pulse.diagnose.tree import SampleTree, label
from pulse.diagnose.verdict import Verdict, decide
from pulse.platform import processes
from pulse.platform.evidence import reader
from pulse_io.text import one_line

Members = Callable[[], list[int]]
Subject = tuple[AskedProcess, Runtime]
Question = Callable[[AskedProcess, Answer], Answer]

_SAMPLES = 4
#: Of the time allowed, the part spent sampling. The rest is for the runtimes.
_SAMPLING_SHARE = 0.45
_LONGEST_SAMPLING_S = 0.45
#: Enough for a worker on every processor, under pytest-xdist.
_MOST_INSPECTED = 64
_MOST_ASKED = 6
#: A tool has to be gone by the deadline, or it would be counted among the tree.
_MARGIN_S = 0.03


def diagnose(
    members: Members, context: RunContext, within: float = 0.4, *, ask: bool = False
) -> Diagnosis:
    """Say why these processes are not finishing. Never raises, and returns in about `within`.

    They are read in ways that they cannot notice or, with `ask`, in any that they survive.
    """
    return investigate(members, context, within, ask=ask).diagnosis


def investigate(
    members: Members, context: RunContext, within: float, *, ask: bool = False
) -> Verdict:
    inquiry, deadline = Inquiry(members, context), time.monotonic() + within
    inquiry.read(deadline)
    if ask:
        inquiry.ask(deadline, must_survive=True)
    return inquiry.verdict()


class Inquiry:
    """What is known of a tree so far. Each step adds to it, and is cut off at its deadline."""

    def __init__(self, members: Members, context: RunContext) -> None:
        self.pids, self._context = partial(without_instruments, members), context
        #: Whom to ask, the likeliest first.
        self.subjects: list[Subject] = []
        #: Those of them in the tree. A service that it waits for is never signalled to end.
        self.ours: list[Subject] = []
        #: Of the processes that are too many to ask, only the test is known.
        self._unasked: dict[int, Answer] = {}
        self._unread: set[int] = set()
        self._sampling: BackgroundCall[None] | None = None
        self._verdict: Verdict | None = None
        self._asked: set[int] = set()

    def sample(self, deadline: float) -> None:
        self._sampling = self._sampling or BackgroundCall(lambda: self._sample(deadline))
        self._sampling.value(deadline - time.monotonic())

    def read(self, deadline: float) -> None:
        """Read the tree unnoticed. Called again, it does what the last call had no time for."""
        self.sample(deadline)
        unread = (pair for pair in self.subjects if pair[0].pid in self._unread)
        self._put(((subject, runtime.read) for subject, runtime in unread), deadline)

    def ask(self, deadline: float, *, must_survive: bool = False) -> None:
        """Ask in the ways that a process may notice."""
        started_by = self._context.services_of
        asked = [
            pair
            for pair in self.subjects
            if pair in self.ours or _descends(pair[0].pid, started_by)
        ]
        for subject, _ in asked:
            subject.must_survive = must_survive
            self._asked.add(subject.pid)
        self._put(((subject, runtime.ask) for subject, runtime in asked), deadline)

    def verdict(self) -> Verdict:
        if not self._verdict:
            error = self._sampling and self._sampling.error
            failure = f"failed: {error!r}" if error else "did not finish in time"
            return Verdict(unknown(one_line(f"reading the processes {failure}")), SampleTree(()))
        if not self._verdict.findings:
            return self._verdict
        by_pid = self._unasked | {subject.pid: subject.answer for subject, _ in self.subjects}
        verdict = decide(self._verdict.samples, self._context, answers=by_pid)
        subjects = sorted(self.subjects, key=lambda pair: pair[0].pid != verdict.diagnosis["pid"])
        answers, cwd = [subject.answer for subject, _ in subjects], self._context.cwd
        found = verdict.diagnosis.copy()
        found["places"], found["dump"] = places.places(answers, cwd), None
        found["stack"] = next(
            (places.stack_lines(a, cwd) for a in answers if places.has_calls(a)), []
        )
        found["no_place"] = (missing := self._missing(subjects, found)) and one_line(missing, 300)
        return verdict._replace(diagnosis=found)

    def dump(self) -> str:
        """Everything that the runtimes said. Empty if that is no more than a script's line."""
        said = [(subject, subject.answer) for subject, _ in self.subjects]
        if not any(answer.leftovers or places.has_calls(answer) for _, answer in said):
            return ""
        texts = ((label(subject.process), places.dump(answer)) for subject, answer in said)
        return "\n".join(f"== {who}\n{text.strip()}\n" for who, text in texts if text)

    def _sample(self, deadline: float) -> None:
        began = time.monotonic()
        span = min((deadline - began) * _SAMPLING_SHARE, _LONGEST_SAMPLING_S)
        samples: list[Sample] = []
        for count in range(_SAMPLES):
            time.sleep(max(began + span * count / (_SAMPLES - 1) - time.monotonic(), 0))
            # To look outside the tree is slow, so a first verdict does without.
            at, pids = time.monotonic(), reader.representatives(self.pids())
            seen = reader.sample(pids, thorough=count == 1)
            samples.append(Sample(at, SampleTree(seen)))
            self._verdict = verdict = decide(tuple(samples), self._context)
            if count and time.monotonic() > began + span:
                break
        self._choose(verdict)

    def _choose(self, verdict: Verdict) -> None:
        suspects, known = list(verdict.suspects), []
        for process in [*suspects[:2], *verdict.outsiders, *suspects[2:_MOST_INSPECTED]]:
            subject = AskedProcess(process, verdict.tree, self._context)
            if runtime := runtime_of(subject):
                subject.answer = Answer(process.pid, test=runtime.test(subject))
                known.append((subject, runtime))
        self._unasked = {subject.pid: subject.answer for subject, _ in known[_MOST_ASKED:]}
        # A worker that has a test matters more than the idle ones.
        chosen = known[:_MOST_ASKED] + [p for p in known[_MOST_ASKED:] if p[0].answer.test][:2]
        self._unread = {subject.pid for subject, runtime in chosen if runtime.read}
        self.ours = [pair for pair in chosen if pair[0].process not in verdict.outsiders]
        self.subjects = chosen

    def _put(
        self, questions: Iterable[tuple[AskedProcess, Question | None]], deadline: float
    ) -> None:
        """Put each its question, all at once."""
        calls = []
        for subject, question in questions:
            if question and time.monotonic() > deadline:
                subject.answer = subject.answer._replace(missing="there was no time to ask it")
            elif question:
                subject.deadline = deadline - _MARGIN_S
                calls.append(BackgroundCall(partial(self._answer, subject, question)))
        for call in calls:
            call.value(deadline - time.monotonic())

    def _answer(self, subject: AskedProcess, question: Question) -> None:
        known = subject.answer._replace(missing="")
        subject.answer = known._replace(missing="it did not answer in time")
        try:
            subject.answer = question(subject, known)
        except NoAnswer as error:
            subject.answer = subject.answer._replace(missing=str(error))
        except Exception as error:  # A fault in explaining a run must not become the run's.
            subject.answer = subject.answer._replace(missing=f"asking it failed: {error!r}")
        if subject.time_left:
            self._unread.discard(subject.pid)

    def _missing(self, subjects: list[Subject], found: Diagnosis) -> str | None:
        """Why the likeliest process has no place, or why none has."""
        if self._sampling and not self._sampling.done:
            return "any process: there was no time to ask"
        for subject, runtime in subjects:
            answer = subject.answer
            if places.has_own_line(answer):
                break
            late = "there was no time to read it" if subject.pid in self._unread else ""
            could_ask = runtime.ask and subject.pid not in self._asked
            unasked = "`pulse why --ask` can ask it" if could_ask else ""
            if why := answer.missing or late or unasked:
                return f"{label(subject.process)}: {why}"
            if any(place["pid"] == subject.pid for place in found.get("places", ())):
                break
            if runtime.ask:
                return f"{label(subject.process)}: it was in none of your source files"
        return None


def _descends(pid: int, ancestor: int | None) -> bool:
    while ancestor and pid > 1 and (process := processes.inspect(pid)):
        if (pid := process.parent) == ancestor:
            return True
    return False
