from .answers.arithmetic import Arithmetic
from .job import Fit, Fitting
from .levers.lever import Lever, Offer, Preparation, Prospect
from .looking.evidence import Evidence
from .looking.tracing import trace_command
from .options import FitOptions
from .result import FitResult

__all__ = [
    "Arithmetic",
    "Evidence",
    "Fit",
    "FitOptions",
    "FitResult",
    "Fitting",
    "Lever",
    "Offer",
    "Preparation",
    "Prospect",
    "trace_command",
]
