"""Warns where today's ROCm would not use the library that a run makes."""

import os
from collections.abc import Iterable, Iterator

from hostfit.hwinfo import Toolkit

from ..gemm import Workload
from .sources import Sources
from .target import TensileTarget

_LAST_IN_DEFAULT_REPOSITORY = 6, 4
_MONOREPO = "https://github.com/ROCm/rocm-libraries.git"


def newer_rocm(installed: Iterable[Toolkit], sources: Sources) -> Iterator[str]:
    options, rocm = sources.options, next(iter(installed), None)
    if not (rocm and rocm.version) or not sources.fetches_rocblas or options.rocblas_url:
        return
    if tuple(map(int, rocm.version.split(".")[:2])) > _LAST_IN_DEFAULT_REPOSITORY:
        last = ".".join(map(str, _LAST_IN_DEFAULT_REPOSITORY))
        yield (
            f"ROCm {rocm.version} is installed, but the repository that rocBLAS is fetched from "
            f"ends with {last}. Give --rocblas-url {_MONOREPO} and the --tag of your release."
        )


def hipblaslt_bypass(target: TensileTarget, workload: Workload | None) -> Iterator[str]:
    if target.prefers_hipblaslt:
        cause = f"On {target.architecture}, PyTorch or rocBLAS itself hands GEMMs to hipBLASLt"
    elif os.environ.get("ROCBLAS_USE_HIPBLASLT", "").startswith("1"):
        cause = "With ROCBLAS_USE_HIPBLASLT=1, rocBLAS hands GEMMs to hipBLASLt"
    elif workload and any(call.is_from_lt for call in workload.gpu_calls):
        cause = "Some of the logged calls went to hipBLASLt or cuBLASLt"
    else:
        return
    yield (
        f"{cause}, which does not read this library. To prevent that, run your program with "
        "ROCBLAS_USE_HIPBLASLT=0 and TORCH_BLAS_PREFER_HIPBLASLT=0, and check that it gains."
    )
