"""Which kernel rocBLAS takes for a size today, and which kernels win near it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...gemm.gpu_calls import GpuCall
from ..logic.efficiency import unit_of
from ..logic.files import Logic, Row, Solution
from ..logic.shadows import Chip, in_reading_order
from ..logic.subject import describe
from ..logic.trees import FALLBACK_SCHEDULE, Tree
from ..logic.units import Unit
from .conditions import can_run
from .sizes import ProblemType, WantedSize, row_size

_NEARBY = 5  # doublings or halvings, over m, n, k and the batch together


class Table:
    """The rows of one logic file, ready to be searched."""

    def __init__(self, logic: Logic, unit: Unit | None) -> None:
        self.logic, self._said_unit = logic, unit
        self._sizes = np.array([row.size[:4] for row in logic.rows], float).reshape(-1, 4)
        self._logarithms = np.log2(np.maximum(self._sizes, 1))
        self._speeds = np.array([row.speed for row in logic.rows], float)

    @property
    def is_fallback(self) -> bool:
        return self.logic.subject.schedule == FALLBACK_SCHEDULE

    @cached_property
    def unit(self) -> Unit:
        return unit_of(self.logic, self._said_unit)

    def choose(self, call: GpuCall) -> Row | None:
        """Tensile takes the nearest in m, n and k that may run, and of those the fastest."""
        offsets = self._sizes - row_size(call)[:4]
        distances = np.square(offsets[:, [0, 1, 3]]).sum(axis=1)
        order = np.lexsort((-self._speeds, distances))
        if self.logic.subject.is_equality:
            order = order[~offsets[order].any(axis=1)]
        refused = set()
        for row in map(self.logic.rows.__getitem__, order):
            if row.solution not in refused and can_run(self.solution(row).values, call):
                return row
            refused.add(row.solution)
        return None

    def own_row(self, call: GpuCall) -> Row | None:
        """Return the fastest that has the call's size and batch."""
        places = np.flatnonzero((self._sizes == row_size(call)[:4]).all(axis=1))
        return max(
            (self.logic.rows[at] for at in places.tolist()), key=lambda n: n.measured, default=None
        )

    def nearby(self, call: GpuCall) -> Iterator[tuple[float, Solution, "Table"]]:
        """Yield the kernels of similar sizes with their distances, nearest first."""
        distances = np.abs(self._logarithms - np.log2(row_size(call)[:4])).sum(axis=1)
        near, seen = np.flatnonzero(distances <= _NEARBY), set()
        for at in near[np.argsort(distances[near], kind="stable")]:
            if (row := self.logic.rows[at]).solution not in seen:
                seen.add(row.solution)
                yield distances[at], self.solution(row), self

    def solution(self, row: Row) -> Solution:
        return self.logic.solutions[row.solution]


@dataclass(frozen=True)
class PresentKernel:
    table: Table
    row: Row

    @property
    def solution(self) -> Solution:
        return self.table.solution(self.row)


class Library:
    """rocBLAS's logic, as one chip reads it."""

    def __init__(
        self,
        folder: Path,
        schedules: tuple[str, ...],
        architecture: str,
        chip: Chip,
        unit: Unit | None,
    ) -> None:
        self.folder, self._chip, self._unit = folder, chip, unit
        self._own, self._fallbacks = Tree(folder, *schedules), Tree(folder, FALLBACK_SCHEDULE)
        self._device = schedules[0], architecture
        self._tables: dict[ProblemType, list[Table]] = {}

    def has_feature(self, key: str) -> bool:
        return any(key in dict(each.features) for each in self._own.subjects)

    def tables(self, problem: ProblemType) -> list[Table]:
        """Return those for a problem type in the order of their reading. The fallbacks are last."""
        if problem not in self._tables:
            subject = describe(*self._device, problem.as_in_logic, ())
            fallback = replace(subject, schedule=FALLBACK_SCHEDULE, architecture="fallback")
            own = (
                each for each in self._own.for_problem(subject) if self._chip.reads(each.subject)
            )
            files = in_reading_order(own) + self._fallbacks.for_problem(fallback)
            self._tables[problem] = [Table(each, self._unit) for each in files]
        return self._tables[problem]

    def choose(self, size: WantedSize) -> PresentKernel | None:
        tables = self.tables(size.problem)
        return next((PresentKernel(t, row) for t in tables if (row := t.choose(size.call))), None)


def finding(size: WantedSize, choice: PresentKernel | None, folder: Path) -> dict[str, object]:
    """Return what the survey says of one size."""
    facts: dict[str, object] = {"size": str(size.call), "calls": size.calls}
    facts["dimensions"] = list(row_size(size.call)[:4])
    if not choice:
        return (
            facts | {"served": "none"} | dict.fromkeys(("row", "speed", "unit", "kernel", "file"))
        )
    # A size may have a row of its own, and yet be served by a faster one for another batch.
    # If it is served by a row of other lengths, its own row's kernel cannot run the call.
    own = choice.table.own_row(size.call)
    if own and any(own.size[at] != choice.row.size[at] for at in (0, 1, 3)):
        own = None
    return facts | {
        "served": "fallback" if choice.table.is_fallback else "held" if own else "neighbour",
        "row": list(choice.row.size[:4]),
        "speed": (own or choice.row).measured or None,
        "unit": choice.table.unit.value,
        "kernel": kernel_name(choice.solution),
        "file": choice.table.logic.path.relative_to(folder).as_posix(),
    }


def kernel_name(solution: Solution) -> str:
    """Return its tile, and the depth of its loop."""
    lengths = map(solution.values.get, ("MacroTile0", "MacroTile1", "DepthU"))
    return "MT" + "x".join(str(each) for each in lengths if each)
