"""The Tensile backend: from a workload on an AMD GPU to a library that rocBLAS loads."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
