"""Widens bf16, which is the upper half of an f32, as it loads it."""

from ....gemm import Number
from .. import Family

FAMILY = Family(__name__, (Number.BF16,), limit=float.fromhex("0x1.ffp127"))
