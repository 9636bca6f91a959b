"""Programs that run another command, as a table's `runs` row describes them after `=>`.

after     the command follows the option that the pattern asked for, and not its `>`
text      its first word is shell text: `bash -c`. With `joined`, all its words are: `ssh`
each      every word is a command of its own: `concurrently`
heredoc   the text is the wrapper's heredoc
bash, powershell   the language of that text, if it is not the surrounding one
script    it names a script in package.json; `program` allows a program there too
task      it names a task, and only the name tells what that does
fed       its input is not the caller's;  `more`: it is given further arguments
no-tty    it has no terminal;  `remote`: it runs elsewhere, with other files and variables
builtin   the wrapper is part of the shell, so `pulse run` has to go after it
same      the command is a part of the wrapper's own tool, and is looked up by both names
else      if the command is harmless, go on to the next row
"""

from collections.abc import Container

from guard.arguments import Arguments
from guard.patterns import Pattern
from guard.syntax.script import Call, Context, Word


def inner_call(
    call: Call, arguments: Arguments, pattern: Pattern, traits: Container[str]
) -> Call | None:
    """The command that `call` runs, in the context that it is given. None if it names none."""
    context = _context(call.context, traits)
    if "heredoc" in traits:
        return call._replace(words=(call.heredoc,), context=context) if call.heredoc else None
    if "after" in traits:
        given = (arguments.options.get(name) for name in pattern.options)
        words = call.words[max(each[0][0] for each in given if each) + 1 :]
    else:
        words = call.words[pattern.limit(arguments) :]
    if "text" not in traits and "each" not in traits:
        words, context = _past_assignments(words, context)
    if not words:
        return None
    if "more" in traits:
        words = (*words, Word("{}", words[-1].end, words[-1].end))
    if "same" in traits:
        words = (words[0]._replace(text=f"{arguments.name}-{words[0].text}"), *words[1:])
    return call._replace(words=words, context=context)


def _context(context: Context, traits: Container[str]) -> Context:
    context = context.deeper()
    if "fed" in traits or "heredoc" in traits:
        context = context._replace(stdin="")
    if "no-tty" in traits:
        context = context._replace(tty=False)
    if "remote" in traits:
        context = context._replace(env={}, folder=None)
    return context


def _past_assignments(
    words: tuple[Word, ...], context: Context
) -> tuple[tuple[Word, ...], Context]:
    """`env`, `sudo` and their like take NAME=VALUE before the command."""
    assigned: dict[str, str] = {}
    for index, word in enumerate(words):
        name, equals, value = word.text.partition("=")
        if not (equals and name.isidentifier()):
            return words[index:], context._replace(env={**context.env, **assigned})
        assigned[name] = value
    return (), context
