"""Tells how much of a run was lost because other programs had the CPUs.

Threads also wait for each other, for their own load, and under a quota. That is the command's own
doing, and a fit must see it. So waiting counts only while no CPU is idle, and only for as long as
other programs computed meanwhile.
"""

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hostfit.processes.stopwatch import Scheduling
from hostfit.processes.trees import SYSTEM, USER, stat_of, tree_of

MOST_LOST = 0.15  # of a run's time; with more it is disturbed
_INTERVAL = 0.08
_LEAST_SECONDS = 0.1  # the kernel counts processor time in steps of 10 ms
_FREE = 0.4  # of a CPU; with less to be had, there is none


class _Cpu(NamedTuple):
    """Its seconds so far."""

    idle: float
    computing: float
    yielding: float  # of those, for programs that have lowered their priority


class _Reading(NamedTuple):
    wall: float
    own: float  # the processor time of hostfit and of all that it has started
    cpus: Mapping[int, _Cpu]


class Contention:
    def __init__(self, *, any_moment_counts: bool = False) -> None:
        """A metric may time a short moment. Then it matters too whether any CPU was to be had."""
        self._any_moment_counts = any_moment_counts
        self._first = self._last = _read(())
        self._threads: dict[int, Scheduling] = {}
        self._waited = self._taken = self._shut_out = 0.0

    def look(self, roots: Collection[int]) -> None:
        """Call it often, as a thread's counts end with it. `roots` are children of hostfit's."""
        if time.monotonic() < self._last.wall + _INTERVAL:
            return
        pids = [pid for each in roots for pid in tree_of(each)]
        waits = self._waits(pids)
        before, now = self._last, _read(pids)
        self._last, wall, own = now, now.wall - before.wall, now.own - before.own
        # A command may confine itself, and then another CPU is of no use to it.
        threads = [each for each in waits if waits[each]] or waits.keys() - set(roots) or waits
        cpus = [n for n in _allowed(threads) if n in now.cpus and n in before.cpus]
        idle, computing, yielding = (
            sum(now.cpus[n][at] - before.cpus[n][at] for n in cpus) for at in range(3)
        )
        if cpus and idle < _FREE * wall:
            self._taken += computing - own
            self._waited += sum(waits.values())
            if self._any_moment_counts and computing - yielding - own > (len(cpus) - _FREE) * wall:
                self._shut_out += wall

    @property
    def lost_share(self) -> float:
        """Of the run's time, or of its processor time if it keeps several CPUs at work."""
        lost, first, last = min(self._waited, self._taken), self._first, self._last
        wall = last.wall - first.wall
        shares = [(lost, max(wall, last.own - first.own)), (self._shut_out, wall)]
        return min(1, max(part / whole if part > _LEAST_SECONDS else 0 for part, whole in shares))

    def _waits(self, pids: Iterable[int]) -> dict[int, float]:
        """Return each thread's since the last look."""
        earlier, self._threads = self._threads, {}
        for pid in pids:
            with contextlib.suppress(OSError):  # it may end at any time
                folders = Path(f"/proc/{pid}/task").iterdir()
                self._threads |= {int(each.name): Scheduling.of(str(each)) for each in folders}
        counts = self._threads.items()
        return {n: each.waited_since(earlier.get(n, Scheduling())) for n, each in counts}


def _allowed(threads: Iterable[int]) -> set[int]:
    cpus: set[int] = set()
    for thread in threads:
        with contextlib.suppress(OSError):
            cpus |= os.sched_getaffinity(thread)
    return cpus


def _read(pids: Iterable[int]) -> _Reading:
    tick, cpus = 1 / os.sysconf("SC_CLK_TCK"), {}
    table = Path("/proc/stat")  # a sandbox may hide it
    for name, *ticks in map(str.split, table.read_text().splitlines() if table.exists() else ()):
        if name.startswith("cpu") and name != "cpu":
            user, nice, system, idle, waiting_for_disks = (int(each) * tick for each in ticks[:5])
            cpus[int(name[3:])] = _Cpu(idle + waiting_for_disks, user + nice + system, nice)
    stats = filter(None, (stat_of(f"/proc/{pid}") for pid in pids))
    running = sum(int(each[at]) for each in stats for at in (*USER, *SYSTEM))
    return _Reading(time.monotonic(), sum(os.times()[:4]) + running * tick, cpus)
