"""Libraries that stand between an unchanged program and its BLAS. `c/call.h` defines the words."""

from .build import FASTER, PRELOAD, SOURCES, Served, build_preload, build_tracer, where_won
from .ledger import Ledger, Trace, Traced

__all__ = [
    "FASTER",
    "PRELOAD",
    "SOURCES",
    "Ledger",
    "Served",
    "Trace",
    "Traced",
    "build_preload",
    "build_tracer",
    "where_won",
]
