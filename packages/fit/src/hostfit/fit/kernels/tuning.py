"""Tunes a library for a program's sizes, within the time that its fit has left."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from hostfit.datafiles import write_text
from hostfit.hwinfo import Machine
from hostfit.tuner import Observer, StageResult
from hostfit.tuner.engine.budget import default_work
from hostfit.tuner.engine.stages import BYTES_PER_NUMBER
from hostfit.tuner.gemm import Number, as_csv
from hostfit.tuner.host import HostOptions, HostPipeline, HostTarget
from hostfit.tuner.host.stages import ARCHIVE
from hostfit.tuner.pipeline.policy import Policy

from ..bench import Bench
from ..runs import OutOfTime
from .workload import Families, Seconds, workload_for

_MOST_SECONDS = 24  # the default budget
_SHARE_OF_THE_TIME_LEFT = 0.3  # under --time-limit
_RUNS_TO_PROVE, _SECONDS_TO_BUILD = 13, 15


class NoLibrary(Exception):
    """Its text says why a tuned library is of no use."""


@dataclass(frozen=True)
class Tuning:
    machine: Machine
    bench: Bench
    budget: float | None
    work: Path

    def run(
        self, spent: Seconds, families: Families, options: HostOptions, observer: Observer
    ) -> tuple[HostPipeline, Path]:
        """Return the finished pipeline and its logic file. `options` has threads and coldness."""
        most = self._most_seconds()
        memory = (self.machine.usable_memory_bytes or float("inf")) / BYTES_PER_NUMBER
        workload = workload_for(spent, families, most, memory)
        if not workload.calls:
            raise NoLibrary("its sizes are too large for the budget or the memory")
        write_text(shapes := self.work / "shapes.csv", as_csv(workload))
        used = {number for size in workload.sizes for number in size.types}
        options = replace(
            options,
            shapes=shapes,
            budget=most if self.budget else min(default_work(workload.sizes), most),
            threads=min(options.threads or 1, self.machine.usable_cores),
            numbers=tuple(each for each in Number if each in used),
        )
        target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")
        pipeline = HostPipeline(target, self.machine, self.work, options, until="verify")

        def run() -> Path:
            return Path(pipeline.run(observer=observer).results["logic"])

        # A fit that goes on keeps its kernels, or its stored runs would be of no use.
        logic = self.bench.remembered(["tune", shapes, self.budget], run)
        return pipeline, logic if (self.work / ARCHIVE).exists() else run()

    def _most_seconds(self) -> float:
        bench = self.bench
        spare = (bench.runs_left() - _RUNS_TO_PROVE) * bench.usual_seconds - _SECONDS_TO_BUILD
        if spare < 1:
            raise NoLibrary(
                "--time-limit leaves too little time to tune and to prove them. "
                "Raise it, or leave it out."
            )
        left = bench.deadline - time.monotonic()
        return min(self.budget or _MOST_SECONDS, spare, _SHARE_OF_THE_TIME_LEFT * left)


class Until(Observer):
    """Passes the tuner's news on, and ends it at the time limit."""

    def __init__(self, deadline: float, observer: Observer) -> None:
        self._deadline, self._observer = deadline, observer

    def started(self, stage: str) -> None:
        self._observer.started(stage)

    def progress(self, done: float, total: float, text: str) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime
        self._observer.progress(done, total, text)

    def notice(self, text: str) -> None:
        self._observer.notice(text)

    def ended(self, result: StageResult) -> None:
        self._observer.ended(result)
