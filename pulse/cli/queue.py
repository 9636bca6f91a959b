"""`pulse queue`."""

import time
from typing import NoReturn

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, argument, flag, option
from pulse.queue import cursors, reading
from pulse.queue.cursors import DEGRADED_AFTER, Follower, QueueNews
from pulse.queue.items import QueueItem, find
from pulse_io.text import one_line

_LONGEST_TEXT = 4000
_POLL_S = 0.5
_NO_ANSWER_IN_TIME = 124
_REF = "An item's reference, from `pulse queue`."


def _text(given: str) -> str:
    if not given.strip():
        raise ValueError("it is empty")
    if len(given) > _LONGEST_TEXT:
        raise ValueError(
            f"it is over {_LONGEST_TEXT:,} characters; give the path of a file instead"
        )
    return given


class QueueAsk(Command):
    """Put a question to a person, and print its reference.

    With --wait it prints the answer instead, and the run counts as paused meanwhile.
    Exit 0: answered; 1: acknowledged with no answer; 124: no answer in time.
    """

    text: str = argument("TEXT", "The question.", parse=_text)
    wait: float | None = option("D", units.duration, "Wait this long for the answer.")

    def execute(self) -> int:
        from pulse.queue import questions

        workspace, run = questions.asker()
        item = questions.ask(workspace, run, self.text, waiting=self.wait is not None)
        if self.wait is None:
            output.report(self.json, item.to_json(), [item.ref])
            return 0
        patience = units.show_duration(self.wait)
        output.say(f"waiting up to {patience} for an answer to {item.ref}", f"next: {item.next}")
        item = questions.await_answer(workspace, run, item, self.wait)
        output.report(self.json, item.to_json(), [item.closing])
        if item.is_open:
            later = f"next: pulse queue show {item.ref}"
            output.say(f"no answer in {patience}; {item.ref} stays in the queue", later)
            return _NO_ANSWER_IN_TIME
        if item.state != "answered":
            output.say(f"{item.ref} was {item.state}, with no answer")
        return int(item.state != "answered")


class QueueAnswer(Command):
    """Settle an item with an answer, which a job that waits for it receives."""

    ref: str = argument("REF", _REF)
    text: str = argument("TEXT", "The answer.", parse=_text)

    def execute(self) -> int:
        return _settle(self.ref, self.text, as_json=self.json)


class QueueAck(Command):
    """Settle an item without an answer. The same trouble is not queued again."""

    ref: str = argument("REF", _REF)

    def execute(self) -> int:
        return _settle(self.ref, None, as_json=self.json)


class QueueShow(Command):
    """Print all of one item, with its answer if it has one."""

    ref: str = argument("REF", _REF)

    def execute(self) -> int:
        item = find(reading.look(Workspace.find()).items, self.ref)
        whole = [] if one_line(item.summary) == item.summary else item.summary.split("\n")
        answer = item.closing.split("\n") if one_line(item.closing) != item.closing else []
        headline, last = _lines(item, None, time.time())
        details = [f"  {line}" for line in (*whole, *item.details)]
        lines = [headline, *details, last, *(f"    {line}" for line in answer)]
        output.report(
            self.json, item.to_json(), output.for_reader(lines, "more lines, with --json")
        )
        return 0


class QueueCommand(Command):
    """List what waits on a person, oldest first.

    That is unanswered alerts, proposals, escalations, third strikes and questions. An item
    leaves when it is answered or acknowledged, or when there is evidence that it is over.
    """

    subcommands = {"ask": QueueAsk, "answer": QueueAnswer, "ack": QueueAck, "show": QueueShow}

    follow: bool = flag("Stay, and print what is new, changed or resolved.", short="-f")
    after: str | None = option("CURSOR", str, "Only what has happened since an earlier read.")

    def execute(self) -> int:
        if self.follow:
            self._follow(Follower(Workspace.find(), self.after))
        view = reading.look_and_record(Workspace.find())
        self._print(QueueNews(cursors.report(view, self.after), view.problems))
        output.say_each(view.problems)
        return 0

    def _follow(self, follower: Follower) -> NoReturn:
        degraded = False
        while True:
            if news := follower.read():
                if news.degraded and not degraded:
                    failed = f"degraded: {DEGRADED_AFTER} reads in a row have failed"
                    output.say(f"{failed}, so this may be out of date", *news.problems[:5])
                elif degraded and not news.degraded:
                    output.say("no longer degraded: the queue can be read again")
                degraded = news.degraded
                self._print(news)
            time.sleep(_POLL_S)

    def _print(self, news: QueueNews) -> None:
        report, now = news.report, time.time()
        if report.lost:
            output.say(f"lost its place: {report.lost}; this is the whole queue")
        value = {
            "items": [item.to_json() | {"change": change} for item, change in report.entries],
            "cursor": report.cursor or None,
            "whole": report.whole,
            "lost_place": bool(report.lost),
            "degraded": news.degraded,
            "problems": news.problems,
        }
        entries = () if self.json else report.entries
        lines = ["\n".join(_lines(item, change, now)) for item, change in entries]
        lines = lines if self.follow else output.for_reader(lines, "more items, with --json")
        if not lines and report.whole:
            lines = [
                "nothing that can be read is waiting" if news.problems else "nothing is waiting"
            ]
        elif not (lines or self.follow):
            lines = ["nothing new"]
        if report.cursor and (report.entries or report.whole or not self.follow):
            lines.append(f"cursor: {report.cursor}")
        output.report(self.json, value, lines)


def _settle(ref: str, answer: str | None, *, as_json: bool) -> int:
    from pulse.queue import questions

    item = questions.settle(Workspace.find(), ref, answer)
    output.report(as_json, item.to_json(), [f"{ref} is {item.state}: {one_line(item.summary)}"])
    return 0


def _lines(item: QueueItem, change: str | None, now: float) -> list[str]:
    age = units.show_duration(round(max(now - item.opened, 0)))
    who = f"{item.who}: " if item.who else ""
    headline = f"{item.ref}  {item.kind}, {item.state}, {age} old  {who}{one_line(item.summary)}"
    if item.is_open:
        last = f"next: {one_line(item.next, 1000)}"
    else:
        last = f"{item.state}: {one_line(item.closing) or 'with no answer'}"
    return [f"{change}: {headline}" if change else headline, f"  {last}"]
