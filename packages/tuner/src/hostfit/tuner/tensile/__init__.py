"""The Tensile backend: from tuning results for an AMD GPU to a library that rocBLAS loads."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
