"""Holds each system call that would change a file, until hostfit has allowed or refused it.

This is seccomp's user notification. Calls that only read are never held. A program could change a
path after it has been judged, so this guards against mistakes, and not against malice.
"""

import contextlib
import enum
import errno
import os
import platform
import select
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .libc import call, forbid_new_privileges


class Act(enum.Enum):
    WRITE = enum.auto()  # opens a file to write, or truncates it
    MAKE = enum.auto()  # a name that must be new
    REMOVE = enum.auto()  # a name, or renames from it
    REPLACE = enum.auto()  # renames to a name
    LINK = enum.auto()  # gives a file a second name
    ATTRIBUTES = enum.auto()  # mode, owner, times and the like
    ENTER = enum.auto()  # chdir
    SIGNAL = enum.auto()


class Attempt(NamedTuple):
    act: Act
    path: str  # absolute, but with its links and `..`. For a signal, the process or the -group.
    follows: bool  # whether it acts on what a last symbolic link points to


Judge = Callable[[Attempt], int]  # returns 0 to allow it, or else an errno


class _Operand(NamedTuple):
    """Where a call has a file, as positions of its arguments."""

    act: Act
    path: int | None
    folder: int | None = None  # a descriptor: the start of a relative path, or the file itself
    follows: bool = False
    flags: int | None = None  # which may have AT_SYMLINK_NOFOLLOW


class _Syscall(NamedTuple):
    x86_64: int
    aarch64: int | None
    operands: tuple[_Operand, ...]
    only_if: tuple[int, int, int] | None = None  # an argument, a jump of BPF, and its constant


_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _HOLD, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_FS_IOC_SETFLAGS = 0x40086602

_OF_PATH = (_Operand(Act.ATTRIBUTES, 0, follows=True),)
_OF_LINK = (_Operand(Act.ATTRIBUTES, 0),)
_OF_DESCRIPTOR = (_Operand(Act.ATTRIBUTES, None, 0),)
_RENAME_AT = (_Operand(Act.REMOVE, 1, 0), _Operand(Act.REPLACE, 3, 2))
_SYSCALLS = {
    "openat": _Syscall(257, 56, (_Operand(Act.WRITE, 1, 0, True),), (2, _IF_ANY_BIT, _WRITING)),
    "open": _Syscall(2, None, (_Operand(Act.WRITE, 0, None, True),), (1, _IF_ANY_BIT, _WRITING)),
    "creat": _Syscall(85, None, (_Operand(Act.WRITE, 0, follows=True),)),
    "truncate": _Syscall(76, 45, (_Operand(Act.WRITE, 0, follows=True),)),
    "mkdir": _Syscall(83, None, (_Operand(Act.MAKE, 0),)),
    "mkdirat": _Syscall(258, 34, (_Operand(Act.MAKE, 1, 0),)),
    "mknod": _Syscall(133, None, (_Operand(Act.MAKE, 0),)),
    "mknodat": _Syscall(259, 33, (_Operand(Act.MAKE, 1, 0),)),
    "symlink": _Syscall(88, None, (_Operand(Act.MAKE, 1),)),
    "symlinkat": _Syscall(266, 36, (_Operand(Act.MAKE, 2, 1),)),
    "link": _Syscall(86, None, (_Operand(Act.MAKE, 1), _Operand(Act.LINK, 0))),
    "linkat": _Syscall(265, 37, (_Operand(Act.MAKE, 3, 2), _Operand(Act.LINK, 1, 0))),
    "rmdir": _Syscall(84, None, (_Operand(Act.REMOVE, 0),)),
    "unlink": _Syscall(87, None, (_Operand(Act.REMOVE, 0),)),
    "unlinkat": _Syscall(263, 35, (_Operand(Act.REMOVE, 1, 0),)),
    "rename": _Syscall(82, None, (_Operand(Act.REMOVE, 0), _Operand(Act.REPLACE, 1))),
    "renameat": _Syscall(264, 38, _RENAME_AT),
    "renameat2": _Syscall(316, 276, _RENAME_AT),
    "chmod": _Syscall(90, None, _OF_PATH),
    "fchmod": _Syscall(91, 52, _OF_DESCRIPTOR),
    "fchmodat": _Syscall(268, 53, (_Operand(Act.ATTRIBUTES, 1, 0, True),)),
    "fchmodat2": _Syscall(452, 452, (_Operand(Act.ATTRIBUTES, 1, 0, True, flags=3),)),
    "chown": _Syscall(92, None, _OF_PATH),
    "lchown": _Syscall(94, None, _OF_LINK),
    "fchown": _Syscall(93, 55, _OF_DESCRIPTOR),
    "fchownat": _Syscall(260, 54, (_Operand(Act.ATTRIBUTES, 1, 0, True, flags=4),)),
    "utime": _Syscall(132, None, _OF_PATH),
    "utimes": _Syscall(235, None, _OF_PATH),
    "futimesat": _Syscall(261, None, (_Operand(Act.ATTRIBUTES, 1, 0, True),)),
    "utimensat": _Syscall(280, 88, (_Operand(Act.ATTRIBUTES, 1, 0, True, flags=3),)),
    "setxattr": _Syscall(188, 5, _OF_PATH),
    "lsetxattr": _Syscall(189, 6, _OF_LINK),
    "fsetxattr": _Syscall(190, 7, _OF_DESCRIPTOR),
    "removexattr": _Syscall(197, 14, _OF_PATH),
    "lremovexattr": _Syscall(198, 15, _OF_LINK),
    "fremovexattr": _Syscall(199, 16, _OF_DESCRIPTOR),
    "ioctl": _Syscall(16, 29, _OF_DESCRIPTOR, (1, _IF_EQUAL, _FS_IOC_SETFLAGS)),
    "chdir": _Syscall(80, 49, (_Operand(Act.ENTER, 0, follows=True),)),
    "kill": _Syscall(62, 129, (_Operand(Act.SIGNAL, None),), (1, _IF_ANY_BIT, 0xFF)),
}
# Programs do without these, as on an older kernel: io_uring_setup, openat2, setxattrat,
# removexattrat and file_setattr.
_ABSENT = (425, 437, 463, 466, 469)
# The name of each architecture in a filter, and its number for seccomp().
_ARCHITECTURES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}

