"""Finds the processes that a command has led to, by a *mark*: a text in their environment.

That holds even for a server that has left its parent and its session.
"""

import contextlib
import os
import signal
import time
from pathlib import Path

_MOST_ROUNDS, _PAUSE_SECONDS = 50, 0.01


def has_mark(process: str, mark: str) -> bool:
    return os.fsencode(mark) in _read(process, "environ")


def end_marked(mark: str) -> None:
    for _ in range(_MOST_ROUNDS):
        is_settled = True
        for process in (path.name for path in Path("/proc").glob("[0-9]*")):
            environ = _read(process, "environ")
            if os.fsencode(mark) in environ:
                is_settled = False  # it may have forked since
                with contextlib.suppress(OSError):
                    os.kill(int(process), signal.SIGKILL)
            elif not environ and (_is_starting(process) or has_mark(process, mark)):
                is_settled = False
        if is_settled:
            return
        time.sleep(_PAUSE_SECONDS)


def _is_starting(process: str) -> bool:
    """During exec, a process has memory but no environment or arguments yet."""
    return not _read(process, "cmdline") and b"VmSize" in _read(process, "status")


def _read(process: str, name: str) -> bytes:
    try:
        return Path("/proc", process, name).read_bytes()
    except OSError:
        return b""
