"""The Tensile backend: from tuning results for an AMD GPU to a library that rocBLAS loads."""

from typing import TYPE_CHECKING

import lazy_loader

from .efficiency import Clocked, Rate, Unit, Units
from .operations import check_files, convert_files, diff_files, massage_files, merge_files

_LAZY = {"options": ("TensileOptions", "TensileTarget"), "stages": ("TensilePipeline",)}

if TYPE_CHECKING:
    from .options import TensileOptions, TensileTarget
    from .stages import TensilePipeline
else:
    __getattr__ = lazy_loader.attach(__name__, submod_attrs=_LAZY)[0]

__all__ = [
    "Clocked",
    "Rate",
    "TensileOptions",
    "TensilePipeline",
    "TensileTarget",
    "Unit",
    "Units",
    "check_files",
    "convert_files",
    "diff_files",
    "massage_files",
    "merge_files",
]
