from .logic.efficiency import Clocked, Units
from .logic.operations import check_files, convert_files, diff_files, massage_files, merge_files
from .logic.units import Rate, Unit
from .options import TensileOptions
from .pipeline import TensilePipeline
from .target import TensileTarget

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
