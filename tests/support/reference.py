"""The table of commands in docs/reference.md, from their declarations. Run this to rewrite it."""

import inspect
from pathlib import Path

from pulse.cli import catalog
from pulse.cli.options import Command

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
HEADING = "\n## Commands\n"


def commands():
    """Every command and subcommand, as (words, class)."""

    def walk(words, command):
        yield words, command
        for name, child in command.subcommands.items():
            yield from walk(f"{words} {name}", child)

    for names in catalog.GROUPS.values():
        for name in names:
            yield from walk(name, catalog.load(name))


def section(words, command, described):
    """`described` remembers where each shared option was first listed, so that it stands once."""
    params = [(key, param) for key, param in command.params().items() if key != "json"]
    operands = [
        param.metavar if param.required else f"[{param.metavar}]"
        for _, param in params
        if param.kind in ("argument", "rest")
    ]
    rows, borrowed = [], {}
    for key, param in params:
        first = described.setdefault((key, id(getattr(command, key))), words)
        if first != words:
            borrowed.setdefault(first, []).append(f"`{param.name}`")
            continue
        spelled = ", ".join(filter(None, (param.short, param.name)))
        value = f" {param.metavar}" if param.kind == "option" else ""
        again = " Repeatable." if param.kind == "option" and param.many else ""
        cells = (f"`{spelled}{value}`", param.help + again)
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    lines = [f"### {' '.join(['pulse', words, *operands])}", "", inspect.getdoc(command), ""]
    lines += ["| | |", "| --- | --- |", *rows, ""] if rows else []
    for source, names in borrowed.items():
        lines += [f"As for `pulse {source}`: {', '.join(names)}.", ""]
    return "\n".join(lines)


def rendered():
    described = {}
    runnable = (pair for pair in commands() if pair[1].execute is not Command.execute)
    body = "\n".join(section(words, command, described) for words, command in runnable)
    return PAGE.read_text(encoding="utf-8").partition(HEADING)[0] + HEADING + "\n" + body


if __name__ == "__main__":
    PAGE.write_text(rendered(), encoding="utf-8")
