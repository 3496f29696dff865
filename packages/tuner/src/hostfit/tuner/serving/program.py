"""The program whose calls are to be served, and the tuning of a library for those."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hostfit.datafiles import write_text
from hostfit.envinit import Conditions, Part, Role
from hostfit.envinit.parts import replacing
from hostfit.hwinfo import Machine

from ..doors.ledger import Trace
from ..doors.rules import Served
from ..engine.budget import default_work
from ..engine.pipeline import BYTES_PER_NUMBER
from ..gemm import Number, as_csv
from ..host import HostOptions, HostPipeline, HostTarget
from ..host.pipeline import ARCHIVE
from ..host.toolchain import find_toolchain
from ..pipeline.policy import Policy
from ..pipeline.stages import Observer
from .workload import Seconds, heavy_ranges, workload_for

_MOST_SECONDS = 24  # the default budget


class NoLibrary(Exception):
    """Its text says why a tuned library is of no use."""


@dataclass(frozen=True)
class Program:
    machine: Machine
    work: Path
    cache: Path
    observer: Observer
    budget: float | None
    allow_busy: bool
    others: Sequence[Part]  # that may be applied beside the kernels
    environ_under: Callable[[Sequence[Part]], Mapping[str, str]]
    # It runs once under some parts, for a purpose. The text says how it failed, if it did.
    trace: Callable[[str, Sequence[Part]], tuple[Trace, str | None]]
    # A job that goes on gets what was measured under a key before, and so takes the same course.
    remembered: Callable[[object, Callable[[], Any]], Any]
    spare_seconds: Callable[[], float]  # for tuning. It may raise NoLibrary.

    @property
    def thread_parts(self) -> list[Part]:
        return [each for each in self.others if each.role is Role.THREADS]

    def tune(self, spent: Seconds, threads: int, cold_bytes: int) -> tuple[HostPipeline, Path]:
        """Return the finished pipeline and its logic file."""
        key = ["budget", self.work.name, self.budget]
        most = self.remembered(key, lambda: min(self.budget or _MOST_SECONDS, self.spare_seconds()))
        memory = (self.machine.usable_memory_bytes or float("inf")) / BYTES_PER_NUMBER
        workload = workload_for(spent, heavy_ranges(spent), most, memory)
        if not workload.calls:
            raise NoLibrary("its sizes are too large for the budget or the memory")
        write_text(shapes := self.work / "shapes.csv", as_csv(workload))
        used = {number for size in workload.sizes for number in size.types}
        options = HostOptions(
            shapes=shapes,
            budget=most if self.budget else min(default_work(workload.sizes), most),
            threads=min(threads, self.machine.usable_cores),
            cold_bytes=cold_bytes,
            numbers=tuple(each for each in Number if each in used),
            allow_busy=self.allow_busy,
        )
        target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")
        pipeline = HostPipeline(target, self.machine, self.work, options, until="verify")

        def run() -> Path:
            return Path(pipeline.run(observer=self.observer).results["logic"])

        # A fit that goes on keeps its kernels, or its stored runs would be of no use.
        logic = self.remembered(["tune", shapes, self.budget], run)
        return pipeline, logic if (self.work / ARCHIVE).exists() else run()

    def completed(self, part: Part, served: Sequence[Served], replaced: Sequence[str]) -> Part:
        """Add where a part's kernels apply, and the libraries whose work they take over."""
        conditions = Conditions(
            instructions=find_toolchain(self.machine).core.needs,
            cores=self.machine.usable_cores,
            threads=max(each.most_threads for each in served),
        )
        return replacing(replace(part, conditions=conditions), replaced)
