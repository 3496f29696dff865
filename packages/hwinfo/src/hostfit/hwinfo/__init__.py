"""What this machine really offers to this process. Importing the package probes nothing."""

import lazy_loader

from .budgets import Budgets, BudgetSettings
from .cpusets import format_list as format_cpus
from .errors import HwinfoError, UnknownName
from .instructions import request_amx
from .machine import Machine, difference, may_i_use, probe
from .vectors import VectorUnit

# These need much of the standard library, so they are imported on first use. A stub, as the
# other packages have, would cost the probe the import of `ast`.
_LAZY = {
    "accelerators": ("Accelerator",),
    "recording": ("Capture", "capture"),
    "summary": ("summarise",),
    "toolkits": ("Toolkit", "ToolkitSpec", "find_toolkit"),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .accelerators import Accelerator
    from .recording import Capture, capture
    from .summary import summarise
    from .toolkits import Toolkit, ToolkitSpec, find_toolkit
else:
    __getattr__ = lazy_loader.attach(__name__, submod_attrs=_LAZY)[0]


__all__ = [
    "Accelerator",
    "BudgetSettings",
    "Budgets",
    "Capture",
    "HwinfoError",
    "Machine",
    "Toolkit",
    "ToolkitSpec",
    "UnknownName",
    "VectorUnit",
    "capture",
    "difference",
    "find_toolkit",
    "format_cpus",
    "may_i_use",
    "probe",
    "request_amx",
    "summarise",
]
