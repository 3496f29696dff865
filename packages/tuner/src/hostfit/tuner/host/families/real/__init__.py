"""Multiplies numbers in the type in which they are summed."""

from ....gemm import Number
from .. import Family

FAMILY = Family(__name__, (Number.F32, Number.F64))
