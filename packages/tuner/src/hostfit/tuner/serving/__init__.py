"""All that `fit` asks of the tuner: serve a program's calls, and say what was won.

`BlasCalls` and `PyTorchCalls` do that for one door each. They run the program only through the
`Program` that they are given.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
