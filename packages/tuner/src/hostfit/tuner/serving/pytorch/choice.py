"""Which form each layer takes, from its errors and the timings."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...doors.ledger import CallKey, Traced
from ...doors.rules import FASTER_IN_A_SCAN
from ...gemm import Number
from .layers import Allowance, Layer, Recording
from .scan import Rung, Timings

_WORTH_MORE_ROUNDING = 1.05
_WEIGHT_OF_OTHER_ROWS = 0.15  # it settles a near tie: a model that wrote will also read prompts
_OUTLYING = 2  # times the median error
_SPENT_ON_OUTLIERS = 0.02  # of the layers' time


class _Option(NamedTuple):
    type: Number | None  # or the layer is not copied
    error: float
    seconds: float  # of the calls of all layers of its shape


def choose_copies(
    recording: Recording, timings: Timings, allowance: Allowance
) -> list[tuple[Layer, Number]]:
    """Each takes its fastest form. Then those with outlying errors are spared, where that is cheap.

    A few such layers cause much of the change in a model's answer.
    """
    layers, alike = recording.layers, Counter(each.key for each in recording.layers)
    options = [[*_options(each, recording, timings, allowance)] for each in layers]
    chosen = [_fastest(own, each, timings) for own, each in zip(options, layers, strict=True)]
    usual = statistics.median([each.error for each in chosen if each.error] or [0])
    trades = []
    for at, (layer, now) in enumerate(zip(layers, chosen, strict=True)):
        if now.error > _OUTLYING * usual:
            better = (each for each in options[at] if each.error * _OUTLYING <= now.error)
            other = min(better, key=lambda each: each.seconds)
            cost = (other.seconds - now.seconds) / alike[layer.key]
            trades.append((cost / (now.error**2 - other.error**2), at, cost, other))
    seconds = (each.seconds / alike[one.key] for each, one in zip(chosen, layers, strict=True))
    left = _SPENT_ON_OUTLIERS * sum(seconds)
    for _, at, cost, other in sorted(trades):
        if cost <= left:
            chosen[at], left = other, left - cost
    return [(layer, each.type) for layer, each in zip(layers, chosen, strict=True) if each.type]


def as_used(key: CallKey, recording: Recording, timings: Timings) -> Iterator[tuple[Traced, Rung]]:
    """Yield the program's calls that differ from these only in rows, each with the nearest rung."""
    ladder = timings.get(key, {})
    for each in recording.calls:
        if ladder and each.key.with_rows(1) == key:
            yield each, ladder[min(ladder, key=lambda rows: abs(rows - each.size.n))]


def _options(
    layer: Layer, recording: Recording, timings: Timings, allowance: Allowance
) -> Iterator[_Option]:
    """Yield them from the least rounding to the most."""
    used = [*as_used(layer.key, recording, timings)]
    yield _Option(None, 0, sum(row.calls * rung.fastest([None]) for row, rung in used))
    for number in allowance.types_for(layer):
        error, is_lossless = layer.errors.get(number, math.inf), number is layer.lossless
        wins = [rung.ratio(number) > FASTER_IN_A_SCAN for _, rung in used]
        if (error < math.inf if is_lossless else error <= allowance.error) and any(wins):
            seconds = sum(
                row.calls * (rung.ours[number] if has_won else rung.without(number))
                for (row, rung), has_won in zip(used, wins, strict=True)
            )
            yield _Option(number, 0 if is_lossless else error, seconds)


def _fastest(options: list[_Option], layer: Layer, timings: Timings) -> _Option:
    best, least = options[0], math.inf
    for each in options[1:]:
        gains = (max(1, rung.ratio(each.type)) for rung in timings[layer.key].values())
        cost = each.seconds / statistics.geometric_mean(gains) ** _WEIGHT_OF_OTHER_ROWS
        if cost * _WORTH_MORE_ROUNDING < least:
            best, least = each, cost
    return best
