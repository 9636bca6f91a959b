"""Faults that lie in how commands are put together: loops, background jobs, sleeps and quotes."""

import re
from collections.abc import Container, Iterator
from itertools import zip_longest

from guard.hits import Edit, Hit
from guard.patterns import CONDITIONS
from guard.rules import PERPETUAL, RULES
from guard.syntax.script import Call, Context, Job, Loop, Script, Word
from pulse_io.quoting import Shell

BLOCKING = frozenset(rule.id for rule in RULES.values() if rule.verdict == "BLOCK")

#: Examples for the rules that no table names: what each flags, and near misses that it allows.
EXAMPLES = {
    "endless-loop": (
        ("while true; do date; sleep 1; done", "for ((;;)); do :; done"),
        ("while true; do make && break; done", "while :; do echo y; done | head -3"),
    ),
    "self-matching-pgrep": (
        ("while pgrep -f train.py; do sleep 5; done",),
        ("while pgrep -f '[t]rain.py'; do sleep 5; done", "pgrep -f train.py"),
    ),
    "background-holds-pipes": (
        ("npm run dev &", "python -m http.server 2>&1 | tee log &"),
        ("npm run dev >dev.log 2>&1 &", "npm run dev & curl localhost:3000; kill $!"),
    ),
    "unchecked-background": (("./import.sh &",), ("./import.sh & wait",)),
    "blind-sleep": (("sleep 10 && curl localhost:3000",), ("sleep 0.5",)),
    "unclosed-quote": (("echo 'it is", 'git commit -m "fix'), ('echo "it\'s"', "ls # it's")),
    "unclosed-heredoc": (("cat <<EOF\ntext\n  EOF",), ("cat <<EOF\ntext\nEOF",)),
    "unfinished-command": (("ls |", "if true; then ls"), ("ls | wc",)),
}

_SLEEPS = ("sleep", "start-sleep")
_ENDERS = ("kill", "pkill", "killall", "trap", "fuser")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_BLIND_SECONDS = 5
_COUNTS = r"(?i)-(lt|le|gt|ge)\b|\(\(|SECONDS|deadline|elapsed"


def review(
    script: Script,
    shell: Shell,
    judged: list[tuple[Call, list[Hit]]],
    silence: Container[str],
    *,
    nested: bool,
) -> list[Hit]:
    """The hits of each call, weighed by what surrounds it, and those of the script as a whole."""
    # A shell that was handed its text, as by `sh -c`, has nobody to wait for, and fails at once.
    if not nested and script.unclosed and script.unclosed[0] not in silence:
        rule, start = script.unclosed
        line = script.text[start : start + 200].partition("\n")[0]
        return [Hit(rule, start, start + len(line))]  # What follows it was misread.
    found = [(call.context, hit) for call, hits in judged for hit in hits]
    found += ((loop.context, hit) for loop in script.loops for hit in _loop(loop, script, shell))
    found += _sleeps(script)
    jobs: dict[Job, list[tuple[Context, Hit]]] = {
        call.context.job: [] for call in script.calls if call.context.job
    }
    hits = []
    for context, hit in found:
        if context.job is None:
            hits.append(hit)
        elif hit.rule not in silence:
            jobs.setdefault(context.job, []).append((context, hit))
    if jobs and shell == "bash":
        hits += _BackgroundJob(script, nested=nested).review(jobs)
    return hits


def _loop(loop: Loop, script: Script, shell: Shell) -> Iterator[Hit]:
    if loop.constant and not loop.leaves:
        if CONDITIONS["drained"](loop.context):
            yield Hit("endless-loop", loop.start, loop.end, handover="start", name="loop")
    elif not loop.leaves and not loop.negated and (word := _own_name(loop, shell)):
        yield Hit("self-matching-pgrep", word[0].start, word[1].end, _bracket(word[1], script.text))
    elif _polls(loop) and not re.search(_COUNTS, script.text[loop.start : loop.end]):
        yield Hit("unbounded-wait", loop.start, loop.end, handover="run")


def _polls(loop: Loop) -> bool:
    if any(call.words[0].text in ("read", "getopts") for call in loop.condition):
        return False
    return any(call.words[0].text.lower() in _SLEEPS for call in loop.body)


def _own_name(loop: Loop, shell: Shell) -> tuple[Word, Word] | None:
    """A search of all command lines for plain text, which the searcher's own line contains."""
    lines = [[word.text for word in call.words] for call in loop.condition]
    if shell != "bash" or any("-v" in line or "-A" in line for line in lines):
        return None
    after_ps = any(line[0] == "ps" and "-p" not in line for line in lines)
    for call, (name, *rest) in zip(loop.condition, lines, strict=True):
        flags = "".join(word[1:] for word in rest if re.fullmatch(r"-\w+", word))
        whole_line = name == "pgrep" and ("f" in flags or "--full" in rest) and "x" not in flags
        if rest and (whole_line or (name == "grep" and after_ps)):
            pattern = next((w for w in call.words[:0:-1] if not w.text.startswith("-")), None)
            if pattern and not re.search(r"[\[\\^$`]", pattern.text):
                return call.words[0], pattern
    return None


