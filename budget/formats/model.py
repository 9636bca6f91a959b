"""What a row of the table of formats says."""

from enum import Enum
from typing import NamedTuple


class Role(Enum):
    TEST = "a runner's verdict on one test; any other error inside it is part of it"
    LISTING = "names a test in a summary, which may have had a report of its own"
    WRAPPER = "a target or program that failed; what it holds speaks for it, if anything does"
    ERROR = "a compiler's or a checker's error"
    SUSPECT = "a crash or a finding, which may have been survived"


class Extent(Enum):
    BELOW = "down to the next report, pass or total"
    SHARED = "the same, but several headings in a row have one report"
    INDENTED = "what is indented under it, or is a `#` comment"
    BRIEF = "its excerpt of the source, and its notes"
    TRACE = "a stack trace with its causes"
    NONE = "nothing below it"


class Format(NamedTuple):
    tools: str
    example: str
    #: Matches from the start of a line, past any indentation and prefix. Blank lines and rules
    #: are gone. It may have the groups `name`, `message`, `file` and `line`.
    heading: str
    role: Role = Role.TEST
    extent: Extent = Extent.BELOW
    #: The heading counts only once a line has begun like this.
    after: str = ""
    #: From a line that begins like this it counts no more, until `after` comes again.
    before: str = ""
    #: The lines just above the heading that match this, prefix and all, belong to the report.
    above: str = ""
    #: Nothing but a line that begins like this ends the report.
    until: str = ""
    #: How a line of the report begins that has the message.
    says: str = ""


_PATH = r"[^\s:()\[\]]"
FILE = rf"(?P<file>(?:[A-Za-z]:)?(?={_PATH}*?(?:\w\.[A-Za-z]|(?:[Mm]ake|Docker)file)){_PATH}++)"
LINE = r"(?P<line>\d{1,9})"
PLACE = rf"{FILE}(?::\[?| ?\(){LINE}(?:[:,.-]\d+)*[\])]?"
TOOK = r"(?: [\[(][\d.,< ]+ ?m?s[\])])"
