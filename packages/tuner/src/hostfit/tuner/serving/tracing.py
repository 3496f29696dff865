"""What it takes to see a program's calls."""

from ..doors.blas.build import build_tracer
from ..doors.blas.stored import keeps_a_ledger
from ..doors.ledger import Ledger, Trace
from ..doors.pytorch.extension import write_tracing_folder

__all__ = ["Ledger", "Trace", "build_tracer", "keeps_a_ledger", "write_tracing_folder"]
