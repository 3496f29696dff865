"""The CMake values that select a GPU compiler, and architectures that it accepts."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hostfit.hwinfo import Toolkit
from hostfit.processes import BuildError, run_command

from .compilers import run_compiler
from .prerequisites import MissingPrerequisites, Problem

_VERBOSE = {"HIP_PLATFORM": "amd", "HIPCC_VERBOSE": "1"}


def cuda_architectures(toolkit: Toolkit) -> list[int]:
    if "nvcc" not in toolkit.components:
        cause = f"{toolkit.spec.title} in {toolkit.root} has no nvcc."
        raise MissingPrerequisites([Problem(cause, toolkit.spec.install, "toolkit", "nvcc")])
    try:
        listed = run_command([toolkit.components["nvcc"], "--list-gpu-arch"])
    except BuildError as error:
        problem = Problem(f"nvcc does not work: {error}", toolkit.spec.install, "toolkit", "nvcc")
        raise MissingPrerequisites([problem]) from error
    return sorted({int(number) for number in re.findall(r"compute_(\d+)", listed)})


def rejected(architectures: Sequence[int | str], known: Sequence[int]) -> list[str]:
    """Take CMake's spellings, such as 90a-real. Words such as `all` are nvcc's to judge."""
    numbers = {str(each): re.match(r"\d+", str(each)) for each in architectures}
    return [text for text, number in numbers.items() if number and int(number[0]) not in known]


def cuda_settings(toolkit: Toolkit, architectures: Sequence[int | str]) -> dict[str, str]:
    """Return the CMake values that compile CUDA with this toolkit.

    The architectures are explicit because CMake's `native` is an error sentence with no GPU.
    """
    known, nvcc = cuda_architectures(toolkit), toolkit.components["nvcc"]
    odd = [
        str(a)
        for a in architectures
        if not re.fullmatch(r"\d+[af]?(-real|-virtual)?|all(-major)?", str(a))
    ]
    if bad := odd + rejected(architectures, known):
        cause = f"{nvcc} does not compile for architecture {', '.join(bad)}."
        remedy = f"It accepts {', '.join(map(str, known))}."
        raise MissingPrerequisites([Problem(cause, remedy, "architecture", bad[0])])
    return {
        "CMAKE_CUDA_COMPILER": str(nvcc),
        "CUDAToolkit_ROOT": str(toolkit.root),
        "CMAKE_CUDA_ARCHITECTURES": ";".join(map(str, architectures)),
    }


def for_cuda_devices(
    capabilities: Sequence[str], known: Sequence[int], note: Callable[[str], None]
) -> list[str]:
    """A GPU that is newer than nvcc runs the PTX of an older one, which its driver compiles."""
    chosen = []
    for number in sorted({int(each.replace(".", "")) for each in capabilities}):
        older = [each for each in known if each < number]
        if number not in known and older:
            note(f"nvcc does not know architecture {number}, so it gets PTX for {older[-1]}.")
        chosen.append(str(number) if number in known or not older else f"{older[-1]}-virtual")
    return [*dict.fromkeys(chosen)]


def rocm_llvm(toolkit: Toolkit, environ: Mapping[str, str]) -> Path:
    """Return the folder of hipcc's own LLVM. Of several, only that fits its device libraries."""
    command = [str(toolkit.components["hipcc"]), "-print-resource-dir"]
    lines = run_command(command, environ={**environ, "HIP_PLATFORM": "amd"}).split("\n")
    folders = [Path(line, "../../../bin") for line in lines if os.path.isdir(line)]
    return Path(os.path.normpath(folders[-1] if folders else toolkit.root / "llvm/bin"))


def hip_settings(
    toolkit: Toolkit, architectures: Sequence[str], environ: Mapping[str, str]
) -> dict[str, str]:
    """The compiler is always named: left to itself, CMake takes nvcc for HIP's."""
    try:
        compiler = rocm_llvm(toolkit, environ) / "clang++"
        run_command([compiler, "--version"])
    except (BuildError, KeyError) as error:
        cause = f"{toolkit.spec.title} in {toolkit.root} has no working hipcc."
        raise MissingPrerequisites(
            [Problem(cause, toolkit.spec.install, "toolkit", "hipcc")]
        ) from error
    said = ""
    for name in architectures:
        command = [
            str(toolkit.components["hipcc"]),
            f"--offload-arch={name}",
            "-xhip",
            "-###",
            "-c",
        ]
        try:
            said = run_compiler([*command, os.devnull], environ={**environ, **_VERBOSE})
        except BuildError as error:
            said = str(error)
        if re.search(r"\berror:", said):
            cause = f"{compiler} does not compile for architecture {name}."
            remedy = "Name another with --arch, or get a newer ROCm."
            raise MissingPrerequisites([Problem(cause, remedy, "architecture", name)])
    # A distribution's ROCm is spread over /usr, and only hipcc tells Clang where.
    line = next((each for each in said.split("\n") if each.startswith("hipcc-cmd:")), "")
    flags = re.findall(r'--(?:rocm-path|hip-version|hip-device-lib-path)=(?:"[^"]*"|\S+)', line)
    targets = ";".join(architectures)
    return {
        "CMAKE_HIP_COMPILER": str(compiler),
        "CMAKE_HIP_PLATFORM": "amd",
        "CMAKE_HIP_FLAGS": " ".join([*environ.get("HIPFLAGS", "").split(), *flags]),
        "CMAKE_HIP_ARCHITECTURES": targets,
        "GPU_TARGETS": targets,  # ROCm's own CMake files read this one
    }
