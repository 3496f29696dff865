"""nvcc and cuBLAS, which may come from different installations, and the GPU to time on."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hostfit.buildcfg import MissingPrerequisites, Problem, cuda_settings
from hostfit.datafiles import DataFolders, digest
from hostfit.hwinfo import Machine, Toolkit, ToolkitSpec
from hostfit.hwinfo.drivers import older_install, version_fault

from ..engine.worker import Worker
from .devices import visible_devices
from .generator import NATIVE
from .native import Precision
from .runner import KernelRunner

_COMPILER, _BLAS = {"nvcc", "runtime_header"}, {"cublas", "cublaslt", "cublaslt_header"}
_WHEELS = (
    "Install NVIDIA's wheels: pip install 'cuda-toolkit[cccl,crt,cublas,cudart,nvcc,nvvm]>=13'"
)


@dataclass(frozen=True)
class Tools:
    toolkit: Toolkit
    blas: Toolkit

    @classmethod
    def of(cls, machine: Machine, spec: ToolkitSpec, newest: int | None = None) -> "Tools":
        """Take a whole toolkit, or else nvcc and a cuBLAS of its major version from elsewhere.

        `newest` is the major version that the driver runs, if the kernels are to run here.
        """
        found = machine.toolkits(spec)
        remedy = older_install(spec, newest) or _WHEELS
        compilers = [each for each in found if each.components.keys() >= _COMPILER]
        if not compilers:
            raise MissingPrerequisites([Problem("There is no CUDA toolkit with nvcc.", remedy)])
        faults = [version_fault(each, newest) for each in compilers]
        if all(faults):
            raise MissingPrerequisites([Problem(str(faults[0]), remedy)])
        compilers = [each for each, fault in zip(compilers, faults, strict=True) if not fault]
        libraries = [each for each in found if each.components.keys() >= _BLAS]
        pairs = [cls(each, each) for each in compilers if each in libraries]
        pairs += [cls(compilers[0], each) for each in libraries]
        for pair in pairs:
            if pair.blas is pair.toolkit or pair.cublas.split(".")[0] == pair.cuda.split(".")[0]:
                return pair
        cause = f"CUDA {compilers[0].version} in {compilers[0].root} has no cuBLASLt."
        raise MissingPrerequisites([Problem(cause, remedy)])

    @property
    def cuda(self) -> str:
        return self.toolkit.version or "unknown"

    @property
    def cublas(self) -> str:
        text = (self.include / "cublas_api.h").read_text(errors="replace")
        return ".".join(re.findall(r"#define CUBLAS_VER_(?:MAJOR|MINOR|PATCH) +(\d+)", text))

    @property
    def include(self) -> Path:
        return self.blas.components["cublaslt_header"].parent

    def settings(self, architectures: list[str]) -> dict[str, str]:
        """Return the library's CMake values."""
        return cuda_settings(self.toolkit, architectures) | {
            "CUBLAS_INCLUDE": str(self.include),
            "CUBLAS_LIBRARY": str(self.blas.components["cublas"]),
            "CUBLASLT_LIBRARY": str(self.blas.components["cublaslt"]),
        }

    def command(self, architecture: str, *, with_blas: bool) -> list[str]:
        """Return the start of one that compiles a shared library as the project does."""
        words = [str(self.toolkit.components["nvcc"]), f"-arch={architecture}", "-O3", "-std=c++17"]
        words += ["-shared", "-Xcompiler", "-fPIC", f"-I{NATIVE}", f"-L{self.toolkit.root / 'lib'}"]
        for path in (self.blas.components[name] for name in ("cublas", "cublaslt") if with_blas):
            words += [f"-I{self.include}", f"-L{path.parent}", f"-l:{path.name}"]
        return words


@dataclass(frozen=True)
class Toolchain:
    tools: Tools
    identity: Mapping[str, str]
    gpus: tuple[str, ...]
    threads: int = 1

    @property
    def compiler_name(self) -> str:
        return f"nvcc {self.tools.cuda}"

    @property
    def context(self) -> str:
        return digest([self.compiler_name, NATIVE, Path(__file__).with_name("generator.py")])

    @contextlib.contextmanager
    def open_runner(
        self, folder: Path, jobs: int, gpu: str | None = None
    ) -> Iterator[KernelRunner]:
        environ = os.environ | {"CUDA_VISIBLE_DEVICES": gpu or self.gpus[0]}
        environ.pop("NVIDIA_TF32_OVERRIDE", None)
        paths = [self.tools.blas.components[name] for name in ("cublaslt", "cublas")]
        precision = Precision(self.identity["math"] == "tf32", self.identity.get("sums") == "short")
        arguments = folder, paths, precision
        command = partial(self.tools.command, self.identity["architecture"])
        with Worker(f"{__package__}.bench:CudaBench", arguments, environ, folder) as worker:
            yield KernelRunner(command, f"cuBLAS {self.tools.cublas}", folder, worker, jobs)


def find_toolchain(
    machine: Machine, spec: ToolkitSpec, tf32: bool, short_sums: bool = False
) -> Toolchain:
    """Take the first visible GPU, and any others of its kind."""
    problems, (devices, why_none) = list[Problem](), visible_devices()
    if not devices:
        remedy = "With no GPU, a stored logic file can be built: --arch sm_90 --logic cuda.yaml"
        problems.append(Problem(f"Tuning needs an NVIDIA GPU, and {why_none}.", remedy))
    try:
        tools = Tools.of(machine, spec, devices[0].cuda if devices else None)
    except MissingPrerequisites as error:
        problems += error.problems
    if problems:
        raise MissingPrerequisites(problems)
    first = devices[0]
    cuda_settings(tools.toolkit, [first.architecture])  # which refuses one that nvcc lacks
    identity = {
        "gpu": first.name,
        "architecture": f"sm_{first.architecture}",
        "processors": str(first.processors),
        "cuda": tools.cuda,
        "cublas": tools.cublas,
        "math": "tf32" if tf32 else "fp32",
        **({"sums": "short"} if short_sums else {}),
    }
    return Toolchain(tools, identity, tuple(each.uuid for each in devices if each[1:] == first[1:]))


def describe_tools(machine: Machine, data: DataFolders) -> str:
    toolchain = find_toolchain(machine, data.load(ToolkitSpec, "toolkits", "cuda"), tf32=False)
    return "{gpu}; CUDA {cuda}, cuBLAS {cublas}".format_map(toolchain.identity)
