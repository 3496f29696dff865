from .options import HostOptions
from .pipeline import HostPipeline, HostTarget

__all__ = ["HostOptions", "HostPipeline", "HostTarget"]
