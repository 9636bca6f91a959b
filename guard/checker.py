"""From text to a report: judge it, mend it, and make sure that the mended text returns."""

import os
from collections.abc import Collection, Iterator, Sequence

from guard.handover import Handover
from guard.hits import Edit, Hit, splice
from guard.judge import Judge
from guard.report import Finding, Report
from guard.rules import RULES
from guard.syntax.script import Context
from pulse_io.quoting import Shell
from pulse_io.text import one_line

MAX_BYTES = 1 << 20

_ROUTINE = ("unbounded-build", "unbounded-test")
#: Curing these leaves something out, so it is not slipped into the cure for something else.
_MATTERS_OF_TASTE = ("huge-output", "unbounded-wait")


class TooLarge(ValueError):
    """The text is over `MAX_BYTES`."""


def check(
    text: str,
    *,
    shell: Shell = "bash",
    tty: bool = True,
    cwd: str | os.PathLike[str] | None = None,
    silence: Collection[str] = (),
    long_running: Sequence[str] = (),
    run_flags: Sequence[str] = (),
    max_timeout: float | None = None,
) -> Report:
    """Say whether `text` would return. Nothing in it is executed.

    `tty` is whether the caller may have a terminal. `cwd` is where the text would run: given
    that, package.json is read; without it, no file is. `silence` holds rule ids to leave out, and
    `long_running` a project's own commands that never end, such as `make up`. Each `pulse run`
    in the rewrite gets `run_flags`, and a `--yield` or `--timeout` of at most `max_timeout` s.
    """
    context = _context(text, tty, cwd)

    def judge(text: str) -> list[Hit]:
        hits = Judge(len(text), silence, long_running).text(text, shell, context)
        return sorted({hit[:3]: hit for hit in hits}.values(), key=lambda hit: hit.start)

    def mend(text: str, hits: list[Hit]) -> str:
        handover = Handover(text, shell, run_flags, max_timeout)
        return splice(text, _edits(hits, handover))

    if not (hits := judge(text)):
        return Report("OK")
    findings, rewrite = tuple(_findings(text, hits)), mend(text, hits)
    if not _blocks(hits):
        return Report("WARN", findings, rewrite if rewrite != text else None)
    # One cure can uncover the next fault: a test run that no longer watches still has no limit.
    for _ in range(3):
        if rewrite == text:
            break
        text, hits = rewrite, judge(rewrite)
        rewrite = mend(text, [hit for hit in hits if hit.rule not in _MATTERS_OF_TASTE])
        if not _blocks(hits):
            return Report("BLOCK", findings, rewrite)
    return Report("BLOCK", findings)


def wrap(
    text: str,
    *,
    shell: Shell = "bash",
    tty: bool = True,
    cwd: str | os.PathLike[str] | None = None,
    silence: Collection[str] = (),
    long_running: Sequence[str] = (),
    run_flags: Sequence[str] = (),
    max_timeout: float | None = None,
) -> str | None:
    """`text` with its known builds and tests under `pulse run`, or None if there is none to wrap.

    This is for use with nobody looking, so it leaves alone whatever is in a pipe, a redirect, a
    substitution or the background, and any text that `check` would block. Options are `check`'s.
    """
    hits = Judge(len(text), silence, long_running).text(text, shell, _context(text, tty, cwd))
    if _blocks(hits):
        return None
    known = (hit for hit in hits if hit.rule in _ROUTINE and not hit.guessed)
    routine = [hit._replace(edits=()) for hit in known if _bare(hit, text)]
    wrapped = splice(text, _edits(routine, Handover(text, shell, run_flags, max_timeout)))
    return wrapped if wrapped != text else None


def _bare(hit: Hit, text: str) -> bool:
    if hit.call is None or hit.call.pipeline[1] != hit.call.words[-1].end:
        return False
    context, source = hit.call.context, text[slice(*hit.call.pipeline)]
    plain = (context.stdin, context.stdout, context.job) == (None, "caller", None)
    return plain and context.holds_stderr and not any(sign in source for sign in "<>`(")


def _context(text: str, tty: bool, cwd: str | os.PathLike[str] | None) -> Context:
    if len(text) > MAX_BYTES or len(text.encode("utf-8", "replace")) > MAX_BYTES:
        raise TooLarge(f"the text is over the limit of {MAX_BYTES:,} bytes")
    return Context(tty=tty, folder=None if cwd is None else os.fspath(cwd))


def _blocks(hits: list[Hit]) -> bool:
    return any(RULES[hit.rule].verdict == "BLOCK" for hit in hits)


def _edits(hits: list[Hit], handover: Handover) -> Iterator[Edit]:
    handed = set()  # `sh -c 'make && make test'` has two faults, and goes to pulse once.
    for hit in sorted(hits, key=lambda hit: RULES[hit.rule].verdict != "BLOCK"):
        place = hit.call.words[0].start if hit.call else hit.start
        if hit.edits:
            yield from hit.edits
        elif place not in handed:
            handed.add(place)
            yield from handover.edits(hit)


def _findings(text: str, hits: list[Hit]) -> Iterator[Finding]:
    line, line_start, at = 1, 0, 0
    for hit in hits:
        if breaks := text.count("\n", at, hit.start):
            line, line_start = line + breaks, text.rindex("\n", at, hit.start) + 1
        at, rule = hit.start, RULES[hit.rule]
        reason = f"{one_line(text[at : min(hit.end, at + 400)], 80)} {rule.why}"
        column = at - line_start + 1
        yield Finding(rule.id, rule.verdict, at, hit.end, line, column, reason, rule.remedy)
