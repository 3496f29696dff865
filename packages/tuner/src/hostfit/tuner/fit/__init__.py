"""Makes an unchanged program faster: finds what helps it by running it, and proves the gain."""

from typing import TYPE_CHECKING

import lazy_loader

# Showing a kept fit needs neither.
_LAZY = {"fitting": ("Fit", "FitOptions", "Fitting"), "tracing": ("trace_command",)}

if TYPE_CHECKING:
    from .fitting import Fit, FitOptions, Fitting
    from .tracing import trace_command
else:
    __getattr__ = lazy_loader.attach(__name__, submod_attrs=_LAZY)[0]

__all__ = ["Fit", "FitOptions", "Fitting", "trace_command"]
