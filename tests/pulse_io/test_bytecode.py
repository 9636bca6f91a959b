import compileall
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pulse_io

SHOW = """
import os, sys
from pulse_io import bytecode
bytecode.install(os.path.abspath("home"), os.path.dirname(os.__file__))
sys.path.insert(0, os.path.abspath("home"))
import guard
from guard import rules
print(rules.VALUE, type(rules.__loader__).__name__, rules.__file__, *guard.__path__)
"""


@pytest.fixture
def module():
    Path("home/guard").mkdir(parents=True)
    Path("home/guard/__init__.py").touch()
    Path("home/guard/rules.py").write_text("VALUE = 1\n")
    mode = compileall.py_compile.PycInvalidationMode.TIMESTAMP
    compileall.compile_dir("home", quiet=1, invalidation_mode=mode)
    return Path("home/guard/rules.py").absolute()


def load():
    environment = os.environ | {"PYTHONPATH": str(Path(pulse_io.__file__).parents[1])}
    return subprocess.check_output([sys.executable, "-c", SHOW], env=environment, text=True).split()


def test_current_bytecode_gives_the_module_that_python_would(module):
    assert load() == ["1", "_Loader", str(module), str(module.parent)]


def test_outdated_bytecode_is_left_to_python(module):
    module.write_text("VALUE = 22\n")
    assert load() == ["22", "SourceFileLoader", str(module), str(module.parent)]
