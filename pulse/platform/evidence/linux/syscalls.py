"""The system calls in which a thread can wait. Their numbers differ between processors."""

from typing import NamedTuple


def _table(spelled: str) -> dict[int, str]:
    pairs = (entry.split("=") for entry in spelled.split())
    return {int(number): name for name, number in pairs}


_EVERYWHERE = "io_uring_enter=426 clone3=435 openat2=437 epoll_pwait2=441"
_X86_64 = _table(f"""
    read=0 write=1 open=2 poll=7 readv=19 writev=20 select=23 pause=34 nanosleep=35 sendfile=40
    connect=42 accept=43 sendto=44 recvfrom=45 sendmsg=46 recvmsg=47 clone=56 vfork=58 wait4=61
    semop=65 fcntl=72 flock=73 rt_sigtimedwait=128 rt_sigsuspend=130 futex=202
    restart_syscall=219 semtimedop=220 clock_nanosleep=230 epoll_wait=232 waitid=247 openat=257
    pselect6=270 ppoll=271 splice=275 epoll_pwait=281 accept4=288 recvmmsg=299 sendmmsg=307
    {_EVERYWHERE}""")
_GENERIC = _table(f"""
    epoll_pwait=22 fcntl=25 flock=32 openat=56 read=63 write=64 readv=65 writev=66 sendfile=71
    pselect6=72 ppoll=73 splice=76 waitid=95 futex=98 nanosleep=101 clock_nanosleep=115
    restart_syscall=128 rt_sigsuspend=133 rt_sigtimedwait=137 semtimedop=192 semop=193 accept=202
    connect=203 sendto=206 recvfrom=207 sendmsg=211 recvmsg=212 clone=220 accept4=242
    recvmmsg=243 wait4=260 sendmmsg=269 {_EVERYWHERE}""")

#: By ELF's `e_machine`: x86-64, then arm64, RISC-V and LoongArch.
_BY_MACHINE = {62: _X86_64, 183: _GENERIC, 243: _GENERIC, 258: _GENERIC}


class Syscall(NamedTuple):
    name: str
    args: tuple[int, ...]
    stack: int


def names_for(elf_header: bytes) -> dict[int, str]:
    """The table that this program uses; empty for one that is not 64-bit and little-endian.

    The program decides, not the machine: a 32-bit one has other numbers on the same kernel.
    """
    if not elf_header.startswith(b"\x7fELF\x02\x01"):
        return {}
    return _BY_MACHINE.get(int.from_bytes(elf_header[18:20], "little"), {})


def parse(line: str, names: dict[int, str]) -> Syscall | None:
    """Read a `syscall` file: the number, six arguments, the stack pointer, the program counter."""
    try:
        number, *args, stack, _ = (int(word, 0) for word in line.split())
    except ValueError:
        return None
    if len(args) != 6 or not names:
        return None
    return Syscall(names.get(number, f"system call {number}"), tuple(args), stack)


def as_int(register: int) -> int:
    """An `int` argument. The upper half of its register may hold anything."""
    return (register + 2**31) % 2**32 - 2**31
