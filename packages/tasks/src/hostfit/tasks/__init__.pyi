from .configs import data_file
from .mount import namespace

__all__ = ["data_file", "namespace"]