def _bracket(pattern: Word, text: str) -> tuple[Edit, ...]:
    # Brackets are no cure if the name also stands elsewhere on the shell's command line.
    if not re.fullmatch(r"\w[\w ./:=-]*", pattern.text):
        return ()
    if text.find(pattern.text) < pattern.start or text.rfind(pattern.text) > pattern.end:
        return ()
    return ((pattern.start, pattern.end, f"'[{pattern.text[0]}]{pattern.text[1:]}'"),)


def _sleeps(script: Script) -> Iterator[tuple[Context, Hit]]:
    after_job = just_started = False
    for call, following in zip_longest(script.calls, script.calls[1:]):
        if call.words[0].text.lower() in _SLEEPS and not call.context.looping:
            seconds = _seconds([word.text.lower() for word in call.words[1:]])
            # Even a short sleep is a guess when it follows the start of something.
            if (1 if after_job else _BLIND_SECONDS) <= seconds:
                rule = "blind-sleep" if seconds < _UNITS["d"] else "endless-wait"
                edits = _probe(call, following, seconds) if just_started and following else ()
                yield call.context, Hit(rule, call.words[0].start, call.words[-1].end, edits)
        just_started = call.context.job is not None
        after_job = after_job or just_started


def _probe(sleep: Call, following: Call, seconds: float) -> tuple[Edit, ...]:
    """Between a start and a request to a local port, a sleep can only be waiting for that port."""
    line = " ".join(word.text for word in following.words)
    port = re.search(r"\b(?:localhost|127\.0\.0\.1):([1-9][0-9]{1,4})\b", line)
    if not port or sleep.context.depth:
        return ()
    probe = f"pulse wait-port {port[1]} --timeout {max(30, seconds):g}"
    return ((sleep.words[0].start, sleep.words[-1].end, probe),)


def _seconds(words: list[str]) -> float:
    matches = (re.fullmatch(r"([0-9]*\.?[0-9]++)([smhd]?)", word[:30]) for word in words)
    total = sum(float(match[1]) * _UNITS[match[2] or "s"] for match in matches if match)
    return total / 1000 if any(word.startswith("-m") for word in words) else total


class _BackgroundJob:
    """Whether a job matters depends on what the rest of the script does about it."""

    def __init__(self, script: Script, *, nested: bool) -> None:
        self.text = script.text
        self.nested = nested
        self.last = {call.words[0].text: call for call in script.calls if not call.context.job}
        self.holding = {
            call.context.job
            for call in script.calls
            if call.context.holds_stdout and call.words[0].text not in ("cd", "source", ".")
        }
        self.last_mention = max(self.text.rfind("$!"), self.text.rfind("%1"))

    def review(self, jobs: dict[Job, list[tuple[Context, Hit]]]) -> Iterator[Hit]:
        for job, found in jobs.items():
            ended = any(self._follows(name, job) for name in _ENDERS) or "trap" in self.last
            waited = self._follows("wait", job)
            endless = [(context, hit) for context, hit in found if hit.rule in PERPETUAL]
            if ended:
                continue
            if endless:
                yield from self._endless(job, *endless[0], waited=waited)
            elif waited:
                yield from (hit for _, hit in found if hit.rule not in BLOCKING)
            elif job in self.holding and self.last_mention < job.end:
                yield Hit("unchecked-background", job.start, job.end)

    def _endless(self, job: Job, context: Context, hit: Hit, *, waited: bool) -> Iterator[Hit]:
        if waited and not self.last["wait"].words[1:]:
            word = self.last["wait"].words[0]
            yield Hit("endless-wait", word.start, word.end)
        elif context.holds_stdout or context.holds_stderr:
            rule = "background-holds-pipes" if context.holds_stdout else "unchecked-background"
            if self.nested or self.last_mention > job.end or hit.call is None:
                yield Hit(rule, job.start, job.end, self._released(job, context, hit.name))
            else:
                yield hit._replace(rule=rule, edits=(), handover="start")

    def _released(self, job: Job, context: Context, name: str) -> tuple[Edit, ...]:
        """Keep the job, since the script relies on it, and send its output to a log."""
        if not context.holds_stdout:
            return ((job.end, job.end, " 2>&1"),)
        redirect = f" >>{name if name.isalnum() else 'job'}.log 2>&1"
        if re.search(r"[|;]|&&", self.text[job.start : job.end]):
            return (job.start, job.start, "{ "), (job.end, job.end, "; }" + redirect)
        return ((job.end, job.end, redirect),)

    def _follows(self, name: str, job: Job) -> bool:
        return name in self.last and self.last[name].words[0].start > job.end
