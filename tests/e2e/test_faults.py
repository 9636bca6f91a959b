"""Every writer on a full disk and in a read-only folder: the old state, whole, and no traceback.

tests/benchmarks/writer_kills.py kills the same writers at each of their writes.
"""

import ctypes
import os
import resource
import sys
from contextlib import contextmanager

import pytest
from writers import WRITERS, is_changed

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


@contextmanager
def full_disk(_top):
    yield lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))


@contextmanager
def read_only(top):
    def without_roots_exemption():
        if os.getuid() == 0:
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)

    if os.getuid() == 0 and sys.platform != "linux":
        pytest.skip("root may write anywhere")
    folders = [path for path in top.rglob("*") if path.is_dir()]
    for folder in folders:
        folder.chmod(0o500)
    try:
        yield without_roots_exemption
    finally:
        for folder in folders:
            folder.chmod(0o700)


@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_loses_nothing_and_says_so(pulse, name, tmp_path):
    writer = WRITERS[name]
    try:
        for command in writer.before:
            pulse(*command)
        for fault in (full_disk, read_only):
            with fault(tmp_path) as in_child:
                # Python would otherwise cache bytecode that the limit has cut short.
                env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
                done = pulse(*writer.change, preexec_fn=in_child, env=env)
            assert "File too large" in done.stderr or "Permission denied" in done.stderr
            assert "internal error" not in done.stderr
            assert not is_changed(pulse, writer)
        pulse(*writer.change)
        assert is_changed(pulse, writer)
    finally:
        pulse("stop", "--all")
