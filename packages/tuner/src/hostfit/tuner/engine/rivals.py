"""Times rivals side by side, so that a machine's drift favours none.

This file imports nothing of hostfit's, as a program's own Python runs it too.
"""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Sequence

Timer = Callable[[int], float]  # makes that many calls, and returns the seconds for one

BATCH_SECONDS = 2e-4  # far above the clock's resolution, and short enough to miss interruptions
_SETTLE_SECONDS = 0.03  # for which idle threads of OpenMP and OpenBLAS keep a core busy


def batch_for(timer: Timer, seconds: float = BATCH_SECONDS) -> int:
    """Return how many calls make one sample. This also warms the caches."""
    return max(1, round(seconds / max(timer(1), 1e-8)))


def interleaved(
    timers: Sequence[Timer],
    seconds: float,
    least_rounds: int,
    most_rounds: float = math.inf,
    *,
    pools: Sequence[int] = (),
    batch_seconds: float = BATCH_SECONDS,
) -> list[list[float]]:
    """Return each timer's samples, one from each shuffled round.

    `pools` numbers the pool of threads that each timer uses. Two pools would disturb each other,
    so each then takes all its turns in a row.
    """
    deadline, shuffle = time.monotonic() + seconds, random.Random(0).shuffle
    is_quick = bool(pools) or batch_for(timers[0], batch_seconds) > 1
    batches = [batch_for(timer, batch_seconds) if is_quick else 1 for timer in timers]
    samples: list[list[float]] = [[] for _ in timers]
    order, awake = list(range(len(timers))), None
    while len(samples[0]) < (most_rounds if time.monotonic() < deadline else least_rounds):
        shuffle(order)
        for at in sorted(order, key=pools.__getitem__) if pools else order:
            if pools and pools[at] != awake:
                awake, best = pools[at], _alone(timers[at], batches[at])
                if len(set(pools)) == len(pools):  # or only some would get a best of several
                    samples[at].append(best)
                    continue
            if min(samples[at][:1], default=math.inf) < 10 * BATCH_SECONDS:
                timers[at](1)  # brings back its own code and packed blocks
            samples[at].append(timers[at](batches[at]))
    return samples


def _alone(timer: Timer, calls: int) -> float:
    """Let another pool's threads go to sleep, wake this one's, and take its best of several."""
    time.sleep(_SETTLE_SECONDS)
    deadline, seconds = time.monotonic() + _SETTLE_SECONDS, timer(calls)
    while time.monotonic() < deadline:
        seconds = min(seconds, timer(calls))
    return seconds
