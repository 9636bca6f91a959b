from pathlib import Path

import pytest

from pulse.base.workspace import Workspace


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch])
def test_an_empty_dot_git_is_no_repository(make):
    (inner := Path("top/inner").absolute()).mkdir(parents=True)
    make(Path("top/.git"))
    assert Workspace.find(str(inner)).git_root != str(inner.parent)
