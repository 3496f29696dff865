"""The search for one size's kernel. It stores nothing, so it can run wherever there is a runner."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..gemm import Size
from .backend import KernelRunner, read_kernel, spell
from .trials import Trial

_MAX_TRIALS = 200  # in one run; what a small size leaves over goes to the others
_FINALISTS = 16
_FINAL_SHARE = 0.35  # of the time
_QUICK_CALL = 0.25  # of the time


@dataclass(frozen=True)
class Job:
    size: Size
    seconds: float
    times: Mapping[str, float]  # of earlier trials
    hints: Sequence[tuple[Size, str]]  # the winners of similar sizes
    incumbent: str | None  # the stored winner, which joins the final race


@dataclass(frozen=True)
class Finding:
    kernel: str | None  # None if no kernel works
    seconds: float = math.inf
    spread: float = 0.0  # how far its usual time was above its best
    gap: str = ""  # which kernels could not be tried, and why
    lost_share: float = 0  # of the search's time, to a busy machine


def search_size(
    job: Job, runner: KernelRunner[Any], record: Callable[[str, Trial], None]
) -> Finding:
    """Each trial goes to `record` as soon as it has ended."""
    winners = [(size, read_kernel(runner.kind, text)) for size, text in job.hints]
    candidates = runner.candidates(job.size, winners)
    start = time.monotonic()  # only now, as listing a GPU's candidates also makes its operands

    from .search import propose, shortlist  # late, as it loads numpy

    space, hints = candidates.space, candidates.hints
    times = {read_kernel(runner.kind, text): seconds for text, seconds in job.times.items()}
    seeded = [job.incumbent and read_kernel(runner.kind, job.incumbent), runner.fallback]
    seeded = [*dict.fromkeys(filter(None, seeded))]
    # Making large operands can use up the time. One kernel alone would then win, however poor.
    guesses = [*itertools.islice(space.starts(), 2)]
    openers = [*guesses[:1], *hints[:1], *guesses[1:]]
    lost: list[float] = []
    for kernel in itertools.islice(propose(space, times, seeded + openers + hints), _MAX_TRIALS):
        best = min(times.values(), default=math.inf)
        is_late = time.monotonic() > start + job.seconds * (1 - _FINAL_SHARE)
        is_owed = kernel in seeded or (kernel in openers and best < job.seconds * _QUICK_CALL)
        if is_late and best < math.inf and not is_owed:
            break
        record(spell(kernel), trial := runner.trial(job.size, kernel, best))
        times[kernel] = trial.seconds
        lost.append(trial.lost_share)
    finding = Finding(None, gap=candidates.gap, lost_share=statistics.fmean(lost or [0]))
    if not (working := shortlist(space, times)):
        return finding
    # Trials ran one after another, so drift had a say in them. A race takes that out.
    seconds = max(0, min(job.seconds * _FINAL_SHARE, start + job.seconds - time.monotonic()))
    affordable = max(1, int(seconds / (8 * times[working[0]])))
    defenders = [each for each in seeded if times[each] < math.inf]
    finalists = [*dict.fromkeys(defenders + working[: min(_FINALISTS, affordable)])]
    favourite = len(defenders) - 1 if defenders else None
    if not (winner := runner.race(job.size, finalists, seconds, favourite)):
        return finding
    kernel = spell(finalists[winner.at])
    return replace(finding, kernel=kernel, seconds=winner.seconds, spread=winner.spread)
