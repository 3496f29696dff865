"""C sources that look at the process they run in: what it has loaded, and how that uses threads.

The host library and the doors are both built with them.
"""

from pathlib import Path

FOLDER = Path(__file__).with_name("c")
SOURCES = ("listing.c", "objects.c", "blas_threads.c")
