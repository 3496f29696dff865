"""Reads a *comparison*: a run in which the kernels and the BLAS share the calls of each size.

Both sides then meet the same caches and the same noise. `way_to_compare` in `blas/c/interpose.c`
deals the calls out, and checks one in 16.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from ..gemm import Size
from .ledger import CallKey, Handling, Trace, Traced
from .rules import FASTER, Served, where_won

COMPARING = "HOSTFIT_GEMM_COMPARE"  # the variable that asks for one
_ENOUGH = 4  # calls on each side


class Comparison:
    def __init__(self, traces: Sequence[Trace]) -> None:
        """The first is of the program as it comes, and the others of other numbers of threads."""
        self.rows = [row for trace in traces for row in trace.rows]
        self._usual = {row.key for row in traces[0].rows}

    @property
    def differing(self) -> list[Size]:
        return [row.size for row in self.rows if row.handling is Handling.DIFFERED]

    @cached_property
    def ratios(self) -> dict[Size, float]:
        """How much faster the kernels are at each size, in the program as it comes."""
        sums: dict[Size, list[float]] = defaultdict(lambda: [0, 0])
        for key in self._usual & self._seconds.keys():
            sums[key.size] = [
                a + b for a, b in zip(sums[key.size], self._seconds[key], strict=True)
            ]
        return {size: theirs / ours for size, (theirs, ours) in sums.items()}

    def where_faster(self) -> list[Served]:
        ratios: dict[tuple[Size, bool], dict[int, float]] = defaultdict(dict)
        for (size, is_batch, threads, _), (theirs, ours) in self._seconds.items():
            ratios[size, is_batch][threads] = theirs / ours
        return [
            served
            for (size, is_batch), by_threads in ratios.items()
            for served in where_won(size, by_threads, is_batch=is_batch)
        ]

    def where_slower(self) -> list[Served]:
        """Return the refusals of those that lost over enough calls to be believed."""
        return [
            Served(size, threads, threads, is_batch, is_refused=True)
            for (size, is_batch, threads, _), ratio in self.sure_ratios.items()
            if ratio <= FASTER
        ]

    @cached_property
    def sure_ratios(self) -> dict[CallKey, float]:
        served = Counter[CallKey]()
        for row in self.rows:
            served[row.key] += row.served
        timings = self._seconds.items()
        return {key: theirs / ours for key, (theirs, ours) in timings if served[key] >= _ENOUGH}

    @cached_property
    def _seconds(self) -> dict[CallKey, tuple[float, float]]:
        """What all calls of a key would take with the BLAS, and with the kernels."""
        keys: dict[CallKey, list[Traced]] = defaultdict(list)
        for row in self.rows:
            keys[row.key].append(row)
        found = {}
        for key, rows in keys.items():
            handled = {each: [row for row in rows if row.handling is each] for each in Handling}
            checked, duplicates = handled[Handling.AGREED], handled[Handling.SERVED_A_DUPLICATE]
            theirs, ours = handled[Handling.FORWARDED], handled[Handling.SERVED]
            if not (theirs and ours):
                # Too few calls to share. In a check the kernels go first, and warm the caches.
                theirs, ours = checked, duplicates
            if checked and theirs and ours:
                products = _products(rows) - _products(duplicates)
                found[key] = products * _seconds_each(theirs), products * _seconds_each(ours)
        return found


def _products(rows: Sequence[Traced]) -> int:
    return sum(row.calls * row.batch for row in rows)


def _seconds_each(rows: Sequence[Traced]) -> float:
    return max(sum(row.usual_seconds for row in rows) / _products(rows), 1e-9)
