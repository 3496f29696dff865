"""The stages of the host target."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hostfit.buildcfg import Build, Problem, job_count
from hostfit.datafiles import counted

from ..engine import proving
from ..engine.backend import ToolchainFinder, read_kernel
from ..engine.logic import Logic
from ..engine.stages import INSTALL, SOURCE, EnginePipeline, EngineTarget
from ..gemm import Number, Size, Trans
from ..pipeline.backends import added_stage
from ..pipeline.serving import PRELOAD, PRELOAD_FOLDER, Server, Surveyor
from ..pipeline.stages import Outcome, RunningStage, Stage, StageResult
from ..pipeline.workfolder import Record
from . import generator
from .core import BLAS_TYPES, NARROW, NUMBERS
from .kernels import Kernel, KernelPlan
from .options import HostOptions
from .toolchain import Toolchain, find_toolchain

ARCHIVE = f"{INSTALL}/lib/hostfit_gemm/libkernels.a"  # the kernels behind product.h
_MOST_COLD_BYTES = 512 << 20


@dataclass(frozen=True)
class HostTarget(EngineTarget):
    ALL_STAGES = (*EngineTarget.ALL_STAGES, "preload")


class HostPipeline(EnginePipeline[HostOptions]):
    NUMBERS = (*NUMBERS, *NARROW)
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
        for number in Number
        for trans_a in Trans
        for trans_b in (Trans if number.traits.sums is number else [Trans.N])
    )

    def _has_kernels(self, size: Size) -> bool:
        return not size.types.fault

    @property
    def _toolchain_finder(self) -> ToolchainFinder:
        own = self._toolchain
        return partial(
            find_toolchain, threads=own.threads, cold_bytes=own.cold_bytes, blas=own.blas
        )

    @cached_property
    def _toolchain(self) -> Toolchain:
        last_cache = self.machine.cache_bytes("L3") or 32 << 20
        options, most = self.options, min(2 * last_cache, _MOST_COLD_BYTES)
        is_cached = options.cold_bytes <= (self.machine.cache_bytes("L2") or 0)
        cold_bytes = most if options.cold else 0 if is_cached else min(most, options.cold_bytes)
        blas = options.blas and options.blas.absolute()
        toolchain = find_toolchain(self.machine, options.threads, cold_bytes, blas)
        return replace(toolchain, core=replace(toolchain.core, numbers=options.numbers))

    def _untuned(self) -> Sequence[Size]:
        return [size for size in self.UNTUNED if size.type in self.options.numbers]

    def _stages(self) -> dict[str, Stage]:
        build = (stages := super()._stages())["build"]
        return stages | {
            "build": replace(
                build, inputs=lambda: {**build.inputs(), "types": self.options.numbers}
            ),
            "benchmark": Stage(
                self._benchmark, lambda: self._built() | {"blas": self.options.blas}
            ),
            "preload": added_stage("preload", self._server),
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
        toolchain, source = self._toolchain, stage.output(SOURCE)
        plans = [
            KernelPlan(size, read_kernel(Kernel, kernel), toolchain.core.unit.bits)
            for size, kernel in self._kernels().items()
        ]
        generator.write_library(source, plans, toolchain.core, toolchain.threads)
        build = Build(source, stage.scratch, toolchain.compiler.settings, log=stage.follow)
        build.configure()
        build.compile(job_count(self.machine))
        build.install(stage.output(INSTALL))
        return Outcome(
            f"{self.LIBRARY} with {counted(len(plans), 'tuned size')} on {toolchain.core.unit.name}"
        )

    def _server(self) -> Server:
        rows = (self._folder.record("benchmark") or Record()).facts.get("sizes", ())
        tuned = self._kernels()
        return Server(
            self.work / ARCHIVE,
            self._toolchain.compiler,
            self._toolchain.threads,
            [size for size in self._sizes if size in tuned and size.types in BLAS_TYPES],
            self._built() | {"blas": self.options.blas, "archive": self.work / ARCHIVE},
            {row["size"]: row["least_ratio"] or 0 for row in rows},
            self._ratios,
            [each for each in self._workload.families if each.first.types in BLAS_TYPES],
            self.open_survey,
        )

    @contextlib.contextmanager
    def open_survey(
        self, folder: Path, threads: int, blas: Path | None = None
    ) -> Iterator[Surveyor]:
        """The built library meets the baseline, or `blas`, with both held to this many threads."""
        toolchain = replace(self._toolchain, threads=threads, blas=blas or self._toolchain.blas)
        with toolchain.open_runner(folder, job_count(self.machine)) as runner:
            yield partial(runner.survey, self._library)

    def _ratios(
        self, sizes: Sequence[Size], threads: int, stage: RunningStage
    ) -> dict[Size, float]:
        """Time the library against the baseline, with both held to this many threads."""
        if not sizes:
            return {}
        toolchain, ratios = replace(self._toolchain, threads=threads), dict[Size, float]()
        with toolchain.open_runner(stage.scratch, job_count(self.machine)) as runner:
            for size in sizes:
                title = f"{size} on {counted(threads, 'thread')}"
                stage.observer.progress(len(ratios), len(sizes), title)
                ours, theirs = proving.compare(runner, self._library, size)
                ratios[size] = (theirs or 0) / ours
                stage.log(f"{title}: {ratios[size]:.3f}")
        return ratios
