"""Builds the library that holds some kernels."""

import platform
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from hostfit.buildcfg import Build, find_c_compiler
from hostfit.hwinfo.vectors import UNITS

from ..engine.backend import read_kernel
from ..engine.logic import Logic
from ..errors import TunerError
from ..gemm import Size
from . import generator
from .core import Core
from .kernels import Kernel, KernelPlan
from .toolchain import Toolchain

ARCHIVE_IN_PREFIX = "lib/hostfit_gemm/libkernels.a"  # the kernels behind product.h


def build_library(
    kernels: Mapping[Size, str],
    toolchain: Toolchain,
    source: Path,
    prefix: Path,
    jobs: int,
    log: Callable[[str], None] | None = None,
) -> None:
    """Write its CMake project into `source`, and install it into `prefix`."""
    plans = [
        KernelPlan(size, read_kernel(Kernel, kernel), toolchain.core.unit.bits)
        for size, kernel in kernels.items()
    ]
    if faulty := next((each for each in plans if each.fault), None):
        raise TunerError(f"the kernel for {faulty.size} cannot run: {faulty.fault}")
    generator.write_library(source, plans, toolchain.core, toolchain.threads)
    with tempfile.TemporaryDirectory(dir=source.parent, ignore_cleanup_errors=True) as folder:
        build = Build(source, Path(folder), toolchain.compiler.settings, log=log)
        build.configure()
        build.compile(jobs)
        build.install(prefix)


def toolchain_of(logic: Logic) -> Toolchain:
    """Return one that builds, on any machine, for that on which the logic was tuned."""
    facts = logic.machine
    if facts.get("architecture") != platform.machine():
        raise TunerError(f"its kernels are for {facts.get('architecture')}, so build them there")
    names = facts.get("vectors"), "avx2", "portable"  # an old compiler may have lacked the first
    units = (unit for name in names for unit in UNITS if unit.name == name)
    if not (unit := next((u for u in units if str(u.bits) == facts.get("vector_bits")), None)):
        raise TunerError("its kernels are for an unknown kind of vector")
    core = Core(unit)
    l1, l2 = (re.match(r"\d+", facts.get(name, "")) for name in ("L1d", "L2"))
    if l1 and l2:
        core = replace(core, l1_bytes=int(l1[0]) << 10, l2_bytes=int(l2[0]) << 10)
    return Toolchain(find_c_compiler(), core, max((row.threads for row in logic.rows), default=1))