_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION = struct.Struct("=QI4xi12x6Q")
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX = 4096
_OWN_FILES = {
    "/proc/self/": "",
    "/proc/thread-self/": "",
    "/dev/fd/": "fd/",
    "/dev/stdin": "fd/0",
    "/dev/stdout": "fd/1",
    "/dev/stderr": "fd/2",
}


def hold_changes() -> int:
    """Filter this thread and all that it starts. Return the descriptor to give to `judging`."""
    import ctypes

    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES or sys.maxsize < 2**32:
        raise OSError(errno.ENOSYS, "the numbers of this platform's system calls are not known")
    architecture, seccomp = _ARCHITECTURES[platform.machine()]
    steps = _filter(architecture)
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *each) for each in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    forbid_new_privileges()
    try:  # With this flag, a signal cannot make a call fail while it is judged.
        flags = _NEW_LISTENER | _WAIT_KILLABLE_RECV
        return call("syscall", seccomp, _SET_MODE_FILTER, flags, program)
    except OSError:
        return call("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER, program)


@contextlib.contextmanager
def judging(listener: int, judge: Judge) -> Iterator[None]:
    """Answer the held calls in a thread. Afterwards, each of them fails."""
    stop, stopper = os.pipe()
    with contextlib.suppress(OSError):  # it saves time, from Linux 6.6 on
        call("ioctl", listener, _SET_FLAGS, _SYNC_WAKE_UP)
    thread = threading.Thread(target=_serve, args=(listener, stop, judge), daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.write(stopper, b"x")
        thread.join()
        os.close(stop)
        os.close(stopper)


def _by_number() -> dict[int, _Syscall]:
    numbered = ((getattr(each, platform.machine()), each) for each in _SYSCALLS.values())
    return {number: each for number, each in numbered if number is not None}


def _filter(architecture: int) -> list[tuple[int, int, int, int]]:
    """Return a program of BPF. A step is a code, how far to jump if true and if false, a value."""
    allow, hold = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _HOLD)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), allow, (_LOAD, 0, 0, 0)]
    for number, syscall in _by_number().items():
        body = [hold]
        if syscall.only_if:
            argument, jump, constant = syscall.only_if
            body = [(_LOAD, 0, 0, 16 + 8 * argument), (jump, 0, 1, constant), hold, allow]
        steps += [(_IF_EQUAL, 0, len(body), number), *body]
    for number in _ABSENT:
        steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    return [*steps, allow]


def _serve(listener: int, stop: int, judge: Judge) -> None:
    import fcntl

    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # or an answer may get lost
    syscalls, waiting = _by_number(), select.poll()
    waiting.register(listener, select.POLLIN)
    waiting.register(stop, select.POLLIN)
    try:
        while waiting.poll() == [(listener, select.POLLIN)]:
            with contextlib.suppress(FileNotFoundError):  # its caller has ended
                fcntl.ioctl(listener, _RECEIVE, message := bytearray(_NOTIFICATION.size))
                key, thread, number, *arguments = _NOTIFICATION.unpack(message)
                error = _verdict(thread, syscalls[number], arguments, judge)
                answer = struct.pack("=QqiI", key, 0, -error, 0 if error else _CONTINUE)
                fcntl.ioctl(listener, _SEND, answer)
    finally:
        os.close(listener)  # so that nothing waits for an answer


def _verdict(thread: int, syscall: _Syscall, arguments: list[int], judge: Judge) -> int:
    try:
        attempts = [_attempt(thread, each, arguments) for each in syscall.operands]
        return next(filter(None, map(judge, attempts)), 0)
    except (OSError, OverflowError):  # such as of a process that hides its memory
        return errno.EACCES


def _attempt(thread: int, operand: _Operand, arguments: list[int]) -> Attempt:
    if operand.act is Act.SIGNAL:
        return Attempt(Act.SIGNAL, str(_as_int(arguments[0])), False)
    process = f"/proc/{thread}/"
    address = operand.path is not None and arguments[operand.path]
    path = _text_at(process, address) if address else ""
    if own := next(filter(path.startswith, _OWN_FILES), None):
        path = process + _OWN_FILES[own] + path.removeprefix(own)
    elif not path.startswith("/"):
        folder = _AT_FDCWD if operand.folder is None else _as_int(arguments[operand.folder])
        start = os.readlink(process + ("cwd" if folder == _AT_FDCWD else f"fd/{folder}"))
        path = os.path.join(process, start, path) if path else os.path.join(process, start)
    is_link_meant = operand.flags is not None and arguments[operand.flags] & _AT_SYMLINK_NOFOLLOW
    return Attempt(operand.act, path, operand.follows and not is_link_meant)


def _text_at(process: str, address: int) -> str:
    memory = os.open(f"{process}mem", os.O_RDONLY)
    try:
        return os.fsdecode(os.pread(memory, _PATH_MAX, address).partition(b"\0")[0])
    finally:
        os.close(memory)


def _as_int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31
