from .errors import TunerError, UsageError
from .pipeline import Observer, Pipeline, Report, StageResult, Status
from .policy import Policy
from .targets import Target, load_target

__all__ = [
    "Observer",
    "Pipeline",
    "Policy",
    "Report",
    "StageResult",
    "Status",
    "Target",
    "TunerError",
    "UsageError",
    "load_target",
]
