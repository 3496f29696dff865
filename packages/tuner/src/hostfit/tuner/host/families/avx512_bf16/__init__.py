"""Multiplies pairs of bf16 as they lie, and sums in f32, as Cooper Lake and Zen 4 can.

The instruction takes numbers below 2**-126 for zero. Not every processor gains by it, so the search
tries it beside widening.
"""

from dataclasses import replace

from ..bf16 import FAMILY as WIDENING

FAMILY = replace(
    WIDENING,
    module=__name__,
    needs=("avx512_bf16",),
    compiler_flags=("-mavx512bf16",),
    unit="avx512",
    rank=1,
    speeds=(2,),
    has_pairs=True,
)
