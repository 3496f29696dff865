"""Multiplies whole numbers and adds them up in one instruction, as Cascade Lake and Zen 4 can."""

from ....gemm import Number
from .. import Family

FAMILY = Family(
    __name__,
    (Number.Q8, Number.Q12),
    ("avx512_vnni",),
    ("-mavx512vnni",),
    unit="avx512",
    rank=1,
    speeds=(3, 1.9),
)
