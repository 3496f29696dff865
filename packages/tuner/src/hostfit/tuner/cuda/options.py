"""The options of the CUDA target."""

from dataclasses import dataclass

from hostfit.datafiles.options import switch

from ..engine.options import EngineOptions
from ..errors import UsageError
from ..pipeline.options import arch_option


@dataclass(frozen=True)
class CudaOptions(EngineOptions):
    tf32: bool = switch("Let cuBLAS round f32 operands to tf32, for its tensor cores.")
    short_sums: bool = switch("Let cuBLAS add slices of k in 16 bits, where C has 16 bits.")
    arch: str | None = arch_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.arch and (
            self.shapes or self.cluster or self.shard or self.tf32 or self.short_sums
        ):
            raise UsageError("--arch builds a logic file as it is, and cannot tune. Drop one.")
