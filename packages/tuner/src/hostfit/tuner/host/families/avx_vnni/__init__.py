"""The same instructions as `avx512_vnni` in their 256-bit encoding, as Alder Lake has them."""

from ....gemm import Number
from .. import Family

FAMILY = Family(
    __name__,
    (Number.Q8, Number.Q12),
    ("avx_vnni",),
    ("-mavxvnni",),
    "avx2",
    rank=1,
    speeds=(3, 1.9),
)
