"""The kernel's text formats, including those of machines that this is not."""

import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

if sys.platform != "linux":
    pytest.skip("these read /proc", allow_module_level=True)

from pulse.platform.evidence.linux import locks, sockets, syscalls, waits


def elf(machine, bits=64):
    return b"\x7fELF" + bytes([bits // 32, 1]) + bytes(12) + machine.to_bytes(2, "little")


X86_64, ARM64 = syscalls.names_for(elf(62)), syscalls.names_for(elf(183))


@pytest.mark.parametrize(
    ("table", "header"),
    [(ARM64, "asm-generic/unistd.h"), (X86_64, "x86_64-linux-gnu/asm/unistd_64.h")],
    ids=["arm64", "x86-64"],
)
def test_numbers_agree_with_the_kernels_headers(table, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip(f"needs {path}")
    defined = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text()))
    ours = {name: str(number) for number, name in table.items() if name in defined}
    assert len(ours) > 25
    assert ours == {name: defined[name] for name in ours}


def test_every_call_that_is_named_is_understood():
    assert {*X86_64.values(), *ARM64.values()} == {*waits._DECODERS, "restart_syscall"}


def test_one_number_means_different_calls_on_different_processors():
    line = "73 0x3 0x2 0x0 0x0 0x0 0x0 0xffffe000 0xffff8000\n"
    assert syscalls.parse(line, X86_64).name == "flock"
    assert syscalls.parse(line, ARM64) == ("ppoll", (3, 2, 0, 0, 0, 0), 0xFFFFE000)
    assert syscalls.parse(line, syscalls.names_for(elf(62, bits=32))) is None


def test_arm64_spells_pause_as_a_poll_of_nothing():
    from pulse.platform.evidence.linux.descriptors import Descriptors
    from pulse.platform.evidence.model import Thread

    call = syscalls.parse("73 0x0 0x0 0x0 0x0 0x0 0x0 0x1 0x1", ARM64)
    assert waits.Waits(1, Descriptors([])).of(Thread(1, "unknown"), call, "").state == "signal"


@given(st.integers(-(2**31), 2**31 - 1), st.integers(0, 2**32 - 1))
def test_an_int_argument_ignores_the_upper_half_of_its_register(value, upper):
    assert syscalls.as_int(upper << 32 | value & 0xFFFFFFFF) == value


@given(st.text("0123456789abcdefx:-> \nPOSIXWRITE") | st.text())
def test_nonsense_is_read_as_nothing_or_as_whole_rows(text):
    call = syscalls.parse(text, X86_64)
    assert call is None or len(call.args) == 6
    assert all(lock.style for lock in locks.held(text))
    assert all(":" in row.near for row in sockets.internet_rows(text))
    assert all(inode >= 0 for inode in sockets.unix(text, {}))


def tcp_table(*rows):
    lines = (f"0: {near} {far} {state} 0:0 0:0 0 0 0 {inode}" for near, far, state, inode in rows)
    return list(sockets.internet_rows("heading\n" + "\n".join(lines)))


def test_a_connection_that_was_accepted_is_not_an_outgoing_one():
    anywhere, mapped, loopback = "0" * 32, "0" * 16 + "FFFF00000100007F", "0100007F"
    rows = tcp_table(
        (f"{anywhere}:0BB8", f"{anywhere}:0000", "0A", 1),
        (f"{mapped}:0BB8", f"{mapped}:9C40", "01", 2),
        (f"{loopback}:9C40", f"{loopback}:0BB8", "01", 3),
        (f"{loopback}:9C41", "010200C0:01BB", "02", 4),
    )
    assert sockets.tcp(rows) == {
        1: ("listener", "[::]:3000", 0, 0),
        2: ("accepted", "127.0.0.1:3000", 3, 0),
        3: ("connection", "127.0.0.1:3000", 2, 40000),
        4: ("connecting", "192.0.2.1:443", 0, 0),
    }


def test_a_udp_socket_that_the_kernel_bound_is_a_client():
    rows = tcp_table(*((f"00000000:{p:X}", "00000000:0000", "07", p) for p in (53, 40000)))
    found = sockets.udp(rows, range(32768, 61000))
    assert (found[53].kind, found[40000].kind) == ("listener", "connection")


def test_a_socket_pair_is_recognised_where_the_kernel_will_not_name_peers():
    table = "heading\n" + "".join(f"0: 3 0 0 0001 03 {inode}\n" for inode in (7, 8, 20))
    assert [found.kind for found in sockets.unix(table, {}).values()] == [
        *("pipe", "pipe", "connection")
    ]


def test_locks_leave_out_waiters_and_leases():
    table = """1: FLOCK  ADVISORY  WRITE 40 fe:00:12 0 EOF
1: -> FLOCK  ADVISORY  WRITE 41 fe:00:12 0 EOF
2: LEASE  ACTIVE    READ 42 fe:00:13 0 EOF
lock:	3: OFDLCK ADVISORY  READ -1 00:1a:14 0 EOF"""
    assert list(locks.held(table)) == [
        ("FLOCK", True, 40, (254, 0), 12),
        ("OFDLCK", False, -1, (0, 26), 14),
    ]
