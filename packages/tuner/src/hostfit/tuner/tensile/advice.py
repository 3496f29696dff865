"""What a run tells the user: where today's ROCm would not use its library, and how to go on."""

import os
import shlex
from collections.abc import Iterable, Iterator

from hostfit.hwinfo import Toolkit

from ..gemm import Workload
from .layout import CONFIGS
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


def steps_elsewhere(sources: Sources) -> list[str]:
    """Say how to tune without this machine."""
    configs, make = (shlex.quote(str(each)) for each in (sources.work / CONFIGS, sources.make))
    loop = 'for each in configs/*.yaml; do Tensile/bin/Tensile "$each" "runs/${each##*/}"; done'
    return [
        f"No {sources.target.architecture} GPU is usable here, so nothing was tuned. Either run "
        "the same command on a machine that has one, or:",
        f"1. Copy {configs} into a Tensile checkout on that machine.",
        f"2. There, run: {loop}",
        "   Note the GPU's clock meanwhile, with: rocm-smi --showgpuclocks",
        f"3. Copy its folder `runs` into {make} here.",
        "4. Run this command again, with --sclk and that clock in MHz.",
    ]
