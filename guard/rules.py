"""The ways in which a command fails to return. `tables/` says which programs have which."""

from pulse_io.hints import Literal, NamedTuple

Verdict = Literal["OK", "WARN", "BLOCK"]


class Rule(NamedTuple):
    id: str
    verdict: Verdict
    #: Finishes a sentence that begins with the command.
    why: str
    remedy: str
    #: The condition (see `patterns.CONDITIONS`) without which there is nothing to fear.
    needs: str = ""
    #: How to mend it (see `mend`), unless the program's own row knows better.
    fix: str = ""


def _unbounded(kind: str, what: str) -> Rule:
    remedy = "run it with `pulse run --yield`, which hands it back if it is slow"
    why = f"is {what} with no time limit"
    return Rule(f"unbounded-{kind}", "WARN", why, remedy, fix="run")


_START = "run it in the background with `pulse start`, and end it with `pulse stop`"

_ALL = (
    Rule(
        "pager",
        "BLOCK",
        "opens a pager, which waits for a key",
        "turn the pager off, or pipe the output",
        needs="screen",
        fix="pipe",
    ),
    Rule(
        "editor",
        "BLOCK",
        "opens an editor and waits for it to close",
        "give the text in an option or a file, or edit with a command that needs no screen",
    ),
    Rule(
        "repl",
        "BLOCK",
        "starts an interactive session and waits for input",
        "give it the commands to run, as an argument or on its input",
        needs="unfed",
    ),
    Rule(
        "prompt",
        "BLOCK",
        "asks a question and waits for the answer",
        "give the answers as options, or have a person run it",
        needs="keyboard",
    ),
    Rule(
        "confirmation",
        "BLOCK",
        "waits for someone to confirm a change that may not be undone",
        "have a person review the change and confirm it; guard never answers for them",
        needs="keyboard",
    ),
    Rule(
        "login",
        "BLOCK",
        "waits for a person to sign in",
        "pass a token through the environment or a file, or have a person sign in first",
    ),
    Rule(
        "full-screen",
        "BLOCK",
        "takes over the screen until someone quits it",
        "use its batch mode, or a command that prints once",
    ),
    Rule(
        "gui",
        "BLOCK",
        "opens a window and waits for it to close",
        "use its headless mode, or launch it with `pulse start`",
        fix="start",
    ),
    Rule("foreground-server", "BLOCK", "keeps running until it is stopped", _START, fix="start"),
    Rule("long-running", "BLOCK", "is declared long-running by this project", _START, fix="start"),
    Rule(
        "report-server",
        "BLOCK",
        "serves its report until it is stopped",
        "write the report to a file without opening it, or serve it with `pulse start`",
        fix="start",
    ),
    Rule(
        "watch-mode",
        "BLOCK",
        "waits for changes and never finishes",
        "run it once, or keep it in the background with `pulse start`",
        fix="start",
    ),
    Rule(
        "follow-mode",
        "BLOCK",
        "waits for more output and never finishes",
        "print what is there now, or wait for one line with `pulse probe --log`",
        fix="run 30",
    ),
    Rule(
        "endless-output",
        "BLOCK",
        "produces output without end",
        "give it a count, or pipe it to `head`",
        needs="drained",
    ),
    Rule(
        "endless-loop",
        "BLOCK",
        "loops with no way out",
        "give the loop a count or a `break`, or run it with `pulse start`",
    ),
    Rule(
        "endless-wait",
        "BLOCK",
        "waits for something that will not come",
        "wait for evidence with a deadline: `pulse wait`, `pulse wait-port` or `pulse probe`",
    ),
    Rule(
        "terminal-read",
        "BLOCK",
        "has no input, so it reads the terminal",
        "name a file, or pipe the input in",
        needs="unfed",
    ),
    Rule(
        "unclosed-quote",
        "BLOCK",
        "opens a quote that is never closed, so the shell waits for more",
        "close the quote, or escape it",
    ),
    Rule(
        "unclosed-heredoc",
        "BLOCK",
        "opens a heredoc that is never closed, so the shell waits for more",
        "end it with its delimiter, alone on a line and not indented",
    ),
    Rule(
        "unfinished-command",
        "BLOCK",
        "is left unfinished, so the shell waits for more",
        "complete the command",
    ),
    Rule(
        "background-holds-pipes",
        "BLOCK",
        "keeps the caller's output open from the background, so the caller waits for it",
        "use `pulse start`, or redirect both stdout and stderr",
    ),
    Rule(
        "self-matching-pgrep",
        "BLOCK",
        "finds the loop's own command line, so the loop never ends",
        "wait for a pid or with `pulse wait`, or bracket a letter of the pattern: '[s]erver'",
    ),
    _unbounded("build", "a build"),
    _unbounded("install", "an install"),
    _unbounded("test", "a test run"),
    _unbounded("job", "a render or other long job"),
    _unbounded("network", "a network call"),
    Rule(
        "unbounded-wait",
        "WARN",
        "waits with no deadline",
        "give it one, or use `pulse wait-port`, `pulse probe` or `pulse wait`",
        fix="run",
    ),
    Rule(
        "huge-output",
        "WARN",
        "is likely to print a great deal",
        "narrow it, or keep the whole in a log with `pulse run --tail`",
        needs="shown",
        fix="tail",
    ),
    Rule(
        "blind-sleep",
        "WARN",
        "waits a fixed time instead of waiting for evidence",
        "use `pulse wait-port`, `pulse probe` or `pulse wait`",
    ),
    Rule(
        "unchecked-background",
        "WARN",
        "is sent to the background, and nothing checks on it",
        "use `pulse start`, which waits until it is ready and keeps its log",
    ),
)

RULES = {rule.id: rule for rule in _ALL}

#: What goes on for ever by itself, and so outlasts being sent to the background.
PERPETUAL = frozenset(
    {"foreground-server", "long-running", "report-server", "watch-mode", "follow-mode", "gui"}
    | {"endless-output", "endless-loop", "endless-wait", "self-matching-pgrep"}
)
