"""Multiplies 12-bit numbers in 16-bit lanes. A sum of 512 such products still fits 32 bits."""

from ....gemm import Number
from .. import Family

FAMILY = Family(__name__, (Number.Q12,), speeds=(1.8,))
