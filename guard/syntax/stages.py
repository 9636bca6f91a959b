"""Regroup tree-sitter-bash's nodes the way that bash groups them.

The grammar gives the redirect in `a && b >log` to the whole list, pipes that list as one unit,
and hides the rest of a line inside a heredoc's node. So the nodes are laid out flat, in the
order written, and grouped again by the operators between them.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from guard.syntax.grammar import Node

_TRANSPARENT = frozenset(("program", "list", "pipeline", "redirected_statement", "negated_command"))
_REDIRECTS = frozenset(("file_redirect", "herestring_redirect", "heredoc_redirect", "heredoc_body"))
_IGNORED = frozenset(("comment", "heredoc_start", "heredoc_end"))
_LONGEST_PIPELINE = 200


class Stage:
    """One member of a pipeline, with its redirects."""

    __slots__ = ("end", "fed", "heredoc", "late_words", "node", "redirects")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.end = node.end_byte
        self.redirects: list[Node] = []
        #: Arguments written after a redirect, which the grammar takes for part of it.
        self.late_words: list[Node] = []
        self.fed = False
        self.heredoc: Node | None = None
        for redirect in node.children_by_field_name("redirect"):
            self.attach(redirect)

    def attach(self, redirect: Node) -> None:
        self.end = max(self.end, redirect.end_byte)
        if redirect.type == "heredoc_redirect":
            self.fed = True
            self.late_words += redirect.children_by_field_name("argument")
            bodies = [part for part in redirect.children if part.type == "heredoc_body"]
            self.heredoc = bodies[0] if bodies else None
            self.redirects += bodies
        elif redirect.type != "heredoc_body":
            self.fed = self.fed or redirect.type == "herestring_redirect"
            self.late_words += redirect.children_by_field_name("destination")[1:]
            self.redirects.append(redirect)


def with_short_pipelines(text: str) -> str:
    """`text` with a pipe here and there disguised as `;`, which `statements` sees through.

    An error at the end of a pipeline costs the parser memory by the square of its length.
    """
    if text.count("|") < _LONGEST_PIPELINE:
        return text
    pipes = list(re.finditer(r"(?<![|>\\;])\|(?![|&;])", text))
    chosen = pipes[_LONGEST_PIPELINE::_LONGEST_PIPELINE]
    cuts = [-1, *(pipe.start() for pipe in chosen), len(text)]
    return ";".join(text[start + 1 : end] for start, end in pairwise(cuts))


def statements(nodes: Iterable[Node], text: str) -> Iterator[tuple[list[list[Stage]], int | None]]:
    """Each statement's pipelines, and the position of the `&` that follows it, if one does."""
    pipelines: list[list[Stage]] = []
    operator = ""
    for node, kind in _flattened(nodes):
        if kind in _REDIRECTS:
            if pipelines:
                pipelines[-1][-1].attach(node)
        elif kind in ("|", "|&", "&&", "||"):
            operator = kind
        elif kind == ";" and text.startswith("|", node.start_byte):
            operator = "|"
        elif kind == "&" and pipelines:
            yield pipelines, node.start_byte
            pipelines = []
        elif node.is_named and kind not in _IGNORED:
            if pipelines and not operator:
                yield pipelines, None
                pipelines = []
            if pipelines and operator in ("|", "|&"):
                pipelines[-1].append(Stage(node))
            else:
                pipelines.append([Stage(node)])
            operator = ""
    if pipelines:
        yield pipelines, None


def _flattened(nodes: Iterable[Node]) -> Iterator[tuple[Node, str]]:
    # No recursion: a list of a thousand commands is a tree a thousand deep.
    waiting = list(nodes)[::-1]
    while waiting:
        node = waiting.pop()
        kind = node.type
        if kind not in _TRANSPARENT:
            yield node, kind
        if kind in _TRANSPARENT or kind == "heredoc_redirect":
            waiting += node.children[::-1]
