"""Files and folders that only their owner can read, for whatever may hold a user's secrets.

A command line, a program's output and a log all may.
"""

import contextlib
import os
import stat
from pathlib import Path


def private_folder(path: Path) -> Path:
    """Make a folder of hostfit's own, or close one that is there. Its parents stay as they are."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    _close_to_others(path)
    return path


def private_file(path: Path) -> Path:
    """Make an empty file to write to, or close one that is there, keeping what it holds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    _close_to_others(path)
    return path


def _close_to_others(path: Path) -> None:
    mode = path.stat().st_mode
    if mode & 0o077 and (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):  # and so not /dev/null
        # It may be another user's, or on a file system that is read-only or has no modes.
        with contextlib.suppress(OSError):
            os.chmod(path, stat.S_IMODE(mode) & ~0o077)
