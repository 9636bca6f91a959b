import bz2
import gzip
import io
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest
from harness import git
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pulse.base.workspace import Workspace
from pulse.resume.outputs import check
from pulse.resume.strays import strays


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a", "content")
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name in "ab":
            archive.addfile(tarfile.TarInfo(name))
    return buffer.getvalue()[:2048]


def png():
    header = b"IHDR" + (1).to_bytes(4) * 2 + b"\x08\0\0\0\0"
    chunks = (header, b"IDAT" + zlib.compress(b"\0\0"), b"IEND")
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


SAMPLES = {
    "a.json": b'{"a": [1, 2]}',
    "wide.JSON": '{"a": 1}'.encode("utf-16"),
    "a.xml": b"<a><b/></a>",
    "wide.xml": '<?xml version="1.0" encoding="utf-8"?><a/>'.encode("utf-16"),
    "a.zip": zipped(),
    "a.tar": tarred(),
    "a.tar.gz": gzip.compress(tarred()),
    "a.gz": gzip.compress(b"content"),
    "a.bz2": bz2.compress(b"content"),
    "a.xz": lzma.compress(b"content"),
    "a.png": png(),
    "a.jpg": b"\xff\xd8\xff\xe1\0\x04\xff\xd9\xff\xda\0\x02scan\xff\xd9",
    "a.gif": b"GIF89a\1\0\1\0\x80\0\0;;;;;;,\0\0\0\0\1\0\1\0\0\2\2D\1\0;",
    "a.webp": b"RIFF\x10\0\0\0WEBPVP8L\4\0\0\0data",
    "a.bmp": b"BM\x1e\0\0\0" + bytes(24),
    "a.pdf": b"%PDF-1.4\n%%EOF",
}


def status(name, data):
    Path(name).write_bytes(data)
    return check(name).status


@pytest.mark.parametrize("name", SAMPLES)
def test_a_whole_file_holds_and_a_cut_one_is_broken(name):
    data = SAMPLES[name]
    assert status(name, data) == "holds"
    cuts = [*range(0, len(data), max(1, len(data) // 16)), len(data) - 1]
    assert [cut for cut in cuts if status(name, data[:cut]) != "broken"] == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(8, len(png()) - 1), st.integers(1, 255))
def test_any_damage_to_a_png_is_found(at, flip):
    data = bytearray(png())
    data[at] ^= flip
    assert status("a.png", data) == "broken"


def test_other_verdicts():
    assert status("a.zip", zipped().replace(b"content", b"CONTENT")) == "broken"
    assert status("a.jsonl", b'{"a": 1}\n\n[2]\n') == "holds"
    assert status("a.jsonl", b'{"a": 1}\n[2') == "broken"
    assert status("a.bin", b"anything") == "holds"
    assert check("a.zip", timeout=-1).status != "holds"
    assert status("deep.json", b"[" * 500_000 + b"]" * 500_000) == "unverifiable"
    assert check("absent").reason == "is missing"
    os.makedirs("dist/empty")
    assert (check("dist").status, check(".").status) == ("broken", "holds")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_a_fifo_is_not_waited_on():
    os.mkfifo("a.json")
    assert check("a.json").status == "broken"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_strays():
    def found():
        return [Path(path).name for path in strays(Workspace.find())]

    Path("work").mkdir()
    for name in ("a.log", "b.tmp", "fixture.log", "log.py", "nohup.out", "work/c.log"):
        Path(name).touch()
    assert found() == ["a.log", "b.tmp", "fixture.log", "nohup.out"]
    git("init")
    git("add", "fixture.log")
    Path(".gitignore").write_text("*.tmp")
    assert found() == ["a.log", "nohup.out"]
