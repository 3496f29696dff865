"""What is gained at each number of *rows*, which are the n of a layer's size."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..doors.ledger import Traced
from ..doors.rules import FASTER, Served
from ..gemm.products import MAX_DIMENSION

_SHOWN = [2**power for power in range(13)]
_LEAST_SEEN = 0.02  # of the time of the heaviest rows; a model's head gets other rows than its body
_FEWEST_TO_GO_ON = 64  # below that, kernels still change their form with the rows


def open_ended(stretches: Sequence[Served], ratios: Mapping[int, float]) -> list[Served]:
    """Let the stretch that has the most rows that were timed go on, if the gain will last.

    With many rows, each side's time is a fixed cost and one for each row. So the ratio goes with
    1 / rows, and two of them tell where it ends. Two pairs are asked, as one timing may be off.
    """
    last = max(ratios)
    earlier = sorted(each for each in ratios if 2 * each <= last)[-2:]
    if last < _FEWEST_TO_GO_ON or not earlier:
        return [*stretches]
    limit = max(ratios[last] - (ratios[n] - ratios[last]) * n / (last - n) for n in earlier)
    return [
        replace(each, last=replace(each.last, n=MAX_DIMENSION))
        if each.last and each.last.n == last and limit > FASTER
        else each
        for each in stretches
    ]


class LayerGains(NamedTuple):
    """Those of all layers that have one shape."""

    seconds: float  # that the program spent in them
    calls: Sequence[Traced]  # that show which rows it gave them
    ratios: Mapping[int, float]  # by the rows that were timed
    stretches: Sequence[Served]

    def at(self, rows: int) -> float:
        if not any(each.size.n <= rows <= (each.last or each.size).n for each in self.stretches):
            return 1
        return self.ratios[min(self.ratios, key=lambda each: abs(each - rows))]


def gains_by_rows(layers: Iterable[LayerGains]) -> dict[str, object] | None:
    """Return it in the types of JSON. Each shape counts with the time that it took."""
    if not (layers := [each for each in layers if each.seconds > 0]):
        return None
    total = sum(each.seconds for each in layers)
    gains = {n: total / sum(each.seconds / each.at(n) for each in layers) for n in _SHOWN}
    seen = defaultdict[int, float](float)
    for call in (call for each in layers for call in each.calls):
        seen[call.size.n] += call.seconds
    return {
        "seen": sorted(rows for rows in seen if seen[rows] >= _LEAST_SEEN * max(seen.values())),
        "gains": [{"rows": rows, "ratio": round(gain, 3)} for rows, gain in gains.items()],
    }
