"""The little language in which the tables describe a command line.

A pattern is terms separated by spaces, and all must hold. `a|b` is either, `!` negates a term,
and `*` at either end of a word stands for any text. `\\s` is a space.

    logs          the next operand              -f, --follow   an option is given
    *             any next operand              --open=never   with this value
    $             no operand is left            -n<=20         with a number up to this
    ~word         any operand                   %CI            a variable is set
    ^name         the program's name            @screen        one of `CONDITIONS`
    >             another command starts at the next operand; its options are not this one's
"""

import sys
from collections.abc import Callable

from guard.arguments import Arguments
from guard.syntax.script import Context

#: Programs that read their input to its end, and so cannot stop an endless writer.
_DRAINS = frozenset(
    """cat tee grep egrep fgrep rg sed awk tr cut sort uniq wc tail tac rev nl fold paste xargs jq
    base64 xxd od hexdump strings gzip xz zstd pv ts column md5sum sha1sum sha256sum shasum dd
    out-file out-null out-string tee-object where-object foreach-object select-string""".split()  # noqa: SIM905
)


def _reads_everything(words: tuple[str, ...]) -> bool:
    if not words:
        return True
    if words[0] in ("sed", "awk"):
        return not any(word.rstrip("; }").endswith(("q", "exit")) for word in words[1:])
    limits = ("-m", "-q", "--max-count", "--quiet", "count=")
    return words[0] in _DRAINS and not any(word.startswith(limits) for word in words[1:])


def _shown(context: Context) -> bool:
    copied = all(words[:1] in (("cat",), ("tee",)) for words in context.readers)
    return context.stdout == "caller" or (
        context.stdout == "pipe" and copied and context.holds_stdout
    )


CONDITIONS: dict[str, Callable[[Context], bool]] = {
    "tty": lambda context: context.tty,
    "macos": lambda context: sys.platform == "darwin",
    "unfed": lambda context: context.stdin is None,
    "keyboard": lambda context: context.tty and context.stdin is None,
    "shown": _shown,
    "screen": lambda context: context.tty and context.stdout == "caller",
    "drained": lambda context: all(map(_reads_everything, context.readers)),
    "device": lambda context: context.stdin in ("/dev/zero", "/dev/random", "/dev/urandom"),
}

#: Takes the arguments, their context, and the index of the first word that is not to be seen.
_Test = Callable[[Arguments, Context, int], bool]


class Pattern:
    __slots__ = ("closed", "inner", "options", "path", "tests")

    def __init__(self, text: str) -> None:
        self.path: list[Callable[[str], bool]] = []
        self.tests: list[tuple[bool, list[_Test]]] = []
        #: The options that it asks for, as opposed to those that it rules out.
        self.options: list[str] = []
        self.closed = False
        self.inner: int | None = None
        for term in text.split():
            if term == "$":
                self.closed = True
            elif term == ">":
                self.inner = len(self.path)
            elif term[0] in "!-~^%@":
                choices = term.removeprefix("!").split("|")
                self.tests.append((term[0] != "!", _tests(choices)))
                if term[0] != "!":
                    self.options += (option_name(each) for each in choices if each[0] == "-")
            else:
                self.path.append(_globs(term.split("|")))

    def matches(self, arguments: Arguments, context: Context) -> bool:
        operands, words = arguments.operands, arguments.words
        if len(operands) < len(self.path) or (self.closed and len(operands) > len(self.path)):
            return False
        for accepts, index in zip(self.path, operands, strict=False):
            if not accepts(words[index]):
                return False
        limit = self.limit(arguments)
        for wanted, choices in self.tests:
            if any(test(arguments, context, limit) for test in choices) != wanted:
                return False
        return True

    def limit(self, arguments: Arguments) -> int:
        """The index of the word at which the inner command starts, or the number of words."""
        if self.inner is None or self.inner >= len(arguments.operands):
            return len(arguments.words)
        return arguments.operands[self.inner]


def option_name(choice: str) -> str:
    return choice.partition("=")[0].removesuffix("<")


def _tests(choices: list[str]) -> list[_Test]:
    """A choice with no sign of its own takes the sign of the one before: `~a|b` is `~a|~b`."""
    by_sign: dict[str, list[str]] = {}
    sign = "~"
    for choice in choices:
        sign = choice[0] if choice[0] in "-~^%@" else sign
        by_sign.setdefault(sign, []).append(choice if sign == "-" else choice.removeprefix(sign))
    return [_BUILDERS[sign](group) for sign, group in by_sign.items()]


def _has_option(choices: list[str]) -> _Test:
    wanted = [(option_name(choice), _value_test(choice)) for choice in choices]

    def test(arguments: Arguments, _: Context, limit: int) -> bool:
        for name, accepts in wanted:
            for index, value in arguments.options.get(name, ()):
                if index < limit and accepts(value):
                    return True
        return False

    return test


def _value_test(choice: str) -> Callable[[str], bool]:
    name, equals, wanted = choice.partition("=")
    if name.endswith("<"):
        return lambda value: value.isdecimal() and len(value) < 9 and int(value) <= int(wanted)
    return _globs([wanted]) if equals else lambda value: value not in ("false", "$false")


def _has_operand(choices: list[str]) -> _Test:
    accepts = _globs(choices)
    return lambda arguments, _, limit: any(
        accepts(arguments.words[index]) for index in arguments.operands if index < limit
    )


def _is_named(choices: list[str]) -> _Test:
    accepts = _globs(choices)
    return lambda arguments, _, __: accepts(arguments.name)


def _has_variable(names: list[str]) -> _Test:
    # A variable that names a real pager or editor changes nothing.
    unset = (None, "0", "false", "less", "more", "vi", "vim", "nano")
    return lambda _, context, __: any(context.env.get(name) not in unset for name in names)


def _holds(names: list[str]) -> _Test:
    conditions = [CONDITIONS[name] for name in names]
    return lambda _, context, __: any(condition(context) for condition in conditions)


_BUILDERS = {"-": _has_option, "~": _has_operand, "^": _is_named, "%": _has_variable, "@": _holds}


def _globs(choices: list[str]) -> Callable[[str], bool]:
    # Not regular expressions: compiling them would cost a hook more than all its matching.
    choices = [choice.replace("\\s", " ") for choice in choices]
    exact = frozenset(choice for choice in choices if "*" not in choice)
    if len(exact) == len(choices):
        return exact.__contains__
    starts = tuple(each[:-1] for each in choices if each[-1] == "*" and "*" not in each[:-1])
    ends = tuple(each[1:] for each in choices if each[0] == "*" and each[-1] != "*")
    parts = [each[1:-1] for each in choices if each[1:] and each[0] == each[-1] == "*"]
    return lambda word: (
        word in exact
        or word.startswith(starts)
        or word.endswith(ends)
        or any(part in word for part in parts)
    )
