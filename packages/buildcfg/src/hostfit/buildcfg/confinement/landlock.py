"""Has the kernel refuse writes outside some folders, for a thread and all that it starts.

Landlock does not cover modes, owners, times or extended attributes.
"""

import contextlib
import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

from .libc import call, forbid_new_privileges

OLDEST_ABI = 2  # Linux 5.19. Before it, no file can move to another folder, as downloads must.
_TRUNCATE_ABI = 3
SIGNAL_ABI = 6

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on x86-64 and aarch64 alike
_ASK_VERSION = _PATH_BENEATH = 1
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # REMOVE_*, MAKE_* and REFER
_SCOPE_SIGNAL = 1 << 1


def usable_abi() -> int:
    """Return the version of this kernel's Landlock, or 0 if it cannot be used."""
    if sys.platform != "linux":
        return 0
    try:
        abi = call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0
    return abi if abi >= OLDEST_ABI else 0


def restrict_thread(abi: int, folders: Iterable[Path], devices: Iterable[Path]) -> None:
    """Allow any change under `folders`, and writing to `devices`. It cannot be undone."""
    changes = _WRITE_FILE | _CHANGE_FOLDER | (_TRUNCATE if abi >= _TRUNCATE_ABI else 0)
    # An older kernel accepts the fields that it does not know, as long as they are zero.
    handled = struct.pack("=QQQ", changes, 0, _SCOPE_SIGNAL if abi >= SIGNAL_ABI else 0)
    ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    try:
        for folder in folders:
            _allow(ruleset, folder, changes)
        for device in devices:
            with contextlib.suppress(OSError):
                _allow(ruleset, device, _WRITE_FILE)
        forbid_new_privileges()
        call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, access: int) -> None:
    place = os.open(path, os.O_PATH)
    try:
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, place), 0)
    finally:
        os.close(place)
