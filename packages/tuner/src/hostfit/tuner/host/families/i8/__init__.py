"""Widens 8-bit weights to f32 as it loads them. Their scales are applied to the sums."""

from ....gemm import Number
from .. import Family

FAMILY = Family(__name__, (Number.I8,))
