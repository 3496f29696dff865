"""Runs a Tensile checkout's own TensileCreateLibrary. It needs ROCm's compilers, but no GPU."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hostfit.buildcfg import (
    BuildError,
    MissingPrerequisites,
    Problem,
    rocm_llvm,
    run_command,
    run_compiler,
)
from hostfit.envinit import toolkit_plan
from hostfit.hwinfo import ToolkitSpec, find_toolkit

from .checkouts import CREATE_LIBRARY

BYTES_PER_JOB = 2 << 30

# The variable that tells Tensile where each LLVM tool is.
_TOOLS = {
    "clang++": "TENSILE_ROCM_ASSEMBLER_PATH",
    "clang-offload-bundler": "TENSILE_ROCM_OFFLOAD_BUNDLER_PATH",
}
# Each is passed only if this Tensile has the option.
_OPTIONS = (
    "--merge-files",
    "--no-short-file-names",
    "--no-library-print-debug",
    "--no-enumerate",
    "--library-format=msgpack",
    "--cxx-compiler=hipcc",
    "--c-compiler=clang",
    "--assembler={clang++}",
    "--offload-bundler={clang-offload-bundler}",
)


@dataclass(frozen=True)
class Toolchain:
    version: str
    tools: Mapping[str, str]
    environ: Mapping[str, str]


def find_toolchain(rocm: ToolkitSpec) -> Toolchain:
    """Find hipcc and the LLVM that it uses. Raises MissingPrerequisites naming each gap."""
    toolkit = find_toolkit(rocm)
    if not toolkit or "hipcc" not in toolkit.components:
        where = f"under {toolkit.root}" if toolkit else "on PATH or in the usual places"
        cause = f"hipcc was not found {where}. Tensile compiles its kernels with it."
        raise MissingPrerequisites([Problem(cause, rocm.install)])
    # Left to itself, hipcc hands over to nvcc if that is installed and no AMD GPU is.
    environ = toolkit_plan(toolkit).applied_to(os.environ) | {"HIP_PLATFORM": "amd"}
    environ["PYTHONDONTWRITEBYTECODE"] = "1"  # the checkout is the user's
    hipcc = toolkit.components["hipcc"]
    try:
        banner = run_command([hipcc, "--version"], environ=environ)
        llvm = str(rocm_llvm(toolkit, environ))
    except BuildError as error:
        raise MissingPrerequisites([Problem(f"hipcc fails: {error}", rocm.install)]) from error
    environ["PATH"] = llvm + os.pathsep + environ["PATH"]
    tools = {name: environ.setdefault(key, f"{llvm}/{name}") for name, key in _TOOLS.items()}
    needed = {**tools, "ld.lld": f"{llvm}/ld.lld"}
    gaps = [f"{name} is not at {path}." for name, path in needed.items() if not Path(path).exists()]
    if "runtime_header" not in toolkit.components:
        gaps.append(f"The HIP headers are not under {toolkit.root}.")
    if gaps:
        raise MissingPrerequisites(Problem(gap, rocm.install) for gap in gaps)
    versions = [line for line in banner.split("\n") if " version" in line]
    return Toolchain("; ".join(versions), tools, environ)


def fitted_to(tensile: Path, toolchain: Toolchain) -> Toolchain:
    """Recent Tensile compresses code objects, which the bundler of an older LLVM cannot."""
    scripts = (tensile / "Tensile/BuildCommands").glob("*.py")
    if not any(b'"--compress"' in path.read_bytes() for path in scripts):
        return toolchain
    name, environ = "clang-offload-bundler", toolchain.environ
    folders = environ["PATH"].split(os.pathsep)
    # Tensile refuses a name that ends in a version, as Debian's links do.
    others = sorted({str(path.resolve()) for at in folders for path in Path(at).glob(f"{name}*")})
    for bundler in (toolchain.tools[name], *reversed(others)):
        with contextlib.suppress(BuildError):
            if "--compress" in run_command([bundler, "--help"]):
                tools = {**toolchain.tools, name: bundler}
                return Toolchain(toolchain.version, tools, {**environ, _TOOLS[name]: bundler})
    cause = f"Tensile in {tensile} needs a {name} that has --compress."
    remedy = "Get ROCm 6.2 or later. On Debian: apt install clang-tools-19"
    raise MissingPrerequisites([Problem(cause, remedy)])


def read_usage(tensile: Path) -> str:
    """Return TensileCreateLibrary's help, which also proves that its imports are installed."""
    try:
        return run_command([sys.executable, "-B", tensile / CREATE_LIBRARY, "--help"])
    except BuildError as error:
        module = re.findall(r"No module named '([\w-]+)", str(error))
        cause = f"needs the Python module {module[-1]}." if module else f"does not start: {error}"
        remedy = f"Install its requirements: pip install -r {tensile / 'requirements.txt'}"
        raise MissingPrerequisites([Problem(f"Tensile in {tensile} {cause}", remedy)]) from error


def sources_of(tensile: Path) -> dict[str, Path]:
    """Return the parts of a checkout that shape the library."""
    unused = ("Configs", "Tests", "__pycache__")
    return {path.name: path for path in (tensile / "Tensile").glob("*") if path.name not in unused}


def create_library(
    tensile: Path,
    toolchain: Toolchain,
    folder: Path,
    *,
    architecture: str,
    jobs: int,
    log: Callable[[str], None],
) -> Path:
    """Build the logic files in `folder/logic`, and return the folder that holds the library."""
    usage = read_usage(tensile)
    known = set(re.findall(r"--[\w-]+", usage))
    options = [each.format_map(toolchain.tools) for each in _OPTIONS if each.split("=")[0] in known]
    versions = re.search(r"--code-object-version \{(.*?)\}", usage)
    version = "V3" if versions and "V3" in versions[1] else "V4"
    _set_code_object_version(folder / "logic", version)
    options += [f"--code-object-version={version}", f"--architecture={architecture}"]
    if "--jobs" in known:
        options.append(f"--jobs={jobs}")
    # It leaves temporary files in the current folder.
    command = [sys.executable, str(tensile / CREATE_LIBRARY), *options, "logic", "out", "HIP"]
    run_compiler(command, cwd=folder, environ=toolchain.environ, log=log)
    return folder / "out/library"


def _set_code_object_version(folder: Path, version: str) -> None:
    """A solution records the version of the Tensile that tuned it, which others cannot build.

    4.33 crashes on `default`, and 4.44 on `V3`.
    """
    for path in folder.rglob("*.yaml"):
        text = re.sub(rb"(?<=CodeObjectVersion: )['\"\w]+", version.encode(), path.read_bytes())
        path.write_bytes(text)
