from .efficiency import Clocked, Rate, Unit, Units
from .operations import check_files, convert_files, diff_files, massage_files, merge_files
from .options import TensileOptions, TensileTarget
from .stages import TensilePipeline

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
