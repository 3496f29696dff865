"""hostfit's invoke tasks. Another repository mounts them with one line in its `tasks.py`:

    from hostfit.tasks import namespace

Task modules import the packages only when a task runs, so that listing and help stay quick.
"""

import sys
from typing import TYPE_CHECKING

import lazy_loader

__all__ = ["data_file", "namespace"]

# Invoke turns bytecode caching off, which makes every import of a checkout slow.
sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode)

# The `hostfit` command needs no invoke for a single task, and starts sooner without.
_LAZY = {"configs": ("data_file",), "mount": ("namespace",)}

if TYPE_CHECKING:
    from .configs import data_file
    from .mount import namespace
else:
    __getattr__ = lazy_loader.attach(__name__, submod_attrs=_LAZY)[0]
