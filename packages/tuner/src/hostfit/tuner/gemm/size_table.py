"""Sorts rows into buckets, so that C finds a size at once however many there are."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Generic, TypeVar

Key = tuple[int, int, int, int]  # m, n, k, and a number for all else
R = TypeVar("R")


class SizeTable(Generic[R]):
    """Bucket `i` holds `rows[starts[i] : starts[i + 1]]`."""

    def __init__(self, keyed: Iterable[tuple[Key, R]]) -> None:
        pairs = list(keyed)
        self.bits = 2 + len(pairs).bit_length()
        buckets: list[list[R]] = [[] for _ in range(1 << self.bits)]
        for key, row in pairs:
            buckets[_bucket_of(*key, self.bits)].append(row)
        self.rows = [row for bucket in buckets for row in bucket]
        self.starts = [*accumulate(map(len, buckets), initial=0)]


def _bucket_of(m: int, n: int, k: int, kind: int, bits: int) -> int:
    key = ((m << 42) + (n << 21) + k + (kind << 10)) % 2**64
    return (key ^ key >> 29) * 0x9E3779B97F4A7C15 % 2**64 >> (64 - bits)
