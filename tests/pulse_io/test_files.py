import os
from pathlib import Path

import pytest

from pulse_io.files import append_line, read_bytes, replace_file

posix = pytest.mark.skipif(os.name == "nt", reason="needs links, FIFOs and modes")


@posix
def test_replacing_keeps_permissions_and_leaves_no_draft():
    Path("file").write_text("old")
    Path("file").chmod(0o640)
    replace_file("file", b"new")
    assert (os.listdir(), Path("file").read_text()) == (["file"], "new")
    assert os.stat("file").st_mode & 0o777 == 0o640


@posix
@pytest.mark.parametrize(
    "write", [lambda: replace_file("link", b"x"), lambda: append_line("link", "x")]
)
def test_nothing_is_written_through_a_link(write):
    Path("target").write_text("theirs")
    Path("link").symlink_to("target")
    with pytest.raises(OSError, match="symbolic link"):
        write()
    assert Path("target").read_text() == "theirs"


@posix
def test_a_fifo_is_refused_without_waiting():
    os.mkfifo("fifo")
    with pytest.raises(OSError, match="not a regular file"):
        read_bytes("fifo", limit=9)


def test_a_file_over_the_limit_is_refused():
    Path("file").write_text("ten bytes!")
    with pytest.raises(OSError, match="over the limit of 9 bytes"):
        read_bytes("file", limit=9)


def test_a_line_that_was_cut_short_does_not_spoil_the_next():
    Path("file").write_bytes(b"whole\ncut sh")
    append_line("file", "next")
    assert Path("file").read_bytes() == b"whole\ncut sh\nnext\n"
