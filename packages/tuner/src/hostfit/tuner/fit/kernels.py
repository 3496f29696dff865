"""From a program's own GEMM calls to a library that serves those at which it is faster."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hostfit.buildcfg import find_c_compiler
from hostfit.envinit import Conditions, Part, Role
from hostfit.flags import write_text
from hostfit.hwinfo import Machine

from ..budget import default_work, least_seconds
from ..engine.stages import BYTES_PER_NUMBER
from ..host import HostOptions, HostPipeline, HostTarget
from ..host.toolchain import equip
from ..pipeline import Observer, counted
from ..policy import Policy
from ..preload import PRELOAD, Ledger, Served, Trace, Traced, build_preload, build_tracer, where_won
from ..workloads import Call, Size, Workload, as_csv
from ..workloads.sizes import MAX_DIMENSION
from .runs import Run
from .tracing import under

NAME = "gemm"
RUNS_FOR_EACH_THREAD_COUNT = 3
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
        trace, run = self._record(self._tracer, "the tracer", self.environ)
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
        threads = min(trace.mostly("threads"), self.machine.usable_cores)
        cold_bytes = trace.mostly("cold_bytes")
        options = HostOptions(shapes, budget, threads=threads, cold_bytes=cold_bytes)
        target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")
        pipeline = HostPipeline(target, self.machine, self.work, options, until="verify")
        self.logic: Path = pipeline.run(observer=self.observer).results["logic"]

    def choose(
        self, trace: Trace, thread_parts: Sequence[Part]
    ) -> tuple[Part, list[dict[str, object]]]:
        """Time both sides inside the program, as it comes and with each other number of threads.

        Sizes that were not tuned get the general kernel.
        """
        sizes = [*trace.sizes][:_MOST_SERVED]
        library = self._build(
            [Served(size, is_batch=is_batch) for size in sizes for is_batch in (False, True)]
        )
        environs = [self.environ, *(each.plan().applied_to(self.environ) for each in thread_parts)]
        theirs, ours = list[Trace](), list[Trace]()
        for environ in environs:
            theirs.append(self._record(self._tracer, "the tracer", environ)[0])
            ours.append(self._record(library, "the tuned library", environ)[0])
        if not (served := _where_faster(theirs, ours)):
            raise NoLibrary("the program's own BLAS is as fast at each size")
        self._check(library := self._build(served), environs)
        winners, before, after = {each.size for each in served}, theirs[0].sizes, ours[0].sizes
        tried = {row.size for row in ours[0].rows if row.served}
        facts: list[dict[str, object]] = [
            {
                "size": str(size),
                "seconds": seconds,
                "ratio": seconds / max(after[size], 1e-9),
                "served": size in winners,
            }
            for size, seconds in before.items()
            if size in tried
        ]
        summary = f"tuned kernels for {len(winners)} of the program's "
        summary += counted(len(before), "GEMM size")
        conditions = Conditions(
            instructions=equip(self.machine).core.unit.needs,
            cores=self.machine.usable_cores,
            threads=max(each.most_threads for each in served),
        )
        return Part(NAME, Role.OTHER, summary, str(library), (), conditions), facts

    def _check(self, library: Path, environs: Sequence[Mapping[str, str]]) -> None:
        rows: list[Traced] = []
        for environ in environs:
            checking = {**environ, "HOSTFIT_GEMM_CHECK": "1"}
            rows += self._record(library, "the checking mode", checking, 30)[0].rows
        if wrong := [str(row.size) for row in rows if row.differed]:
            raise NoLibrary(f"its answers differ from those of the program's BLAS, at {wrong[0]}")
        if not any(row.agreed for row in rows):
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

    def _build(self, served: Sequence[Served]) -> Path:
        path = self.work / PRELOAD
        build_preload(self._compiler, served, self.work / "library", path)
        return path

    def _record(
        self, library: Path, title: str, environ: Mapping[str, str], patience: float = 1
    ) -> tuple[Trace, Run]:
        with Ledger() as ledger:
            run = self.run(under(library, environ) | ledger.variables, patience)
            if run.fault:
                raise NoLibrary(f"under {title}, the command {run.fault}")
            return ledger.read(), run


def _where_faster(theirs: Sequence[Trace], ours: Sequence[Trace]) -> list[Served]:
    """Compare calls that are alike in size, in being a batch, and in the BLAS's threads."""
    before = _seconds_of(row for trace in theirs for row in trace.rows)
    after = _seconds_of(row for trace in ours for row in trace.rows)
    tried = _seconds_of(row for trace in ours for row in trace.rows if row.served)
    ratios: dict[tuple[Size, bool], dict[int, float]] = defaultdict(dict)
    for key in tried.keys() & before.keys():
        size, is_batch, threads = key
        ratios[size, is_batch][threads] = before[key] / max(after[key], 1e-9)
    return [
        served
        for (size, is_batch), by_threads in ratios.items()
        for served in where_won(size, by_threads, is_batch=is_batch)
    ]


def _seconds_of(rows: Iterable[Traced]) -> dict[tuple[Size, bool, int], float]:
    seconds: dict[tuple[Size, bool, int], float] = defaultdict(float)
    for row in rows:
        seconds[row.size, row.batch > 1, row.threads] += row.usual_seconds
    return seconds
