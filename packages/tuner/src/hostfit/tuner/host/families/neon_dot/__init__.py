"""Multiplies 8-bit numbers with the dot products of Armv8.2, as Neoverse N1 has them."""

from ....gemm import Number
from .. import Family

FAMILY = Family(
    __name__, (Number.Q8,), ("asimddp",), ("-march=armv8.2-a+dotprod",), "neon", rank=1, speeds=(3,)
)
