from .options import CudaOptions
from .pipeline import CudaPipeline, CudaTarget

__all__ = ["CudaOptions", "CudaPipeline", "CudaTarget"]
