"""A result in words: a few lines that give the fact, the evidence and the next step."""

from itertools import takewhile

from pulse.base import units
from pulse.base.workspace import shown
from pulse.runs import excerpt
from pulse.runs.result import Result, TimeoutSource, place_of, title_of
from pulse_io import quoting
from pulse_io.hints import TYPE_CHECKING, Any, NamedTuple
from pulse_io.text import one_line, plain

if TYPE_CHECKING:
    from pulse.diagnose import Diagnosis

#: Off a terminal a summary may fill 8 KB, with the tail. A little is left for the headline.
_BUDGET = 7400
_FINDINGS_BUDGET = 2500
_DIGEST_BUDGET = 3200
_LONGEST_NEXT = 600
_MANY = 19  # The list of failures is bounded, so from here on its length is not their number.
_PLACES = 4


class Summary(NamedTuple):
    headline: str
    details: list[str]
    #: The last lines of output, where they are shown, cut down to what the budget leaves.
    tail: list[str]
    #: Whether there was more output than that tail.
    left_out: bool = False


def summarize(result: Result, *, with_tail: bool = False) -> Summary:
    before, after = excerpt.fit_first(_findings(result), _FINDINGS_BUDGET), _closing(result)
    room = _BUDGET - _size(before + after)
    tail = result.tail if with_tail else []
    # The digest is worth more than the tail, so it takes its room first. A line in both is
    # shown in the tail, but only if the tail keeps it.
    all_digest = _digest(result, set(), room)
    tail = excerpt.fit(tail, max(room - _size(all_digest) - 120, 0))
    digest = _digest(result, {" ".join(line.split()) for line in tail}, room)
    if left_out := with_tail and not _is_whole(tail, result):
        rest = f"; all of it: pulse logs {result.run}" if result.log else ""
        whole = f"{result.output_bytes:,} bytes{rest}"
        part = f"the last {units.show_count(len(tail), 'line')}" if tail else "none"
        digest.insert(0, f"shown: {part} of {whole}")
    if not (details := before + digest) and len(after) == 1 and result.log and not result.failed:
        return Summary(f"{headline(result)}; {after[0]}", [], tail)
    return Summary(headline(result), details + after, tail, left_out)


def _is_whole(tail: list[str], result: Result) -> bool:
    """Sizes cannot tell a few short lines that are missing from colours that were removed."""
    short = _size(tail, indent=0) < result.output_bytes
    if short and not any(excerpt.CUT in line for line in tail) and result.log:
        return len(excerpt.last_lines_of(result.log, len(tail) + 1)) == len(tail)
    return not short


def headline(result: Result) -> str:
    words = one_line(result.reason, 160) or "running"
    if result.ending == "exited":
        words += f" {'in' if result.ok else 'after'} {units.show_duration(result.duration_s)}"
    elif result.reaped_count:
        words += f"; ended {units.show_count(result.reaped_count, 'process')}"
    return words if result.ending is None else f"{words} (exit {result.exit_code})"


def timeout_notice(seconds: float, source: TimeoutSource | None) -> str | None:
    """Which limit applies, where the user did not state it."""
    limit = units.show_duration(seconds)
    return {
        "default": f"no limit was given, so the default --timeout {limit} applies (0 for none)",
        "history": f"--timeout auto is {limit}, from this command's recent successful runs",
        "no-history": f"--timeout auto is the default {limit}: no successful run to go by yet",
    }.get(source or "")


def subject(result: Result) -> str:
    """What to call a run in a report."""
    return one_line(result.name or result.step or quoting.join(result.command), 80)


def flakiness(result: Result) -> str:
    """What a pass after retries has to own up to."""
    failures = (each for tried in result.earlier_attempts for each in tried.get("failures", []))
    tests = list(dict.fromkeys(filter(None, map(title_of, failures))))
    before = f", after {one_line(', '.join(tests), 300)} failed" if tests else ""
    return f"it passed on try {len(result.earlier_attempts) + 1}{before}"


def repeats(failure: dict[str, Any]) -> str:
    return f" ({failure['count']:,} times)" if failure["count"] > 1 else ""


