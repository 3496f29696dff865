"""Compares two logic files by meaning: each size with its speed and its kernel's parameters."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ...pipeline.logic_changes import RowChange
from .files import Logic, Row, Solution
from .pool import Pool

_Entry = tuple[Row, Solution]


def diff(old: Logic | None, new: Logic | None) -> Iterator[RowChange]:
    """Yield what differs, in the order of the sizes. The files' units must agree."""
    sides: dict[tuple[int, ...], tuple[list[_Entry], list[_Entry]]] = defaultdict(lambda: ([], []))
    for side, logic in enumerate((old, new)):
        for row in logic.rows if logic else ():
            assert logic
            sides[row.size[: logic.dimensions]][side].append((row, logic.solutions[row.solution]))
    for dimensions, (before, after) in sorted(sides.items()):
        count = len(dimensions)
        _take_pairs(
            before, after, count, lambda a, b: a[0].speed == b[0].speed and a[1].equals(b[1])
        )
        pairs = _take_pairs(before, after, count, lambda a, b: a[1].reach == b[1].reach)
        pairs += _take_pairs(before, after, count, lambda *_: True)
        for (first, was), (second, now) in pairs:
            speeds = first.measured, second.measured
            yield RowChange.between(second.size, speeds, was.meaning, now.meaning)
        yield from (RowChange(row.size, "removed", row.measured, None) for row, _ in before)
        yield from (RowChange(row.size, "added", None, row.measured) for row, _ in after)
    yield from (RowChange(name, "removed", None, None) for name in _rowless_only_in(old, new))
    yield from (RowChange(name, "added", None, None) for name in _rowless_only_in(new, old))


def _rowless_only_in(logic: Logic | None, other: Logic | None) -> Iterator[str]:
    """Name the kernels that serve any size in one file, and not in the other."""
    pool = Pool(other.rowless_solutions if other else ())
    known = len(pool.solutions)
    for at, solution in enumerate(logic.rowless_solutions if logic else ()):
        if pool.position_of(solution) >= known:
            yield f"kernel {solution.values.get('SolutionNameMin') or at}"


def _take_pairs(
    before: list[_Entry], after: list[_Entry], count: int, fit: Callable[[_Entry, _Entry], bool]
) -> list[tuple[_Entry, _Entry]]:
    """Remove and return the pairs of one size that fit."""
    pairs = []
    for first in list(before):
        same = (each for each in after if each[0].has_size(first[0].size, count))
        if second := next((each for each in same if fit(first, each)), None):
            before.remove(first)
            after.remove(second)
            pairs.append((first, second))
    return pairs
