"""Tuned GEMM libraries. Each backend is a subpackage that supplies stages to one pipeline."""

from typing import TYPE_CHECKING

import lazy_loader

from .errors import TunerError, UsageError
from .policy import Policy

# Merging two files is quicker without the pipeline.
_LAZY = {
    "pipeline": ("Observer", "Pipeline", "Report", "StageResult", "Status"),
    "targets": ("Target", "load_target"),
}

if TYPE_CHECKING:
    from .pipeline import Observer, Pipeline, Report, StageResult, Status
    from .targets import Target, load_target
else:
    __getattr__ = lazy_loader.attach(__name__, submod_attrs=_LAZY)[0]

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
