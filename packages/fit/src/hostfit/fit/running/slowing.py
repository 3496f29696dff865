"""Slows a run to about half its speed, which shows what in its output follows the clock."""

import signal
import time

from hostfit.processes.trees import send_signal, tree_of

_PAUSE_SECONDS = 0.02


def hold_up(keeper: int) -> float:
    """Stop the keeper's descendants for a moment, and return when to do so again."""
    pids = tree_of(keeper)[1:]
    try:
        send_signal(pids, signal.SIGSTOP)
        time.sleep(_PAUSE_SECONDS)
    finally:
        send_signal(pids[::-1], signal.SIGCONT)
    return time.monotonic() + _PAUSE_SECONDS * 2 / 3
