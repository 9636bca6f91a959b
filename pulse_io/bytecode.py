"""A short way to the bytecode of pulse's modules and the standard library's.

Python's general search for a module takes longer than most of ours take to run, and a run loads
seventy. This looks in the one place where each can be, and leaves anything unusual to Python:
missing or outdated bytecode, an extension, a zip file.
"""

import marshal
import os
import sys

# What `importlib` exports, without the time that it takes to load.
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import MAGIC_NUMBER, PathFinder, SourceFileLoader

_PACKAGES = ("pulse", "pulse_io", "guard", "budget", "checkpoint")


def install(home: str, library: str) -> None:
    """`home` holds our packages, and `library` the standard ones."""
    folders = dict.fromkeys(sys.stdlib_module_names, library) | dict.fromkeys(_PACKAGES, home)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(folders))


class _Finder:
    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        parts = name.split(".")
        if not (top := self._folders.get(parts[0])):
            return None
        if spec := _compiled(name, os.sep.join((top, *parts[:-1])), parts[-1]):
            return spec
        if spec := _compiled(name, package := os.sep.join((top, *parts)), "__init__"):
            spec.submodule_search_locations = [package]
        return spec


class _Loader(SourceFileLoader):
    bytecode = b""

    def exec_module(self, module: object) -> None:
        code, self.bytecode = marshal.loads(self.bytecode), b""
        exec(code, vars(module))


def _compiled(name: str, folder: str, stem: str) -> ModuleSpec | None:
    source = f"{folder}{os.sep}{stem}.py"
    cached = f"{folder}{os.sep}__pycache__{os.sep}{stem}.{sys.implementation.cache_tag}.pyc"
    try:
        info = os.stat(source)
        with open(cached, "rb", buffering=0) as file:
            data = file.readall()
    except OSError:
        return None
    # The header of PEP 552: no flags, then the time and size of the source that was compiled.
    numbers = (0, int(info.st_mtime) & 0xFFFFFFFF, info.st_size)
    if data[:16] != MAGIC_NUMBER + b"".join(each.to_bytes(4, "little") for each in numbers):
        return None
    loader = _Loader(name, source)
    loader.bytecode = data[16:]
    spec = ModuleSpec(name, loader, origin=source)
    spec.has_location, spec.cached = True, cached
    return spec
