"""tree-sitter and its grammars, each loaded when it is first needed."""

import sys
from functools import cache
from importlib.machinery import PathFinder
from types import ModuleType

from tree_sitter import Language, Node, Parser


def tree(grammar: str, text: str) -> Node:
    # One byte for each character makes tree-sitter's offsets indexes into `text`.
    # No syntax lies outside ASCII, so nothing is lost.
    source = text.encode("ascii", "replace").replace(b"\0", b"?")
    return Parser(_language(grammar)).parse(source).root_node


@cache
def _language(grammar: str) -> Language:
    package = f"tree_sitter_{grammar}"
    return Language((_binding(package) or __import__(package)).language())


def _binding(package: str) -> ModuleType | None:
    """A grammar's compiled module alone, or None if it is not where it is expected.

    The package around it imports importlib.resources, which takes longer than all the rest of
    a check, and a hook pays for that before every command.
    """
    outer = None if package in sys.modules else PathFinder.find_spec(package)
    if not (outer and outer.submodule_search_locations):
        return None
    spec = PathFinder.find_spec(f"{package}._binding", outer.submodule_search_locations)
    if not (spec and spec.loader and (module := spec.loader.create_module(spec))):
        return None
    spec.loader.exec_module(module)
    return module if hasattr(module, "language") else None
