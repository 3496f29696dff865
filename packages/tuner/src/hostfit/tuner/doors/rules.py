"""Which of a program's calls the kernels take. A *ratio* is their gain over its own code."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, product
from typing import NamedTuple

from ..gemm import Number, Size, Trans
from ..gemm.header import code_of
from ..gemm.ranges import SizeRange
from ..gemm.size_table import SizeTable

FASTER = 1.03  # a size is served if it gains more than this
_DOUBT = 1.05  # a scan's sizes stand for those between them too, so they must gain this much more
FASTER_IN_A_SCAN = FASTER * _DOUBT
_ATTENTION = 1 << 24  # as in rules.h


@dataclass(frozen=True)
class Served:
    """Calls of one size that the kernels take, if the caller would use these threads."""

    size: Size
    fewest_threads: int = 1
    most_threads: int = 1 << 30
    is_batch: bool = False
    last: Size | None = None  # if it is a *stretch*: every size from `size` to this one
    is_refused: bool = False  # instead it is one size that is left out of any stretch
    copy: Number | None = None  # the type of the copy from which the weights are read
    is_attention: bool = False

    @property
    def sizes(self) -> str:
        return str(SizeRange(self.size, self.last or self.size))


def where_won(size: Size, ratios: Mapping[int, float], *, is_batch: bool = False) -> list[Served]:
    """`ratios` has the gain at each number of threads. Those between two gains are served too."""
    runs = groupby(sorted(ratios), key=lambda threads: ratios[threads] > FASTER)
    won = ([*counts] for has_won, counts in runs if has_won)
    return [Served(size, counts[0], counts[-1], is_batch) for counts in won]


def stretches_won(
    span: SizeRange,
    ratios: Mapping[int, Mapping[Size, float]],
    lengths: Sequence[list[int]] = (),
    *,
    is_batch: bool = False,
) -> list[Served]:
    """`ratios` has, for each number of threads, those of a range's sizes with these m, n and k.

    A size between them is served if all that surround it gained.
    """
    stretches = []
    for pieces in product(*map(_pieces, lengths or span.scanned_lengths)):
        corners = [span.at(each) for each in product(*pieces)]
        least = {n: min(map(ratios[n].__getitem__, corners)) / _DOUBT for n in ratios}
        first = span.at(low + (low < high) for low, high in pieces)
        last = span.at(high - (low < high) for low, high in pieces)
        stretches += [replace(s, last=last) for s in where_won(first, least, is_batch=is_batch)]
    for name in "nkm":
        stretches = _joined_along(name, stretches)
    return stretches


class RuleTable(NamedTuple):
    """What `core/rules.h` searches. A box has ten numbers."""

    boxes: Sequence[tuple[int, ...]]
    starts: list[int]
    varying_in_use: int
    bucket_bits: int

    @classmethod
    def of(cls, served: Iterable[Served]) -> "RuleTable":
        keyed, in_use = [], 0
        for each in sorted(served, key=lambda each: (not each.is_refused, str(each))):
            size, low, high = each.size, each.size.dimensions, (each.last or each.size).dimensions
            kind = (
                code_of(size.types) << 3 | each.is_batch << 2 | size.a_along_k << 1 | size.b_along_k
            )
            kind |= each.copy.traits.code << 19 if each.copy else 0
            kind |= _ATTENTION if each.is_attention else 0
            m, n, k = (first if first == last else 0 for first, last in zip(low, high, strict=True))
            in_use |= 1 << ((not m) | (not n) << 1 | (not k) << 2)
            rest = kind, each.fewest_threads, each.most_threads, int(not each.is_refused)
            keyed.append(((m, n, k, kind), (*low, *high, *rest)))
        table = SizeTable(keyed)
        return cls(table.rows, table.starts, in_use, table.bits)


def served_in(boxes: Iterable[Sequence[int]]) -> Iterator[Served]:
    """This undoes `RuleTable.of`."""
    for m, n, k, *last, kind, fewest_threads, most_threads, is_served in boxes:
        layout = Trans.T if kind & 2 else Trans.N, Trans.N if kind & 1 else Trans.T
        size = Size(m, n, k, *layout, list(Number)[kind >> 15 & 0xF])
        yield Served(
            size,
            fewest_threads,
            most_threads,
            is_batch=bool(kind & 4),
            last=None if last == [m, n, k] else SizeRange(size, size).at(last),
            is_refused=not is_served,
            copy=Number.with_code(kind % _ATTENTION >> 19),
            is_attention=bool(kind & _ATTENTION),
        )


def _pieces(lengths: list[int]) -> list[tuple[int, int]]:
    """Return each length twice, and each pair of neighbours that has other lengths between."""
    gaps = [(low, high) for low, high in pairwise(lengths) if high > low + 1]
    return sorted([*zip(lengths, lengths, strict=True), *gaps])


def _joined_along(name: str, stretches: Iterable[Served]) -> list[Served]:
    def with_length(size: Size, length: int) -> Size:
        return replace(size, **{name: length})  # type: ignore[arg-type]

    lines: dict[Served, list[Served]] = {}
    for each in sorted(stretches, key=lambda each: getattr(each.size, name)):
        assert each.last
        across = replace(each, size=with_length(each.size, 1), last=with_length(each.last, 1))
        line = lines.setdefault(across, [])
        if line and getattr(line[-1].last, name) + 1 == getattr(each.size, name):
            each = replace(each, size=line.pop().size)
        line.append(each)
    return [each for line in lines.values() for each in line]
