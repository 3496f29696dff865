"""A process and its descendants, as /proc shows them. Any of them may end at any time."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

# Places in what `stat_of` returns. A pair has a process's own figure, and that of ended children.
FAULTS, USER, SYSTEM, THREADS = (7, 8), (11, 13), (12, 14), 17


def stat_of(folder: str) -> list[bytes]:
    """Return the fields after the name, for the folder of a process or a thread in /proc."""
    try:
        with open(f"{folder}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def tree_of(pid: int) -> list[int]:
    """Parents come before their children."""
    found = [pid]
    for parent in found:
        with contextlib.suppress(OSError):
            for path in Path(f"/proc/{parent}/task").glob("*/children"):
                found += map(int, path.read_text().split())
    return found


def send_signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
