"""Widens IEEE half precision to f32 as it loads it."""

from ....gemm import Number
from .. import Family

FAMILY = Family(__name__, (Number.F16,), limit=65520)
