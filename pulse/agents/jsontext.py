"""Edit a JSON document in place, so that all but the edit stays as its author wrote it.

Comments and trailing commas are read and kept. What is added follows the document's own
indentation and line endings, and removing it again gives back the same text.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

#: The keys and indexes that lead to a value.
Path = tuple[str | int, ...]

_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf'(\s+|{_COMMENT})|"(?:[^"\\\r\n]|\\.)*+"|[\w.+-]+|.', re.DOTALL)
_DEEPEST = 100


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Node(NamedTuple):
    value: Any
    start: int
    end: int
    members: tuple["JsonMember", ...] = ()


class JsonMember(NamedTuple):
    key: str | int
    #: Where its key begins, or in an array its value.
    start: int
    node: Node
    #: Where the comma after it is, if it has one.
    comma: int | None


class JsonText:
    """Raises ValueError, with the line, for text that is not JSON."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._root = _Parser(text).document()
        self._newline = "\r\n" if "\r\n" in text else "\n"
        first = self._root.members[0].start if self._root.members else None
        #: One level of indentation, or None in a document that is all on one line.
        self._step = "  " if first is None else self._indent_before(first)

    @property
    def value(self) -> Any:
        return self._root.value

    @property
    def strict(self) -> bool:
        """Whether it is plain JSON, with no comments and no trailing commas."""
        try:
            json.loads(self.text)
        except ValueError:
            return False
        return True

    def replace(self, path: Path, value: object) -> None:
        node = self._find(path)
        self._splice((node.start, node.end, json.dumps(value)))

    def add(self, path: Path, value: object, key: str | None = None) -> None:
        """Put a value at the end of an array or, with a key, of an object."""
        node = self._find(path)
        last = node.members[-1] if node.members else None
        member = "" if key is None else f"{json.dumps(key)}: "
        # The new member goes after any comments, which stay with what they were written beside.
        end = node.start + len(self.text[node.start : node.end - 1].rstrip())
        outer = self._indent_of_line(node.start)
        indent = self._indent_before(last.start) if last else outer + (self._step or "")
        if (self._step is None or indent is None) and self._indent_before(node.end - 1) is None:
            new = (" " if last else "") + member + json.dumps(value)
        else:
            indent = outer + (self._step or "") if indent is None else indent
            body = member + json.dumps(value, indent=self._step)
            new = f"\n{body}".replace("\n", self._newline + indent)
            if "\n" not in self.text[end : node.end]:
                new += self._newline + outer
        if last and last.comma is None:
            self._splice((last.node.end, last.node.end, ","), (end, end, new))
        else:
            self._splice((end, end, new + ("," if last else "")))

    def remove(self, path: Path) -> None:
        node = self._find(path[:-1])
        at = max(at for at, member in enumerate(node.members) if member.key == path[-1])
        member = node.members[at]
        start = len(self.text[: member.start].rstrip())
        end = member.node.end if member.comma is None else member.comma + 1
        if self._indent_before(member.start) is not None and not self._ends_line(end):
            start = member.start  # What follows must not be pulled up into a `//` comment.
        cuts = [(start, end, "")]
        if at and member.comma is None and (comma := node.members[at - 1].comma):
            cuts.insert(0, (comma, comma + 1, ""))
        if not (self.text[node.start + 1 : start] + self.text[end : node.end - 1]).strip():
            cuts = [(node.start + 1, node.end - 1, "")]
        self._splice(*cuts)

    def _find(self, path: Path) -> Node:
        node = self._root
        for key in path:  # Of two keys alike the last counts, as it does for the hosts.
            node = next(member.node for member in reversed(node.members) if member.key == key)
        return node

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        for start, end, new in reversed(edits):
            self.text = self.text[:start] + new + self.text[end:]
        self._root = _Parser(self.text).document()

    def _indent_of_line(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip())]

    def _indent_before(self, at: int) -> str | None:
        """None unless this is the first thing on a line of its own."""
        start = self.text.rfind("\n", 0, at) + 1
        return self.text[start:at] if start and not self.text[start:at].strip() else None

    def _ends_line(self, at: int) -> bool:
        return bool(re.compile(r"[ \t]*\r?\n").match(self.text, at))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _tokens(text)
        self._next = next(self._tokens)

    def document(self) -> Node:
        root = self._node(depth=0)
        if self._next.text:
            raise self._unexpected(self._next)
        return root

    def _node(self, depth: int) -> Node:
        token = self._take()
        if token.text not in ("{", "["):
            return Node(self._scalar(token), token.start, token.end)
        if depth > _DEEPEST:
            raise ValueError("it is nested too deeply")
        keyed, members = token.text == "{", list[JsonMember]()
        closer = "}" if keyed else "]"
        while self._next.text != closer:
            start = self._next.start
            key = self._key() if keyed else len(members)
            node = self._node(depth + 1)
            comma = None if self._next.text == closer else self._take(",").start
            members.append(JsonMember(key, start, node, comma))
        values = {member.key: member.node.value for member in members}
        value = values if keyed else list(values.values())
        return Node(value, token.start, self._take().end, tuple(members))

    def _key(self) -> str:
        if not self._next.text.startswith('"'):
            raise self._unexpected(self._next)
        key = self._scalar(self._take())
        self._take(":")
        return str(key)

    def _scalar(self, token: Token) -> Any:
        try:
            return json.loads(token.text)
        except ValueError:
            raise self._unexpected(token) from None

    def _take(self, expected: str | None = None) -> Token:
        token = self._next
        if not token.text or expected not in (None, token.text):
            raise self._unexpected(token)
        self._next = next(self._tokens)
        return token

    def _unexpected(self, token: Token) -> ValueError:
        line = self._text.count("\n", 0, token.start) + 1
        what = f"unexpected {token.text[:40]!r}" if token.text else "the text ends too soon"
        return ValueError(f"line {line}: {what}")


def _tokens(text: str) -> Iterator[Token]:
    """All but blanks and comments, and then an empty token for the end."""
    yield from (Token(found[0], found.start()) for found in _TOKEN.finditer(text) if not found[1])
    yield Token("", len(text))
