"""tree-sitter and its grammars, each grammar loaded when it is first needed."""

import sys
import time
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder

from guard.syntax.script import Context, Script, Word, change_folder
from pulse_io.hints import TYPE_CHECKING, Any

_SMALL = 4096


def _compiled(package: str, needed: str) -> Any:
    """A package's compiled module alone or, unless that has the `needed` name, the package.

    The Python around it loads typing and importlib.resources. They take longer than all the rest
    of a check, and a hook pays for that before every command.
    """
    outer = None if package in sys.modules else PathFinder.find_spec(package)
    folders = outer and outer.submodule_search_locations
    spec = folders and PathFinder.find_spec(f"{package}._binding", folders)
    if not (spec and spec.loader and (module := spec.loader.create_module(spec))):
        return __import__(package)
    spec.loader.exec_module(module)
    return module if hasattr(module, needed) else __import__(package)


if TYPE_CHECKING:
    from tree_sitter import Language, Parser
    from tree_sitter import Node as Node
else:
    _core = _compiled("tree_sitter", "Parser")
    Language, Node, Parser = _core.Language, _core.Node, _core.Parser


class Reader:
    """What each shell's reader keeps while it walks the tree of one text."""

    def __init__(self, text: str, context: Context) -> None:
        self.text, self.script = text, Script(text)
        self.env, self.folder = context.env, context.folder
        self.functions: dict[str, Node] = {}

    def _source(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def _change_folder(self, words: tuple[Word, ...]) -> None:
        self.folder = change_folder(self.folder, words[-1].text if words[1:] else None)


def tree(grammar: str, text: str) -> Node:
    # One byte for each character makes tree-sitter's offsets indexes into `text`.
    # No syntax lies outside ASCII, so nothing is lost.
    source = text.encode("ascii", "replace").replace(b"\0", b"?")
    parser = Parser(_language(grammar))
    parsed = parser.parse(source) if len(source) <= _SMALL else parser.parse(_rationed(source))
    return parsed.root_node


def _rationed(source: bytes) -> Callable[[int, object], bytes]:
    """Feed the parser until its time is up, and then tell it that the text has ended.

    Recovering from errors can take it quadratic time. Sound text needs a fraction of the ration.
    """
    deadline = time.thread_time() + 0.25 + len(source) * 1e-5
    return lambda at, _: source[at : at + 512] if time.thread_time() < deadline else b""


@cache
def _language(grammar: str) -> Language:
    return Language(_compiled(f"tree_sitter_{grammar}", "language").language())
