"""Finds the fastest of some rivals, in heats."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .rivals import Timer, interleaved

_LAST_RIVALS = 3


@dataclass(frozen=True)
class Standing:
    at: int  # which timer
    seconds: float  # its best
    handicap: float  # its usual time as a multiple of its rivals' in the same round
    spread: float  # how far its usual time is above its best


def race(timers: Sequence[Timer], seconds: float, favourite: int | None = None) -> list[Standing]:
    """Return the standings, the winner first. Each heat drops the slower half.

    The `favourite` runs in every heat, and wins unless another is clearly ahead in the last.
    """
    deadline, running = time.monotonic() + seconds, list(range(len(timers)))
    dropped: list[Standing] = []
    while True:
        heats = 1 + max(0, math.ceil(math.log2(len(running) / (_LAST_RIVALS + 1))))
        share = (deadline - time.monotonic()) / heats
        standings = _standings(running, interleaved([timers[at] for at in running], share, 1))
        if heats == 1:
            margins = [each.handicap * (0.99 if each.at == favourite else 1) for each in standings]
            return [
                standings[at] for at in sorted(range(len(margins)), key=margins.__getitem__)
            ] + dropped
        kept = standings[: max(_LAST_RIVALS, len(running) // 2)]
        running = [each.at for each in standings if each in kept or each.at == favourite]
        dropped[:0] = [each for each in standings if each.at not in running]


def _standings(running: Sequence[int], samples: Sequence[Sequence[float]]) -> list[Standing]:
    """A best time rewards one lucky moment, and a usual one depends on the load. Both count."""
    rounds = [statistics.median(each) for each in zip(*samples, strict=True)]
    usual_best = statistics.median(map(min, samples))
    standings = []
    for at, own in zip(running, samples, strict=True):
        usual = statistics.median(mine / theirs for mine, theirs in zip(own, rounds, strict=True))
        handicap = usual ** (2 / 3) * (min(own) / usual_best) ** (1 / 3)
        standings.append(Standing(at, min(own), handicap, statistics.median(own) / min(own) - 1))
    return sorted(standings, key=lambda each: each.handicap)
