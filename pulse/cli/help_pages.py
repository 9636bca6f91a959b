"""The pages of `--help`, laid out by rich from the declarations."""

import inspect
import re
from collections.abc import Iterable, Mapping

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

import pulse
from pulse.cli import catalog, examples
from pulse.cli.options import Command, Param
from pulse.runs.options import GROUPS

_WIDEST = 100
_EVERYDAY = ("--timeout", "--idle", "--stuck", "--yield", "--tail", "--quiet", "--attempts")
_WAYS_IN = (
    ("pulse run -- make test", "Run one command under pulse."),
    ("make SHELL=pulse-shell", "Put every command of a build under it."),
    ("pulse agents install claude --shell", "The same for a coding agent."),
)
_OWN_OPTIONS = (
    ("--version", "Print the version."),
    ("--install-completion", "Have your shell complete commands, flags and runs."),
    ("--show-completion", "Print that completion script."),
    ("-h, --help", "Print this page. After a command, print its options and examples."),
)
#: By the word that stands for a value, how to write one.
_VALUES = {
    "D": "D is a time, such as 90, 30s, 5m or 1h30m.",
    "SIZE": "SIZE is such as 500M or 2GiB.",
}


def overview() -> None:
    page = _Page("pulse COMMAND [OPTIONS]", pulse.__doc__ or "")
    page.table("Get started", _WAYS_IN)
    for group, names in catalog.GROUPS.items():
        page.table(group, _summaries({name: catalog.load(name) for name in names}))
    page.table("Options", _OWN_OPTIONS)


def page_of(name: str, command: type[Command]) -> None:
    params = list(command.params().values())
    operands = [param for param in params if param.kind in ("argument", "rest")]
    usage = [_in_usage(param) for param in operands] or ["[COMMAND]"] * bool(command.subcommands)
    page = _Page(" ".join(["pulse", name, "[OPTIONS]", *usage]), inspect.getdoc(command) or "")
    page.table("Examples", [(line,) for line in examples.lines(name)])
    page.table("Commands", _summaries(command.subcommands))
    page.table("Arguments", [(param.metavar, param.help) for param in operands])
    params.sort(key=lambda param: param.name not in _EVERYDAY)
    for group in GROUPS:
        options = (each for each in params if each.group == group and each not in operands)
        page.table(group or "Options", [(_spelled(param), param.help) for param in options])
    used = {param.metavar for param in params}
    page.paragraph(" ".join(words for metavar, words in _VALUES.items() if metavar in used))


def _summaries(commands: Mapping[str, type[Command] | None]) -> list[tuple[str, str]]:
    lines = {name: (inspect.getdoc(each) or "").split("\n")[0] for name, each in commands.items()}
    return [(name, line.partition(". ")[0].rstrip(".") + ".") for name, line in lines.items()]


def _in_usage(param: Param) -> str:
    words = param.metavar.rstrip(".") + "..." * param.many
    words = f"-- {words}" if param.kind == "rest" else words
    return words if param.required else f"[{words}]"


def _spelled(param: Param) -> str:
    value = param.metavar + "..." * param.many
    return f"{', '.join(filter(None, (param.short, param.name)))} {value}".rstrip()


class _Page:
    def __init__(self, usage: str, description: str) -> None:
        self._console = Console(width=min(Console().width, _WIDEST))
        self._print(Text.assemble(("Usage: ", "bold"), usage))
        for paragraph in description.split("\n\n"):
            self.paragraph(" ".join(paragraph.split()))

    def paragraph(self, words: str) -> None:
        if words:
            self._print(Text("\n") + self._styled(words))

    def table(self, heading: str, rows: Iterable[tuple[str, ...]]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", min_width=10)
        for name, *words in rows:
            table.add_row(Text(name), *map(self._styled, words))
        if table.row_count:
            self._print(Text(f"\n{heading}:", "bold"))
            self._print(Padding(table, (0, 0, 0, 2), expand=False))

    def _styled(self, words: str) -> Text:
        """Colour takes the place of backticks."""
        if not self._console.is_terminal or self._console.no_color:
            return Text(words)
        parts = enumerate(re.split("`([^`]*)`", words))
        return Text.assemble(*((part, "cyan" if index % 2 else "") for index, part in parts))

    def _print(self, what: Text | Padding) -> None:
        with self._console.capture() as drawn:
            self._console.print(what)
        print("\n".join(line.rstrip() for line in drawn.get().splitlines()))
