"""The search over a whole workload: which size is next, for how long, and what is stored.

An *executor* takes jobs from a `Tuning` until none is left, and tells it of each trial and finding.
"""

import math
import statistics
import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..errors import TunerError
from ..gemm import Size
from ..pipeline.stages import RunningStage
from . import budget
from .backend import KernelRunner
from .size_search import Finding, Job, search_size
from .trials import Store, Trial, Verdict, Winner

_HINTS = 2
_SHORTEST = 0.5  # the seconds of a search that is worth starting
_LARGER = 1.4  # a budget this much larger than a winner's makes its search go on
_MOST_LOST = 0.4  # of a search's time, to a busy machine
_ATTEMPTS = 3  # a size that was lost this often may be what ends its workers


def search_here(runner: KernelRunner[Any], tuning: "Tuning") -> None:
    """The executor for one machine."""
    runner.warm_up(tuning.waiting)
    while job := tuning.next_job():
        tuning.finish(job.size, search_size(job, runner, partial(tuning.record, job.size)))


class Tuning:
    def __init__(
        self,
        weights: Mapping[Size, float],
        seconds: float | None,
        store: Store,
        stage: RunningStage,
        incumbents: Mapping[Size, str],
        is_on_gpu: bool = False,
    ) -> None:
        """`weights` are in the order in which to tune, and `incumbents` are from earlier runs."""
        self._weights, self._store, self._incumbents = weights, store, incumbents
        self.stage, self._is_on_gpu = stage, is_on_gpu
        count = max(len(weights), 1)
        self._effort = (
            seconds or min(budget.SECONDS_PER_SIZE * count, budget.MOST_SECONDS)
        ) / count
        stored = {size: store.winner(str(size)) for size in weights}
        self._winners = {size: winner for size, winner in stored.items() if winner}
        self.waiting = deque(
            size
            for size, each in stored.items()
            if not each or each.effort * _LARGER < self._effort
        )
        self.unfinished: list[Size] = []
        self.hindered: list[Size] = []  # whose search lost much of its time to a busy machine
        self.trials_run, self.trials_reused = 0, sum(store.count(str(size)) for size in weights)
        self._known = budget.Neighbours([*incumbents, *self._winners])
        self._weight_left = sum(weights[size] for size in self.waiting)
        # A budget that was given is used in full. The default is done sooner with more workers.
        self._work_left = math.inf if seconds else budget.default_work(self.waiting, is_on_gpu)
        given = self._effort * len(self.waiting)
        self._total = given if seconds else min(self._work_left, budget.MOST_SECONDS)
        self._deadline = math.inf
        self._ends: dict[Size, float] = {}  # when each running job is due
        self._best: dict[Size, float] = {}  # and its best time so far
        self._spreads: list[float] = []
        self._losses = Counter[Size]()

    @property
    def is_over(self) -> bool:
        return not self.waiting and not self._ends

    @property
    def noise(self) -> float | None:
        """How far a kernel's usual time was above its best, in the middle size."""
        return round(statistics.median(self._spreads), 3) if self._spreads else None

    def next_job(self, workers: int = 1) -> Job | None:
        """Its time is a share of what the workers have left. The first job starts the clock."""
        now = time.monotonic()
        grace = _SHORTEST if self._deadline == math.inf else 0  # so any budget gets somewhere
        self._deadline = min(self._deadline, now + self._total)
        left = self._deadline - now + grace
        while self.waiting:
            size = self.waiting.popleft()
            part = self._weights[size] / max(self._weight_left, self._weights[size])
            self._weight_left -= self._weights[size]
            if left < max(budget.least_seconds(size, self._is_on_gpu), _SHORTEST / 2):
                self.unfinished.append(size)
                continue
            free = left * workers - sum(max(0, end - now) for end in self._ends.values())
            seconds = min(max(min(free, self._work_left) * part, _SHORTEST), left)
            self._work_left -= seconds
            times = self._store.times(str(size))
            self._ends[size], self._best[size] = now + seconds, min([math.inf, *times.values()])
            self._show(size)
            hints = [(each, self._kernel(each)) for each in self._known.nearest(size, _HINTS)]
            return Job(size, seconds, times, hints, self._incumbents.get(size))
        return None

    def record(self, size: Size, kernel: str, trial: Trial) -> None:
        self._store.add(str(size), kernel, trial)
        self.trials_run += 1
        self._best[size] = min(self._best[size], trial.seconds)
        if trial.verdict is Verdict.OK:
            self.stage.log(f"{size}: {gflops(size, trial.seconds)} GFLOP/s {kernel}")
        else:
            self.stage.log(f"{size}: {trial.verdict.value} {kernel}: {trial.detail}")
        self._show(size)

    def finish(self, size: Size, finding: Finding) -> None:
        self._end(size)
        if finding.gap:
            self.stage.notice(f"{size}: {finding.gap}")
        if not finding.kernel:
            count = self._store.count(str(size))
            raise TunerError(
                f"none of the {count} kernels tried for {size} works. "
                "The stage's log has each one's fault."
            )
        effort = self._effort
        if finding.lost_share > _MOST_LOST:  # so that the next run goes on with it
            effort *= 1 - finding.lost_share
            self.hindered.append(size)
        self._winners[size] = winner = Winner(finding.kernel, finding.seconds, effort)
        self._store.set_winner(str(size), winner)
        self._known.add(size)
        self._spreads.append(finding.spread)
        self.stage.log(f"{size}: winner, {gflops(size, winner.seconds)} GFLOP/s {winner.candidate}")

    def give_back(self, size: Size) -> None:
        """Its worker is gone. The trials that arrived are kept, and another goes on from them."""
        self._end(size)
        self._losses[size] += 1
        if self._losses[size] < _ATTEMPTS:
            self.waiting.appendleft(size)
            self._weight_left += self._weights[size]
        else:
            self.unfinished.append(size)
            self.stage.notice(f"{size} is left out, as {_ATTEMPTS} workers were lost on it.")

    def winners(self) -> Iterable[tuple[Size, str, float]]:
        """Yield kernels and seconds. A size whose search was cut off gets its best trial so far."""
        for size in self._weights:
            if winner := self._winners.get(size):
                yield size, winner.candidate, winner.seconds
            elif size not in self._incumbents:
                times = self._store.times(str(size))
                if (best := min(times.values(), default=math.inf)) < math.inf:
                    yield size, min(times, key=times.__getitem__), best

    def history(self, size: Size) -> list[tuple[int, float]]:
        """Return each trial that set a new best, as its number and GFLOP/s, and then the last."""
        best, steps, count = math.inf, [], 0
        for count, seconds in enumerate(self._store.times(str(size)).values(), 1):
            if seconds < best:
                steps.append((count, gflops(size, best := seconds)))
        return steps + [(count, speed) for _, speed in steps[-1:]]

    def _end(self, size: Size) -> None:
        self._work_left += self._ends.pop(size) - time.monotonic()
        del self._best[size]

    def _kernel(self, size: Size) -> str:
        winner = self._winners.get(size)
        return winner.candidate if winner else self._incumbents[size]

    def _show(self, size: Size) -> None:
        now, best = time.monotonic(), self._best[size]
        work = self._work_left + sum(end - now for end in self._ends.values())
        left = max(0, min(self._deadline - now, work / len(self._ends)))
        spent = now - (self._deadline - self._total)
        text = f"{size}, best {gflops(size, best):.1f} GFLOP/s" if best < math.inf else str(size)
        self.stage.observer.progress(spent, spent + left, f"{text}, {left:.0f} s left")


def gflops(size: Size, seconds: float) -> float:
    return round(size.flops / seconds / 1e9, 3)
