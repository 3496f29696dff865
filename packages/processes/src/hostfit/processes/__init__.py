"""Starts commands, times them, and ends their whole trees. It is internal.

A command runs as a *group*, which is cheap. Or it is *kept*: then nothing that it starts outlives
it, even if that leaves the group or hostfit is killed.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
