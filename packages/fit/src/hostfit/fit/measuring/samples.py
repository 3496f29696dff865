"""Reads from /proc, again and again, what the processes of a run have used so far."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hostfit.processes.trees import FAULTS, SYSTEM, THREADS, USER, stat_of, tree_of

_INTERVAL = 0.025
_MOST_OF_A_CORE = 0.04  # for sampling
_FIRST_MAPS_INTERVAL, _LAST_MAPS_INTERVAL = 0.02, 1.0


class Sample(NamedTuple):
    """All but the time are sums since the run began, and all but the faults are seconds."""

    time: float
    user: float
    system: float
    faults: float
    parallel: float  # with several threads of one process wanting to run
    products: float
    allocating: float


class Sampler:
    def __init__(self, products: Callable[[], float], allocating: Callable[[], float]) -> None:
        self._products, self._allocating = products, allocating
        self.samples: list[Sample] = []
        self.mapped: set[str] = set()  # files, such as libraries
        self._parallel = self._next_maps = 0.0

    def look(self, keeper: int) -> float:
        """Take a sample of the keeper's descendants, and return when to take the next."""
        now, cost, pids = time.monotonic(), -time.thread_time(), tree_of(keeper)
        stats = {pid: fields for pid in pids if (fields := stat_of(f"/proc/{pid}"))}
        theirs = [fields for pid, fields in stats.items() if pid != keeper]
        faults, user, system = (
            sum(int(each[own]) for each in theirs)
            + sum(int(each[ended]) for each in stats.values())
            for own, ended in (FAULTS, USER, SYSTEM)
        )
        if self.samples and any(_is_parallel(pid) for pid in stats if int(stats[pid][THREADS]) > 1):
            self._parallel += now - self.samples[-1].time
        tick = 1 / os.sysconf("SC_CLK_TCK")
        inner = self._products(), self._allocating()
        self.samples.append(Sample(now, user * tick, system * tick, faults, self._parallel, *inner))
        cost += time.thread_time()
        if now >= self._next_maps:
            self._read_maps(pids[1:])
            age = now - self.samples[0].time
            self._next_maps = now + min(max(age / 4, _FIRST_MAPS_INTERVAL), _LAST_MAPS_INTERVAL)
        return now + max(_INTERVAL, cost / _MOST_OF_A_CORE)

    def _read_maps(self, pids: list[int]) -> None:
        for pid in pids:
            with contextlib.suppress(OSError):
                paths = set(re.findall(rb" (/.*)", Path(f"/proc/{pid}/maps").read_bytes()))
                self.mapped.update(map(os.fsdecode, paths))


def _is_parallel(pid: int) -> bool:
    running = 0
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            if (running := running + (stat_of(f"/proc/{pid}/task/{thread}")[:1] == [b"R"])) > 1:
                return True
    return False
