"""The stages of the host target."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from hostfit.buildcfg import Problem, job_count
from hostfit.datafiles import counted
from hostfit.hwinfo import Machine

from ..doors.blas.build import PRELOAD
from ..engine.backend import ToolchainFinder, read_kernel
from ..engine.logic import Logic
from ..engine.pipeline import INSTALL, MERGE, SOURCE, EnginePipeline, EngineTarget
from ..gemm import Size, Trans
from ..pipeline.policy import Policy, Tally
from ..pipeline.stages import Outcome, RunningStage, Stage, StageResult
from ..pipeline.workfolder import Record
from .core import BLAS_TYPES
from .families import narrow_types, panel_types, sum_types
from .kernels import Kernel, KernelPlan
from .library import ARCHIVE_IN_PREFIX, build_library
from .options import HostOptions
from .preload import PRELOAD_FOLDER, PreloadStage
from .runner import KernelRunner
from .toolchain import Toolchain, find_toolchain

ARCHIVE = f"{INSTALL}/{ARCHIVE_IN_PREFIX}"
_MOST_COLD_BYTES = 512 << 20


@dataclass(frozen=True)
class HostTarget(EngineTarget):
    ALL_STAGES = (*EngineTarget.ALL_STAGES, "preload")


class Kernels(NamedTuple):
    """The files of a built library."""

    library: Path
    archive: Path
    logic: Path

    @classmethod
    def in_work(cls, work: Path) -> "Kernels":
        library = work / INSTALL / "lib" / HostPipeline.LIBRARY
        return cls(library, work / ARCHIVE, work / MERGE / "host.yaml")


class HostPipeline(EnginePipeline[HostOptions]):
    NUMBERS = (*sum_types(), *narrow_types(), *panel_types())
    LIBRARY = "libhostfit_gemm.so"
    # Sizes that take each branch of the kernel for untuned sizes.
    UNTUNED = tuple(
        Size(*dimensions, trans_a, trans_b, number)
        for dimensions in (
            (1, 1, 1),
            (3, 67, 275),
            (37, 3, 1101),
            (21, 13, 7),
            (75, 7, 99),
            (211, 59, 1103),
        )
        for number in (*sum_types(), *narrow_types(), *panel_types())
        for trans_a in ([Trans.T] if number.traits.block else Trans)
        for trans_b in (Trans if number.traits.sums is number else [Trans.N])
    )

    @classmethod
    def on(cls, machine: Machine, work: Path, options: HostOptions, until: str) -> "HostPipeline":
        """Return one for hostfit's own use, whose newest winners always replace the stored."""
        target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")
        return cls(target, machine, work, options, until=until)

    @property
    def sizes(self) -> list[Size]:
        return [*self._sizes]

    def _stored(self) -> Logic:
        if not self.options.start:
            return super()._stored()
        return super()._stored().merged(self._logic_in(self.options.start), Policy.FORCED, Tally())

    def _has_kernels(self, size: Size) -> bool:
        is_layer = size.a_along_k and size.b_along_k
        return not size.types.fault and (is_layer or not size.type.traits.block)

    @property
    def _toolchain_finder(self) -> ToolchainFinder:
        own = self._toolchain
        return partial(
            find_toolchain,
            threads=own.threads,
            cold_bytes=own.cold_bytes,
            blas=own.blas,
            allow_busy=own.allow_busy,
        )

    @cached_property
    def _toolchain(self) -> Toolchain:
        last_cache = self.machine.cache_bytes("L3") or 32 << 20
        options, most = self.options, min(2 * last_cache, _MOST_COLD_BYTES)
        is_cached = options.cold_bytes <= (self.machine.cache_bytes("L2") or 0)
        cold_bytes = most if options.cold else 0 if is_cached else min(most, options.cold_bytes)
        blas = options.blas and options.blas.absolute()
        toolchain = find_toolchain(
            self.machine, options.threads, cold_bytes, blas, options.allow_busy
        )
        return replace(toolchain, core=replace(toolchain.core, numbers=options.numbers))

    def _untuned(self) -> Sequence[Size]:
        return [size for size in self.UNTUNED if size.type in self.options.numbers]

    def _stages(self) -> dict[str, Stage]:
        build, merge = map((stages := super()._stages()).__getitem__, ("build", "merge"))
        start = {"start": self.options.start} if self.options.start else {}
        return stages | {
            "merge": replace(merge, inputs=lambda: {**merge.inputs(), **start}),
            "build": replace(
                build, inputs=lambda: {**build.inputs(), "types": self.options.numbers}
            ),
            "benchmark": Stage(
                self._benchmark, lambda: self._built() | {"blas": self.options.blas}
            ),
            "preload": Stage(
                lambda stage: self._preload().run(stage),
                lambda: self._built() | {"blas": self.options.blas} | self._preload().inputs(),
                (PRELOAD_FOLDER,),
            ),
        }

    def _results(self, stages: Mapping[str, StageResult]) -> dict[str, Any]:
        results = super()._results(stages)
        if "preload" in stages:
            results |= {"preload": self.work / PRELOAD_FOLDER / PRELOAD, **stages["preload"].facts}
        return results

    def _problems(self) -> list[Problem]:
        problems, cpus = super()._problems(), self.machine.usable_cpus
        if (self.options.threads or 1) > cpus:
            cause = f"{self.options.threads} threads cannot be timed on the {cpus} usable CPUs."
            problems.append(Problem(cause, f"Give --threads {cpus} or fewer."))
        if self.options.blas and not self.options.blas.is_file():
            problems.append(Problem(f"{self.options.blas} is not a file.", "Check --blas."))
        return problems

    def _describe(self, size: Size, kernel: str, logic: Logic) -> str:
        if (bits := logic.machine.get("vector_bits")) not in ("128", "256", "512"):
            raise ValueError("vector_bits must be 128, 256 or 512")
        plan = KernelPlan(size, read_kernel(Kernel, kernel), int(bits))
        if plan.fault:
            raise ValueError(f"the kernel cannot run: {plan.fault}")
        return plan.kernel.describe(plan.lanes)

    def _conditions(self) -> dict[str, object]:
        device, threads = self.machine.processor.model_name, self._toolchain.threads
        return {"device": device, "threads": threads, "cold": self.options.cold}

    def _build(self, stage: RunningStage) -> Outcome:
        toolchain, kernels = self._toolchain, self._kernels()
        folders = stage.output(SOURCE), stage.output(INSTALL)
        build_library(kernels, toolchain, *folders, job_count(self.machine), stage.follow)
        sizes = counted(len(kernels), "tuned size")
        return Outcome(f"{self.LIBRARY} with {sizes} on {toolchain.core.unit.name}")

    def _preload(self) -> PreloadStage:
        """It is asked for only once the earlier stages have run."""
        rows = (self._folder.record("benchmark") or Record()).facts.get("sizes", ())
        tuned = self._kernels()
        return PreloadStage(
            self._toolchain,
            self.library,
            self.work / ARCHIVE,
            [size for size in self._sizes if size in tuned and size.types in BLAS_TYPES],
            [each for each in self._workload.ranges if each.first.types in BLAS_TYPES],
            {row["size"]: row["ratio"] or 0 for row in rows},
            self.open_runner,
        )

    def open_runner(
        self, folder: Path, threads: int, blas: Path | None = None
    ) -> AbstractContextManager[KernelRunner]:
        """In it a library meets the baseline, or `blas`, with both held to this many threads."""
        toolchain = replace(self._toolchain, threads=threads, blas=blas or self._toolchain.blas)
        if threads > self.machine.usable_cpus:  # they wait for each other, as in the program
            toolchain = replace(toolchain, allow_busy=True)
        return toolchain.open_runner(folder, job_count(self.machine))
