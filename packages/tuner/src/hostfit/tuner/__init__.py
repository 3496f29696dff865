"""Tuned GEMM libraries. Each backend is a subpackage that supplies stages to one pipeline."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
