"""What a library holds for one type of sums: its tile functions, its plans and their table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from ..gemm import Size
from ..gemm.ranges import SizeRange
from ..gemm.size_table import Key, SizeTable
from .classes import class_of
from .core import STORAGE_BITS, Core
from .kernels import Axis, Form, KernelPlan, Tile

# A small size gets a driver of its own, which saves some 30 ns and takes a while to compile.
_SMALL_FLOPS, _MOST_SMALL = 400_000, 48
_REACH = 0.55, 1.5  # a plan gets the tiles for lengths from so many times its own, to so many
_GROUPS, _MOST_VECTORS_WITH_EDGE = 4 << STORAGE_BITS, 16  # as in tuned.h


class Shapes:
    """Tile functions of one kind, as `struct shapes` lists them."""

    def __init__(self, tiles: Iterable[Tile]) -> None:
        self.tiles = {(tile.rows, tile.cols): tile for tile in tiles}
        self.rows, self.cols = map(max, zip(*self.tiles, strict=True))

    @property
    def table(self) -> list[list[Tile | None]]:
        cols = range(1, self.cols + 1)
        return [[self.tiles.get((i, j)) for j in cols] for i in range(1, self.rows + 1)]


@dataclass(frozen=True)
class TunedSize:
    plan: KernelPlan
    number: int  # of its plan among the distinct ones
    is_small: bool

    @property
    def key(self) -> Key:
        return *self.plan.size.dimensions, _kind_of(self.plan.size)

    @property
    def span(self) -> SizeRange | None:
        return class_of(self.plan.size)

    @property
    def driver(self) -> str:
        return "run_{}x{}x{}_{}".format(*self.key)


class Contents:
    EDGES = Tile(Form.DOT, 0, 0)  # the kind that an edge takes

    def __init__(self, plans: Sequence[KernelPlan], core: Core) -> None:
        # Sizes that differ only in the type of C share a row.
        plans = [*{(p.size.dimensions, _kind_of(p.size)): p for p in plans}.values()]
        self.general = _general_shapes(core)
        distinct = {_code_of(plan): plan for plan in plans}
        self.distinct = [*distinct.values()]
        numbers, small = {code: at for at, code in enumerate(distinct)}, _small_sizes(plans)
        rows = [TunedSize(p, numbers[_code_of(p)], p.size in small) for p in plans]
        self.table = SizeTable((row.key, row) for row in rows)
        self.groups = sorted({_kind_of(plan.size) % _GROUPS for plan in plans})
        tiles = {tile for each in self.general.values() for tile in each.tiles.values()}
        tiles.update(tile for plan in plans for tile in _tiles_within_reach(plan))
        self.tiles = sorted(tiles, key=lambda tile: tile.name)
        by_kind = defaultdict(list)
        for tile in self.tiles:
            by_kind[tile.kind].append(tile)
        used = {tile.kind for plan in self.distinct for tile in plan.functions}
        used |= {self.EDGES for plan in plans if plan.can_have_edge}
        self.kinds = {kind: Shapes(each) for kind, each in by_kind.items() if kind in used}


def _kind_of(size: Size) -> int:
    """The same as its namesake in tuned.h."""
    a, b = (each.traits.code for each in size.types[:2])
    return (b << STORAGE_BITS | a) << 2 | size.a_along_k << 1 | size.b_along_k


def _code_of(plan: KernelPlan) -> object:
    return plan.kernel, tuple(plan.functions)


def _small_sizes(plans: Iterable[KernelPlan]) -> set[Size]:
    serial = (p.size for p in plans if p.kernel.threads == 1 and _kind_of(p.size) >> 2 == 0)
    smallest = sorted(serial, key=lambda size: size.flops)[:_MOST_SMALL]
    return {size for size in smallest if size.flops <= _SMALL_FLOPS}


def _tiles_within_reach(plan: KernelPlan) -> Iterator[Tile]:
    """Yield its own tile functions, and those that it needs at the sizes around it."""
    kernel, (rows, cols) = plan.kernel, plan.axes
    reaches = [[max(1, round(axis.units * each)) for each in _REACH] for axis in (rows, cols)]
    if span := class_of(plan.size):
        ends = (replace(plan, size=each).axes for each in (span.first, span.last))
        reaches = [[first.units, last.units] for first, last in zip(*ends, strict=True)]
    shapes = product(_pieces(*reaches[0], kernel.rows), _pieces(*reaches[1], kernel.cols))
    kinds = {grid[0][0].kind for grid in (plan.tiles, plan.copying) if grid[0][0]}
    for (height, width), kind in product(shapes, kinds):
        yield replace(kind, rows=height, cols=width)
        if plan.can_have_edge and (kernel.edge or rows.units < _MOST_VECTORS_WITH_EDGE):
            yield Tile(Form.DOT, 1, width)


@cache
def _pieces(shortest: int, longest: int, piece: int) -> set[int]:
    pieces = set()
    # A long axis is always cut into the same two pieces.
    for length in range(shortest, longest + 1)[: 2 * piece * piece]:
        axis = Axis(length, 1, True, None)
        even = axis.even(piece)
        pieces |= {even, even - 1} if axis.has_narrow(even) else {even}
    return pieces


def _general_shapes(core: Core) -> dict[str, Shapes]:
    """Return what general.c needs, by the names that it uses."""

    def tallest(cols: int) -> int:
        return max(rows for rows in range(2, 5) if core.holds(rows, cols))

    def up_to(tile: Tile, fewest_rows: int = 1) -> Shapes:
        shapes = product(range(fewest_rows, tile.rows + 1), range(1, tile.cols + 1))
        return Shapes(replace(tile, rows=i, cols=j) for i, j in shapes)

    outer, dot = Tile(Form.OUTER, tallest(6), 6), Tile(Form.DOT, tallest(4), 4)
    sweep = Tile(Form.OUTER, tallest(4), 4, fetches_a=True)
    shapes = {
        "outer_along": up_to(outer),
        "outer_across": up_to(replace(outer, b_along_k=False)),
        "sweeps": up_to(sweep),
        "dots": up_to(dot),
        "edges": up_to(Tile(Form.DOT, 1, outer.cols)),
    }
    for number, (name, tile) in product(core.narrow_types, {"sweeps": sweep, "dots": dot}.items()):
        narrow = replace(tile, fetches_a=True, narrow=number, is_whole=tile is dot)
        shapes[f"{number.value}_{name}"] = up_to(narrow, tile.rows - 1)
    for number in core.panel_types:
        fitting = (each for each in product((1, 2), range(1, 7)) if core.holds_panels(*each))
        rows, cols = max(fitting, key=lambda each: each[0] * each[1])
        shapes[f"{number.value}_panels"] = up_to(Tile(Form.PANEL, rows, cols, narrow=number))
    return shapes
