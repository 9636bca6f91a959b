"""Mend a command by changing its own words, as a table's row prescribes after `=>`.

    drop [OPTIONS]   remove these options (`*` is all), or those that the pattern asked for
    lead WORDS       insert after the program's name
    add WORDS        insert after the subcommand that the pattern matched
    append WORDS     insert after the last word
    swap WORD        replace the last word that the pattern matched, or else the program's name

Steps are joined with `, `. The other fixes hand the command to pulse; see `handover`.
"""

from collections.abc import Iterator, Sequence

from guard.arguments import Arguments
from guard.hits import Edit
from guard.patterns import Pattern
from guard.syntax.script import Word

VERBS = ("drop", "lead", "add", "append", "swap")


def edits(
    fix: str, words: Sequence[Word], arguments: Arguments, pattern: Pattern
) -> Iterator[Edit]:
    subcommand = words[arguments.operands[len(pattern.path) - 1] if pattern.path else 0]
    for step in fix.split(", "):
        verb, _, text = step.partition(" ")
        if verb == "drop":
            names = list(arguments.options) if text == "*" else text.split() or pattern.options
            yield from _without(names, words, arguments)
        elif verb == "swap":
            yield subcommand.start, subcommand.end, text
        else:
            after = {"lead": words[0], "add": subcommand, "append": words[-1]}[verb]
            yield after.end, after.end, " " + text


def _without(names: Sequence[str], words: Sequence[Word], arguments: Arguments) -> Iterator[Edit]:
    found: dict[int, list[str]] = {}
    for name in names:
        for index, _ in arguments.options.get(name, ()):
            found.setdefault(index, []).append(name)
    for index, here in found.items():
        word = words[index]
        if arguments.words[index].partition("=")[0] in here:
            yield word.start - 1, word.end, ""
            continue
        rest = word.text  # A cluster such as `-fn20`, of which the other letters stay.
        for name in here:
            rest = rest.replace(name[1], "", 1)
        if rest == "-":
            yield word.start - 1, word.end, ""
        elif word.end - word.start == len(word.text):
            yield word.start, word.end, rest
