import base64
import gzip
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from budget import check, estimate_tokens
from budget.measuring import Measurer

PNG = b"\x89PNG\r\n\x1a\n" + bytes(50_000)


def file(data, name="a.log"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


@pytest.mark.parametrize(
    ("data", "verdict"),
    [
        (b"", "OK"),
        (b"a\n" * 200, "OK"),
        (b"a\n" * 200 + b"a", "WARN"),
        (b"a\n" * 300, "WARN"),
        (b"a\n" * 301, "BLOCK"),
        (b"a" * 8192, "OK"),
        (b"a" * 8193, "WARN"),
        (b"a" * 32768, "WARN"),
        (b"a" * 32769, "BLOCK"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "BLOCK"),
        (b"%PDF-1.7\n", "BLOCK"),
        (gzip.compress(b"a\n"), "BLOCK"),
        (("a" * 8000).encode("utf-16"), "OK"),
        (b"\x1b[31mcaf\xe9\x1b[0m\r\n", "OK"),
        (PNG, "OK"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_verdict(data, verdict):
    found = check(file(data))
    assert found.verdict == verdict
    assert (found.next is None) == (verdict == "OK")


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_lines_are_counted_in_the_text_however_it_is_stored(pack):
    assert check(file(pack("a line\n" * 70_000))).total.lines == 70_000


def test_paths_are_judged_together():
    images = [file(PNG, f"{number}.png") for number in range(3)]
    assert [check(images[:2]).verdict, check(images).verdict] == ["OK", "BLOCK"]
    assert check([file(b"a\n" * 160, name) for name in "ab"]).verdict == "BLOCK"


def test_a_folder_is_counted_and_its_heaviest_parts_named():
    for number in range(300):
        file(b"a\n" * 10, f"top/many/{number}")
        file(b"a\n", f"top/{number}")
    found = check("top")
    assert (found.total.files, found.total.lines, found.total.size_bytes) == (600, 3300, 6600)
    assert found.items[0].size.heaviest[0] == (os.path.join("top", "many"), 6000)
    assert len(found.to_text()) < 10


@pytest.mark.skipif(os.name == "nt", reason="needs FIFOs and links")
def test_loops_and_fifos_in_a_folder_are_passed_over():
    file(b"a\n", "top/a")
    os.symlink(".", "top/loop")
    os.mkfifo("top/fifo")
    assert check("top").total.files == 1


def test_out_of_patience_a_count_becomes_an_estimate():
    size = Measurer(patience=-1).measure(file(b"a line\n" * 300_000))
    assert not size.exact
    assert size.lines == pytest.approx(300_000, rel=0.02)


def test_many_paths_fit_one_answer_with_the_worst_first():
    found = check([*(file(b"", f"{number}.txt") for number in range(500)), file(b"\0\1\2")])
    text, value = found.to_text(), found.to_json()
    assert max(len("\n".join(text)), len(json.dumps(value))) <= 8192
    assert len(text) <= 200
    assert value["paths"][0]["path"] == "a.log"
    assert len(value["paths"]) + value["paths_left_out"] == 501


def test_advice_is_written_for_the_shell():
    name = file(b"a\n" * 400, "-it's.log")
    assert check(name, shell="powershell").items[0].cheaper[-1] == (
        f"Get-Content -LiteralPath '.{os.sep}-it''s.log' -Tail 40"
    )


CHINESE = (
    "构建在第三步停止：编译器找不到头文件，链接阶段因此没有开始。"  # noqa: RUF001
    "请检查依赖是否已经安装，然后清理缓存目录并重新运行。"  # noqa: RUF001
    "若错误仍然出现，可将完整日志保存到磁盘，只阅读其中最关键的二十行。"  # noqa: RUF001
)


# The counts are those of o200k_base.
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The build stopped because one of its steps did not finish in time.\n" * 20, 280),
        ('    "node_modules/left-pad": {\n      "version": "1.3.0",\n' * 20, 400),
        ("2031-01-02T08:00:01.1234567Z \x1b[32mok\x1b[0m 17 tests in 0.31s\n" * 20, 720),
        (CHINESE, 60),
        (base64.b64encode(random.Random(1).randbytes(3000)).decode(), 2723),
    ],
    ids=["prose", "json", "log", "chinese", "base64"],
)
def test_tokens_are_estimated_within_a_fifth(text, tokens):
    assert estimate_tokens(text.encode()) == pytest.approx(tokens, rel=0.2)


def test_a_size_check_loads_neither_the_digest_nor_pulse():
    code = f"import budget, sys; budget.check({file(b'a')!r}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "budget.checks" in loaded
    assert not loaded & {"budget.signs", "pulse"}
