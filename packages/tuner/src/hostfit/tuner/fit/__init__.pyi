from .fitting import Fit, FitOptions, Fitting
from .tracing import trace_command

__all__ = ["Fit", "FitOptions", "Fitting", "trace_command"]
