"""Shares the time of a search among sizes."""

import math
from array import array
from collections.abc import Iterable, Mapping

from ..gemm import Call, Size

SECONDS_PER_SIZE, MOST_SECONDS = 8.0, 600.0  # the default budget
_EXACT_FLOPS = 2e11  # in float64, on a machine that has a GPU
_EVEN_SHARE = 0.15  # of the budget, where the workload says where the time goes


def default_work(sizes: Iterable[Size], is_on_gpu: bool = False) -> float:
    """Return one worker's seconds for these. A very large size needs more to be tried at all."""
    return sum(max(SECONDS_PER_SIZE, 4 * least_seconds(size, is_on_gpu)) for size in sizes)


def weights(sizes: Mapping[Size, Call], is_counted: bool) -> dict[Size, float]:
    """Return each size's weight, in the order in which to tune them.

    With counts, the budget follows calls times duration, and the heaviest go first in case it runs
    out. Without, all matter alike: a large one gets more only as its trials take longer, and the
    small go first since they may leave time over.
    """
    if not is_counted:
        order = sorted(sizes, key=lambda size: size.usual_seconds)
        return {size: 1 + math.sqrt(200 * size.usual_seconds) for size in order}
    spent = {size: call.calls * size.usual_seconds for size, call in sizes.items()}
    even = _EVEN_SHARE / (1 - _EVEN_SHARE) * sum(spent.values()) / max(len(spent), 1)
    return {size: spent[size] + even for size in sorted(spent, key=spent.__getitem__, reverse=True)}


def least_seconds(size: Size, is_on_gpu: bool = False) -> float:
    """Return what the shortest search takes: operands, their exact product, and a few calls."""
    # A GPU's calls take next to no time, and the exact product may use all cores.
    return (
        size.flops / _EXACT_FLOPS if is_on_gpu else 6 * size.usual_seconds
    ) + 3e-8 * size.numbers


def shard(sizes: Mapping[Size, Call], is_counted: bool, part: int, parts: int) -> dict[Size, Call]:
    """Deal the sizes out by weight, back and forth, whatever their order. `part` counts from 1."""
    weight = weights(sizes, is_counted)
    order = sorted(sizes, key=lambda size: (-weight[size], str(size)))
    own = {*order[part - 1 :: 2 * parts], *order[2 * parts - part :: 2 * parts]}
    return {size: call for size, call in sizes.items() if size in own}


class Neighbours:
    """Finds the most similar among many thousands of sizes."""

    def __init__(self, sizes: Iterable[Size]) -> None:
        self._kinds: dict[object, tuple[list[Size], array[float]]] = {}
        self._added: set[Size] = set()
        for size in sizes:
            self.add(size)

    def add(self, size: Size) -> None:
        if size not in self._added:
            self._added.add(size)
            sizes, logs = self._alike(size)
            sizes.append(size)
            logs.extend(map(math.log, (size.m, size.n, size.k)))

    def nearest(self, size: Size, count: int) -> list[Size]:
        """Only other sizes with the same layout and type count."""
        import numpy as np

        sizes, logs = self._alike(size)
        distances = np.abs(np.reshape(logs, (-1, 3)) - np.log((size.m, size.n, size.k))).sum(1)
        return [sizes[at] for at in distances.argsort()[: count + 1] if sizes[at] != size][:count]

    def _alike(self, size: Size) -> "tuple[list[Size], array[float]]":
        return self._kinds.setdefault((size.trans_a, size.trans_b, size.types), ([], array("d")))
