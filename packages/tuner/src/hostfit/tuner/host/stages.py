"""The stages of the host target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hostfit.buildcfg import Build, Problem, job_count

from ..engine import proving
from ..engine.labs import Equip, read_kernel
from ..engine.logic import Logic
from ..engine.options import EngineOptions, EngineTarget
from ..engine.stages import INSTALL, SOURCE, EnginePipeline
from ..errors import UsageError
from ..pipeline import Outcome, Stage, StageResult, Step, counted
from ..preload import FASTER, PRELOAD, SOURCES, Served, build_preload, where_won
from ..workfolder import Record
from ..workloads import Size, Trans
from . import generator
from .core import NUMBERS
from .kernels import Kernel, Plan
from .toolchain import Toolchain, equip

_PRELOAD = "library/preload"
_MOST_COLD_BYTES = 512 << 20


@dataclass(frozen=True)
class HostTarget(EngineTarget):
    ALL_STAGES = (*EngineTarget.ALL_STAGES, "preload")


@dataclass(frozen=True)
class HostOptions(EngineOptions):
    threads: int | None = None
    cold: bool = False
    blas: Path | None = None
    cold_bytes: int = 0  # what a trace saw between two uses of an operand; `cold` takes the most

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threads is not None and self.threads <= 0:
            raise UsageError(f"--threads must be positive, and {self.threads} is not")


class HostPipeline(EnginePipeline[HostOptions]):
    NUMBERS = NUMBERS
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
        for number in NUMBERS
        for trans_a in Trans
        for trans_b in Trans
    )

    @property
    def _equip(self) -> Equip:
        own = self._toolchain
        return partial(equip, threads=own.threads, cold_bytes=own.cold_bytes, blas=own.blas)

    @cached_property
    def _toolchain(self) -> Toolchain:
        last_cache = self.machine.cache_bytes("L3") or 32 << 20
        options, most = self.options, min(2 * last_cache, _MOST_COLD_BYTES)
        is_cached = options.cold_bytes <= (self.machine.cache_bytes("L2") or 0)
        cold_bytes = most if options.cold else 0 if is_cached else min(most, options.cold_bytes)
        blas = options.blas and options.blas.absolute()
        return equip(self.machine, options.threads, cold_bytes, blas)

    def _stages(self) -> dict[str, Stage]:
        stages = super()._stages()
        return stages | {
            "benchmark": Stage(
                self._benchmark, lambda: self._built() | {"blas": self.options.blas}
            ),
            "preload": Stage(self._preload, self._preload_inputs, (_PRELOAD,)),
        }

    def _results(self, stages: Mapping[str, StageResult]) -> dict[str, Any]:
        results = super()._results(stages)
        if "preload" in stages:
            results |= {"preload": self.work / _PRELOAD / PRELOAD, **stages["preload"].facts}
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
        plan = Plan(size, read_kernel(Kernel, kernel), int(bits))
        if plan.fault:
            raise ValueError(f"the kernel cannot run: {plan.fault}")
        return plan.kernel.describe(plan.lanes)

    def _conditions(self) -> dict[str, object]:
        device, threads = self.machine.processor.model_name, self._toolchain.threads
        return {"device": device, "threads": threads, "cold": self.options.cold}

    def _build(self, step: Step) -> Outcome:
        toolchain, source = self._toolchain, step.output(SOURCE)
        plans = [
            Plan(size, read_kernel(Kernel, kernel), toolchain.core.unit.bits)
            for size, kernel in self._kernels().items()
        ]
        generator.write_library(source, plans, toolchain.core, toolchain.threads)
        build = Build(source, step.scratch, toolchain.compiler.settings, log=step.follow)
        build.configure()
        build.compile(job_count(self.machine))
        build.install(step.output(INSTALL))
        return Outcome(
            f"{self.LIBRARY} with {counted(len(plans), 'tuned size')} on {toolchain.core.unit.name}"
        )

    def _benchmarked(self) -> dict[str, float]:
        """Return the gain of each size in the table."""
        rows = (self._folder.record("benchmark") or Record()).facts.get("sizes", ())
        return {row["size"]: row["least_ratio"] or 0 for row in rows}

    def _preload_inputs(self) -> dict[str, object]:
        winners = [size for size, ratio in self._benchmarked().items() if ratio > FASTER]
        return self._built() | {"blas": self.options.blas, "winners": winners, "source": SOURCES}

    def _preload(self, step: Step) -> Outcome:
        """Serve each size that wins. With fewer threads, it must have won on one as well."""
        threads, shown, tuned = self._toolchain.threads, self._benchmarked(), self._kernels()
        sizes = [size for size in self._sizes if size in tuned]
        ratios = {size: shown[str(size)] for size in sizes if str(size) in shown}
        ratios |= self._ratios([size for size in sizes if size not in ratios], threads, step)
        winners = [size for size in sizes if ratios[size] > FASTER]
        alone = ratios if threads == 1 else self._ratios(winners, 1, step)
        served: list[Served] = []
        for size in winners:
            served += where_won(size, {1: alone[size], threads: ratios[size]})
            # A batch is a loop of products only on one thread. With more, a BLAS spreads it.
            served += where_won(size, {1: alone[size]}, is_batch=True)
        path = step.output(_PRELOAD) / PRELOAD
        build_preload(self._toolchain.compiler, served, self.work / "library", path)
        return Outcome(
            f"{PRELOAD} serves the {counted(len(winners), 'size')} that won, "
            f"in place of a BLAS on up to {counted(threads, 'thread')}",
            {"served": [*map(str, winners)]},
        )

    def _ratios(self, sizes: Sequence[Size], threads: int, step: Step) -> dict[Size, float]:
        """Time the library against the baseline, with both held to this many threads."""
        if not sizes:
            return {}
        toolchain, ratios = replace(self._toolchain, threads=threads), dict[Size, float]()
        with toolchain.open_lab(step.scratch, job_count(self.machine)) as lab:
            for size in sizes:
                step.observer.progress(len(ratios), len(sizes), str(size))
                ours, theirs = proving.compare(lab, self._library, size)
                ratios[size] = (theirs or 0) / ours
                step.log(f"{size} on {counted(threads, 'thread')}: {ratios[size]:.3f}")
        return ratios
