"""Takes only timings during which this process's threads had the CPUs that they wanted.

A timing is *disturbed* if a thread *waited*: it could have run, and something else had the CPU.
This file imports nothing of hostfit's, as a program's own Python runs it too.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import resource
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

_CLEAN = 0.03  # the share of a timing for which a thread may wait
# A long call on a shared machine is never clean, so after some tries the least disturbed will do.
_TOLERABLE, _TRIES = 0.15, 3
_WAKING_SECONDS = 1e-4  # even an idle CPU takes up to this long to start a thread that slept
# Time that is lost to repeats is a debt, which a good timing repays at so many times its length.
_MOST_DEBT_SECONDS, _REPAYMENT = 20.0, 10


class TooBusy(Exception):
    """It is no TunerError, so that nothing takes it for the fault of a kernel or of a change."""

    exit_status = 1

    @classmethod
    def after(cls, share: float, what: str) -> TooBusy:
        return cls(
            f"The machine is too busy to time anything: again and again, {what} waited for a CPU, "
            f"at last for {share:.0%} of the time. No disturbed timing was kept. Run the same "
            "command when the machine is quiet, or on CPUs that are free (taskset), and it goes on "
            "from here. To take the timings as they come, give --allow-busy."
        )


class Scheduling(NamedTuple):
    """What the kernel has counted for one thread. A wait is counted only once it has ended."""

    waiting_seconds: float = 0
    arrivals: int = 0  # on a CPU

    @classmethod
    def of(cls, folder: str) -> Scheduling:
        """`folder` is the thread's in /proc. A kernel that keeps no such counts gives zeros."""
        _, waiting, arrivals = _read(f"{folder}/schedstat").split() or (0, 0, 0)
        return cls(int(waiting) / 1e9, int(arrivals))

    def waited_since(self, earlier: Scheduling) -> float:
        waking = (self.arrivals - earlier.arrivals) * _WAKING_SECONDS
        return max(0, self.waiting_seconds - earlier.waiting_seconds - waking)


class Waiting:
    """Tells how long this process's threads have waited since it was made."""

    def __init__(self) -> None:
        self._own = threading.get_native_id()
        others = (each for each in _threads() if each != self._own)
        self._others = {each: (_scheduling(each), _cpu_seconds(each)) for each in others}
        self._scheduling, self._sleeps = _scheduling(self._own), _sleeps()
        self._cpu_seconds, self._start = time.thread_time(), time.perf_counter()

    def read(self) -> tuple[float, float]:
        """Return the seconds so far, and the share of them that the worst-off thread waited."""
        seconds = time.perf_counter() - self._start
        if not self._scheduling.arrivals:  # this kernel does not say
            return seconds, 0
        cpu_seconds = time.thread_time() - self._cpu_seconds
        # Without a sleep all the rest is waiting, also what a hypervisor or a quota has taken.
        if _sleeps() == self._sleeps:
            waits = [seconds - cpu_seconds]
        else:
            waits = [_scheduling(self._own).waited_since(self._scheduling)]
        for thread in _threads():
            if thread != self._own:
                scheduling, used = self._others.get(thread, (Scheduling(), 0))
                if _is_waiting_now(thread):
                    waits.append(seconds - (_cpu_seconds(thread) - used))
                else:
                    waits.append(_scheduling(thread).waited_since(scheduling))
        return seconds, min(max(0, *waits) / seconds, 1)


class Stopwatch:
    def __init__(self, allow_busy: bool, on_repeat: Callable[[float], None] | None = None) -> None:
        """`on_repeat` hears of the seconds that each disturbed timing has cost."""
        self._allow_busy, self._on_repeat = allow_busy, on_repeat
        self._debt = self.lost_seconds = 0.0

    def undisturbed(self, timer: Callable[[int], float]) -> Callable[[int], float]:
        """Wrap a timer of some number of calls."""
        return lambda calls: self.time(lambda: timer(calls))

    def time(self, timing: Callable[[], float]) -> float:
        """Return what a timing gives when it is not disturbed. Raises TooBusy."""
        if self._allow_busy:
            return timing()
        least = math.inf, math.inf  # the share and the result of the least disturbed try
        for tries in itertools.count(1):
            start, waiting = time.monotonic(), Waiting()
            result = timing()
            seconds, share = waiting.read()
            least = min(least, (share, result))
            if least[0] <= (_TOLERABLE if tries >= _TRIES else _CLEAN):
                break
            self._debt += (lost := time.monotonic() - start)
            self.lost_seconds += lost
            if self._debt > _MOST_DEBT_SECONDS and tries >= _TRIES:
                self._debt = 0
                raise TooBusy.after(share, "a thread that was being timed")
            if self._on_repeat:
                self._on_repeat(lost)
        self._debt = max(0, self._debt - _REPAYMENT * seconds)
        return least[1]


def _threads() -> list[int]:
    with contextlib.suppress(OSError):
        return [*map(int, os.listdir("/proc/self/task"))]
    return []


def _scheduling(thread: int) -> Scheduling:
    return Scheduling.of(f"/proc/self/task/{thread}")


def _sleeps() -> int:
    """Return how often the calling thread has given its CPU up."""
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw


def _cpu_seconds(thread: int) -> float:
    """Unlike /proc's, this clock is up to date. Its number is as pthread_getcpuclockid makes it."""
    with contextlib.suppress(OSError):  # it may end at any time
        return time.clock_gettime(~thread << 3 | 6)
    return 0


def _is_waiting_now(thread: int) -> bool:
    """Tell whether it can run, and has not run while its state was read."""
    before = _cpu_seconds(thread)
    state = _read(f"/proc/self/task/{thread}/stat").rpartition(b")")[2].split()[:1]
    return state == [b"R"] and _cpu_seconds(thread) == before


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read(1024)
    return b""
