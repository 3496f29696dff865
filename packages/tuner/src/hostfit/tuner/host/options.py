"""The options of the host target."""

from dataclasses import dataclass
from pathlib import Path

from hostfit.datafiles.options import option, switch

from ..engine.options import EngineOptions
from ..errors import UsageError
from ..gemm import Number


@dataclass(frozen=True)
class HostOptions(EngineOptions):
    threads: int | None = option(
        "The most threads for one tuned call. Default: the usable cores.", "N"
    )
    cold: bool = switch("Time with the larger operand out of the caches, as a model's weights are.")
    blas: Path | None = option("The program's BLAS library, to beat. Default: numpy's.", "FILE")
    cold_bytes: int = 0  # what a trace saw between two uses of an operand; `cold` takes the most
    numbers: tuple[Number, ...] = tuple(Number)  # to have kernels; a fit needs only its own
    start: Path | None = None  # a logic file whose kernels count as stored
    allow_busy: bool = switch("Use timings although other programs took the CPU.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threads is not None and self.threads <= 0:
            raise UsageError(f"--threads must be positive, and {self.threads} is not")
