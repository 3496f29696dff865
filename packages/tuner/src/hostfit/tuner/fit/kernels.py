"""From a program's own GEMM calls to a library that serves those at which it is faster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hostfit.buildcfg import find_c_compiler
from hostfit.envinit import Part, Role
from hostfit.flags import write_text
from hostfit.hwinfo import Machine

from ..budget import default_work, least_seconds
from ..engine.stages import BYTES_PER_NUMBER
from ..host import HostOptions, HostPipeline, HostTarget
from ..pipeline import Observer, counted
from ..policy import Policy
from ..preload import FASTER, PRELOAD, Ledger, Trace, build_preload, build_tracer
from ..workloads import Call, Size, Workload, as_csv
from ..workloads.sizes import MAX_DIMENSION
from .runs import Run
from .tracing import under

NAME = "gemm"
RUNS = 4
LEAST_SHARE = 0.05  # of the run
_TUNED_SHARE = 0.98  # of the time in GEMM
MOST_SECONDS = 180  # the default budget
_MOST_SERVED = 4000


class NoLibrary(Exception):
    """Its text says why a tuned library is of no use."""


@dataclass
class KernelFit:
    machine: Machine
    environ: Mapping[str, str]
    run: Callable[[Mapping[str, str], float], Run]  # an environment, and how much slower it may be
    work: Path
    cache: Path
    observer: Observer

    def trace(self) -> tuple[Trace, float]:
        """Return the calls, and their share of the run's time."""
        self._compiler = find_c_compiler()
        self._tracer = build_tracer(self._compiler, self.cache)
        trace, run = self._record(self._tracer, "the tracer")
        return trace, min(1, trace.seconds / run.seconds)

    def tune(self, trace: Trace, budget: float | None) -> None:
        heaviest = self._heaviest(trace, budget or MOST_SECONDS)
        budget = budget or min(default_work(heaviest), MOST_SECONDS)
        workload = Workload(is_counted=True)
        for size, seconds in heaviest.items():
            # So that the budget follows the time that was measured.
            workload.add(Call(size, 1, min(1 + round(seconds / size.usual_seconds), MAX_DIMENSION)))
        if not workload.calls:
            raise NoLibrary("its sizes are too large for the budget or the memory")
        write_text(shapes := self.work / "shapes.csv", as_csv(workload))
        self._threads = min(trace.mostly("threads"), self.machine.usable_cores)
        cold_bytes = trace.mostly("cold_bytes")
        options = HostOptions(shapes, budget, threads=self._threads, cold_bytes=cold_bytes)
        target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")
        pipeline = HostPipeline(target, self.machine, self.work, options, until="verify")
        self.logic: Path = pipeline.run(observer=self.observer).results["logic"]

    def choose(self, trace: Trace) -> tuple[Part, list[dict[str, object]]]:
        """Time both sides inside the program. Sizes that were not tuned get the general kernel."""
        library = self._build([*trace.sizes][:_MOST_SERVED])
        theirs = self._record(self._tracer, "the tracer")[0].sizes
        served = self._record(library, "the tuned library")[0]
        ours = Trace([row for row in served.rows if row.served], 0)
        totals = served.sizes
        ratios = {s: theirs[s] / max(totals[s], 1e-9) for s in ours.sizes if s in theirs}
        winners = [size for size in theirs if ratios.get(size, 0) > FASTER]
        if not winners:
            raise NoLibrary("the program's own BLAS is as fast at each size")
        self._check(library := self._build(winners))
        facts: list[dict[str, object]] = [
            {"size": str(s), "seconds": theirs[s], "ratio": ratios[s], "served": ratios[s] > FASTER}
            for s in theirs
            if s in ratios
        ]
        summary = (
            f"tuned kernels for {len(winners)} of the program's {counted(len(theirs), 'GEMM size')}"
        )
        return Part(NAME, Role.OTHER, summary, str(library)), facts

    def _check(self, library: Path) -> None:
        trace = self._record(library, "the checking mode", 30, HOSTFIT_GEMM_CHECK="1")[0]
        if wrong := [str(row.size) for row in trace.rows if row.differed]:
            raise NoLibrary(f"its answers differ from those of the program's BLAS, at {wrong[0]}")
        if not any(row.agreed for row in trace.rows):
            raise NoLibrary("the program's sizes change from run to run")

    def _heaviest(self, trace: Trace, budget: float) -> dict[Size, float]:
        memory = (self.machine.usable_memory_bytes or float("inf")) / BYTES_PER_NUMBER
        sizes, chosen, needed = trace.sizes, dict[Size, float](), 0.0
        left = _TUNED_SHARE * sum(sizes.values())
        for size, seconds in sizes.items():
            cost = 1 + least_seconds(size)
            if left > 0 and size.numbers < memory and needed + cost <= max(budget, 2):
                chosen[size], needed = seconds, needed + cost
            left -= seconds
        return chosen

    def _build(self, sizes: list[Size]) -> Path:
        path = self.work / PRELOAD
        build_preload(self._compiler, sizes, self.work / "library", self._threads, path)
        return path

    def _record(
        self, library: Path, title: str, patience: float = 1, **variables: str
    ) -> tuple[Trace, Run]:
        with Ledger() as ledger:
            run = self.run(under(library, self.environ) | ledger.variables | variables, patience)
            if run.fault:
                raise NoLibrary(f"under {title}, the command {run.fault}")
            return ledger.read(), run