def _first_failure(failures: list[dict[str, Any]]) -> list[str]:
    first, *others = failures
    test, place = title_of(first), place_of(first)
    if not (test or place):
        return []  # It is only the digest's best line, which is about to be shown.
    many = "many more" if len(others) >= _MANY else units.show_count(len(others), "other failure")
    more = f" (and {many})" if others else ""
    return [
        f"why: {one_line(first['message'])}{repeats(first)}",
        *([f"test: {one_line(test)}{more}"] if test else []),
        *([f"at: {one_line(place)}{'' if test else more}"] if place else []),
    ]


def where(found: "Diagnosis", most: int = _PLACES) -> list[str]:
    """The lines of the user's code at which it hangs or, failing those, of anyone's."""
    lines = []
    for place in found.get("places", [])[:most]:
        within = "" if place["function"] in ("", "<module>") else f"  (in {place['function']})"
        at = f"{one_line(place['file'], 160)}:{place['line']}  {one_line(place['source'], 100)}"
        lines.append(f"{'maybe' if place.get('guessed') else 'at'}: {at}{within}")
    first_thread = takewhile(lambda frame: not frame.startswith("thread "), found["stack"][:3])
    lines = lines or [f"at: {one_line(frame, 160)}" for frame in first_thread]
    missing = found.get("no_place")
    return [*lines, f"note: no line of code for {one_line(missing, 300)}"] if missing else lines


def _findings(result: Result) -> list[str]:
    lines = []
    if found := result.diagnosis:
        lines.append(f"why: {one_line(found['summary'], 400)}")
        if found["test"] and found["test"] not in found["summary"]:
            lines.append(f"test: {one_line(found['test'])}")
        if others := found.get("other_tests"):
            lines.append(f"also running: {one_line(', '.join(others))}")
        lines += where(found)
    elif result.digest and result.failures:
        lines += _first_failure(result.failures)
    if result.last_line:
        lines.append(f"last line: {one_line(result.last_line)}")
    if result.ending == "exited" and result.reaped:
        lines.append(f"ended what it left running: {_listed(result.reaped, result.reaped_count)}")
    if result.survivors:
        lines.append(f"still running: {_listed(result.survivors, len(result.survivors))}")
    if result.earlier_attempts:
        tries = len(result.earlier_attempts) + 1
        lines.append(f"flaky: {flakiness(result)}" if result.flaky else f"tried {tries} times")
    notice = timeout_notice(result.timeout_s or 0, result.timeout_source)
    if notice and (result.ending == "timeout" or result.timeout_source != "default"):
        lines.append(f"note: {notice}")
    return lines + [f"note: {one_line(note, 300)}" for note in result.notes[:8]]


def _closing(result: Result) -> list[str]:
    lines = _ways_on(result) if result.strikes else []
    if result.log and result.ending != "not-started":
        lines.append(f"log: {one_line(shown(result.log), 300)}")
    if result.diagnosis and (dump := result.diagnosis.get("dump")):
        lines.append(f"all stacks: {one_line(shown(dump), 300)}")
    if result.next:
        # Half a command is worse than none.
        fits = len(result.next.encode()) <= _LONGEST_NEXT
        elsewhere = f"a long command, in `pulse show {result.run} --json`"
        lines.append(f"next: {plain(result.next) if fits else elsewhere}")
    return lines


def _ways_on(result: Result) -> list[str]:
    from pulse.runs import strikes

    if result.strikes < strikes.OUT:
        return []
    how = [] if result.next == strikes.HOW_TO_CHOOSE else [f"  say which: {strikes.HOW_TO_CHOOSE}"]
    return strikes.advice(result.strikes) + how


def _digest(result: Result, already_shown: set[str], room: int) -> list[str]:
    rest = [line for line in result.digest if " ".join(line["text"].split()) not in already_shown]
    width = len(str(rest[-1]["number"])) if rest else 0
    lines = [f"  {line['number']:>{width}}| {plain(line['text'])}" for line in rest]
    kept = excerpt.fit_first(lines, min(_DIGEST_BUDGET, room - 200))
    return ["from the log:", *kept] if kept else []


def _listed(processes: list[dict[str, Any]], count: int) -> str:
    named = [f"{one_line(each['command'], 60)} (pid {each['pid']})" for each in processes[:3]]
    return ", ".join(named) + (f" and {count - len(named)} more" if count > len(named) else "")


def _size(lines: list[str], indent: int = 2) -> int:
    return sum(len(line.encode(errors="replace")) + indent + 1 for line in lines)
