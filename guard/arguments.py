"""Sort a command's words into options and operands."""

from collections.abc import Container, Sequence

from guard.syntax.script import Word


class Arguments:
    """`options` maps a name to each (index, value) given. `operands` are indexes into `words`.

    An option that is not known to take a value is given the next word as one all the same, and
    that word stays an operand too. A bare number such as `-5` is the option `-#`. An option
    that takes a value only before the first operand is named like `-f@first` there.
    """

    __slots__ = ("name", "operands", "options", "words")

    def __init__(
        self,
        name: str,
        words: Sequence[str],
        takes_value: Container[str] = (),
        takes_value_first: Container[str] = (),
        whole: Container[str] = (),
    ) -> None:
        self.name = name
        self.words = words
        self.options: dict[str, list[tuple[int, str]]] = {}
        self.operands: list[int] = []
        index = 1
        while index < len(words):
            word = words[index]
            if word == "--":
                self._note("--", index, "")
                self.operands += range(index + 1, len(words))
                break
            if len(word) < 2 or word[0] != "-":
                self.operands.append(index)
            elif not self.operands and word in takes_value_first:
                self._note(word + "@first", index, "".join(words[index + 1 : index + 2]))
                index += 1
            else:
                index += self._option(index, takes_value, whole)
            index += 1

    def operand(self, position: int) -> str | None:
        return self.words[self.operands[position]] if position < len(self.operands) else None

    def value(self, *names: str) -> str | None:
        """The last value given to the first of these options that is there."""
        return next((self.options[name][-1][1] for name in names if name in self.options), None)

    def _option(self, index: int, takes_value: Container[str], whole: Container[str]) -> bool:
        """Record the word at `index`, and say whether the next word belongs to it."""
        word = self.words[index]
        following = self.words[index + 1] if index + 1 < len(self.words) else ""
        name, equals, attached = word.partition("=")
        if word[1:].isdigit():
            self._note("-#", index, word[1:])
        if name + "=" in takes_value:
            following = ""
        # `-auto-approve` and `-count=1` are no clusters, but `-amfix-it` may be one.
        attaches = any("-" + letter in takes_value for letter in word[1:3])
        long = word[1] == "-" or (not attaches and (bool(equals) or "-" in name[1:]))
        if long or len(word) == 2 or name in whole or name in takes_value:
            self._note(name, index, attached if equals else following)
            return not equals and name in takes_value
        for at, letter in enumerate(word[1:32], 2):
            self._note("-" + letter, index, word[at:] or following)
            if "-" + letter in takes_value:
                return at == len(word)
            if not letter.isalnum() or f"-{letter}=" in takes_value:
                break
        return False

    def _note(self, name: str, index: int, value: str) -> None:
        self.options.setdefault(name, []).append((index, value))


def program_name(word: Word) -> str:
    """`./node_modules/.bin/vite`, `vite@latest` and `C:\\tools\\Vite.cmd` are all `vite`."""
    name = word.text.lower()
    if name.isalnum():
        return name
    if not name.startswith("@"):  # An npm scope is part of the name.
        name = name.replace("\\", "/").rpartition("/")[2]
    if (version := name.find("@", 1)) > 0:
        name = name[:version]
    stem, _, suffix = name.rpartition(".")
    return stem if suffix in ("exe", "cmd", "bat", "phar") else name
