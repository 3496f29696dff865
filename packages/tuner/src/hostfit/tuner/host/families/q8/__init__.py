"""Multiplies 8-bit numbers as 16-bit ones, which any processor can do.

x86 can multiply bytes without VNNI too, but its sums of two products then saturate. Avoiding that
takes as many instructions as this does, and AVX-512 lacks one of them.
"""

from ....gemm import Number
from .. import Family

FAMILY = Family(__name__, (Number.Q8,), speeds=(1.5,), passes=2)
