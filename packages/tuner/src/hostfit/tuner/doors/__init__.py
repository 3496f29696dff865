"""How a program's call reaches a kernel.

A *door* turns its caller's arguments into a `struct product`, and is all that knows that caller.
There is one for the BLAS and one for PyTorch. Both use the C in `core/`: one table of rules, one
ledger and one check. The modules here write that table, and read that ledger.
"""

from pathlib import Path

from .. import inspection
from ..gemm import header

CORE = Path(__file__).with_name("core")
CORE_SOURCES = [CORE / f"{name}.c" for name in ("watch", "ledger", "counts", "check", "stopwatch")]
# Without errno, sqrt is inline. So libm stays out, where it would go ahead of a module's own.
CORE_FLAGS = (
    *("-O2", "-std=gnu11", "-fPIC", "-fvisibility=hidden", "-pthread", "-fno-math-errno"),
    *("-ftree-vectorize", "-I.", f"-I{CORE}", f"-I{inspection.FOLDER}"),
)
CORE_INPUTS = [CORE, inspection.FOLDER, *header.SOURCES, Path(__file__)]  # for a cache's key
