"""The compiler and the vector unit that this machine's kernels are made with."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hostfit.buildcfg import Compiler, find_c_compiler
from hostfit.datafiles import DataFolders, digest
from hostfit.envinit import thread_plan
from hostfit.hwinfo import Machine

from .. import inspection
from ..engine.worker import Worker
from ..gemm import header
from . import generator
from .core import Core
from .families import Family, all_families, choose_families
from .runner import KernelRunner

_PLAIN_PROBE = "int main(void) { return 0; }\n"


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler
    core: Core
    threads: int
    cold_bytes: int = 0  # of operands to go through before one is used again; 0 for warm caches
    identity: Mapping[str, str] = field(default_factory=dict)
    blas: Path | None = None  # to compare with, in place of numpy's
    gpus: tuple[str, ...] = ()
    allow_busy: bool = False  # whether a timing counts although its threads waited for a CPU

    @property
    def compiler_name(self) -> str:
        return " ".join([self.compiler.version, *self.compiler.command[1:]])

    @property
    def context(self) -> str:
        flags = generator.FLAGS, self.core.compiler_flags
        sources = [generator.RUNTIME, generator.TEMPLATES, inspection.FOLDER, *header.SOURCES]
        sources += [each.folder for each in all_families()]
        return digest([self.compiler_name, flags, sources, self.cold_bytes, self.allow_busy])

    @contextlib.contextmanager
    def open_runner(
        self, folder: Path, jobs: int, gpu: str | None = None
    ) -> Iterator[KernelRunner]:
        environ = thread_plan(self.threads, override=True).applied_to(os.environ)
        # By default OpenBLAS's idle threads spin for longer than the bench waits for them.
        environ["OPENBLAS_THREAD_TIMEOUT"] = "24"
        arguments = folder, self.core, self.threads, self.cold_bytes, self.blas
        kind = f"{__package__}.bench:HostBench"
        with Worker(kind, (*arguments, self.allow_busy), environ, folder) as worker:
            yield KernelRunner(self.compiler, self.core, self.threads, folder, worker, jobs)


def find_toolchain(
    machine: Machine,
    threads: int | None = None,
    cold_bytes: int = 0,
    blas: Path | None = None,
    allow_busy: bool = False,
) -> Toolchain:
    """Take the widest vector unit that the compiler knows, and by default each usable core."""
    compiler, (*wider, portable) = find_c_compiler(), machine.vector_units
    unit = next((u for u in wider if not compiler.fault(_PLAIN_PROBE, u.compiler_flags)), portable)
    count = threads or machine.usable_cores
    identity = machine.identity | {"vector_bits": str(unit.bits)}

    def can_run(family: Family) -> bool:
        flags = (*unit.compiler_flags, *family.compiler_flags)
        if family.unit not in (None, unit.name) or set(family.needs) - {*machine.processor.flags}:
            return False
        return not (family.compiler_flags and compiler.fault(_PLAIN_PROBE, flags))

    core = replace(Core.of(machine, unit), families=choose_families(can_run))
    return Toolchain(compiler, core, count, cold_bytes, identity, blas, allow_busy=allow_busy)


def describe_tools(machine: Machine, data: DataFolders) -> str:
    toolchain = find_toolchain(machine)
    return f"{toolchain.core.unit.name} kernels; threads: {toolchain.threads}"
