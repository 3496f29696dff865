"""The whole fit: trace, tune, race, and say what was found."""

import contextlib
import math
import re
import shlex
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostfit import envinit
from hostfit.buildcfg import BuildError, holding
from hostfit.envinit import Part, Preset, Role
from hostfit.hwinfo import Machine

from ..errors import TunerError, UsageError
from ..pipeline import Observer, StageResult, Status, counted
from . import contest, kernels
from .contest import Mix, Verdict
from .kernels import KernelFit, NoLibrary
from .runs import Run, Runner

_MEMORY_SLACK = 128 << 20
_MOST_LISTED = 50


@dataclass(frozen=True)
class FitOptions:
    command: Sequence[str]
    budget: float | None = None
    metric: str | None = None
    higher_is_better: bool = False
    memory: int | None = None  # in MiB

    def __post_init__(self) -> None:
        for name in ("budget", "memory"):
            if (value := getattr(self, name)) is not None and value <= 0:
                raise UsageError(f"--{name} must be positive, and {value:g} is not")
        if self.higher_is_better and not self.metric:
            raise UsageError("--higher-is-better is about a --metric. Less time is always better.")
        try:
            re.compile(self.metric or "")
        except re.error as error:
            raise UsageError(f"--metric is not a regular expression: {error}") from error


@dataclass(frozen=True)
class Fit:
    parts: Sequence[Part]  # none if the default is kept
    result: Mapping[str, Any]  # JSON values
    files: Sequence[Path]  # worth keeping with it


class Fitting:
    def __init__(
        self,
        options: FitOptions,
        machine: Machine,
        presets: Sequence[Preset],
        environ: Mapping[str, str],
        observer: Observer,
    ) -> None:
        """Of the presets, the allocators and OpenMP runtimes are tried."""
        self._options, self._machine, self._environ = options, machine, environ
        self._observer = observer
        metric = re.compile(options.metric, re.MULTILINE) if options.metric else None
        self._runner = Runner(options.command, metric)
        self._parts, self._left_out = envinit.parts_to_try(machine, presets, environ)
        self._faults: dict[str, str] = {}
        self._thread_parts = [each for each in self._parts.values() if each.role is Role.THREADS]
        kernel_runs = 1 + kernels.RUNS_FOR_EACH_THREAD_COUNT * (1 + len(self._thread_parts))
        self._expected = 1 + kernel_runs + contest.usual_runs(len(self._parts) + 1)
        self._runs, self._first = 0, Run(math.inf, 0, 0)

    @contextlib.contextmanager
    def run(self, work: Path, cache: Path) -> Iterator[Fit]:
        """The fit's files are in `work`, and last until this is left."""
        notice = self._observer.notice
        notice(f"The command will run about {self._expected} times, with no input.")
        with holding(work / "lock", work, notice):
            self._first = self._default()
            minutes = self._expected * self._first.seconds / 60
            notice(
                f"One run takes {self._first.seconds:.1f} s, so that is about "
                f"{max(minutes, 0.1):.1f} min, and tuning may add "
                f"{(self._options.budget or kernels.MOST_SECONDS) / 60:.1f}."
            )
            gemm = KernelFit(self._machine, self._environ, self._run, work, cache, self._observer)
            facts = self._fit_kernels(gemm)
            groups = {
                name: name if part.role is Role.OTHER else part.role.value
                for name, part in self._parts.items()
            }
            with self._stage("race") as said:
                verdict = contest.hold(groups, self._measure, self._options.higher_is_better)
                said(" + ".join(sorted(verdict.winner)) or "nothing beats the noise")
            parts = [part for name, part in self._parts.items() if name in verdict.winner]
            files = [gemm.logic] if kernels.NAME in verdict.winner else []
            yield Fit(parts, self._result(verdict, parts) | {"gemm": facts}, files)

    def _fit_kernels(self, gemm: KernelFit) -> dict[str, Any]:
        facts: dict[str, Any] = {"share": None, "sizes": []}
        try:
            with self._stage("trace") as said:
                trace, facts["share"] = gemm.trace()
                count = counted(len(trace.sizes), "GEMM size")
                said(f"{facts['share']:.0%} of the time is in {count}")
            if facts["share"] < kernels.LEAST_SHARE:
                raise NoLibrary(f"the command spends {facts['share']:.0%} of its time in GEMM")
            gemm.tune(trace, self._options.budget)
            with self._stage("preload") as said:
                part, sizes = gemm.choose(trace, self._thread_parts)
                said(part.summary)
            self._parts[part.name], facts["sizes"] = part, sizes[:_MOST_LISTED]
        except (NoLibrary, BuildError, TunerError) as error:
            self._left_out[kernels.NAME] = str(error)
            self._observer.notice(f"No tuned kernels are tried: {error}")
        return facts

    @contextlib.contextmanager
    def _stage(self, name: str) -> Iterator[Any]:
        start, summary = time.monotonic(), list[str]()
        self._observer.started(name)
        yield summary.append
        seconds = time.monotonic() - start
        self._observer.ended(StageResult(name, Status.DONE, "", "".join(summary), seconds))

    def _default(self) -> Run:
        if (run := self._run(self._environ, 3, math.inf)).fault:
            line = shlex.join(self._options.command)
            raise TunerError(
                f"with nothing changed, {line} {run.fault}:\n{run.output}".strip(":\n")
            )
        return run

    def _measure(self, mix: Mix) -> Run:
        title = " + ".join(sorted(mix))
        self._observer.progress(self._runs, max(self._expected, self._runs + 4), title or "default")
        if not mix:
            return self._default()
        plan = sum((self._parts[n].plan() for n in self._parts if n in mix), envinit.Plan())
        allowance = min(
            2 * self._first.peak_bytes + _MEMORY_SLACK,
            self._machine.usable_memory_bytes or math.inf,
        )
        run = self._run(
            plan.applied_to(self._environ), 1, (self._options.memory or 0) << 20 or allowance
        )
        if run.fault:
            self._faults[title] = run.fault
            self._observer.notice(f"Dropped {title}: the command {run.fault}.")
        return run

    def _run(self, environ: Mapping[str, str], patience: float, memory: float = math.inf) -> Run:
        self._runs += 1
        return self._runner.run(environ, patience * (5 + 4 * self._first.seconds), memory)

    def _result(self, verdict: Verdict, parts: Sequence[Part]) -> dict[str, Any]:
        heat, winner = verdict.heat, verdict.winner
        before = [*heat.defaults[0], *heat.defaults[1]]
        names = dict.fromkeys([*verdict.alone, *self._faults, *self._left_out])
        return {
            "speedup": round(heat.gain(winner), 3),
            "noise": round(heat.noise, 3),
            "metric": self._options.metric,
            "higher_is_better": self._options.higher_is_better,
            "before": _spread(before),
            "after": _spread(heat.runs[winner] if winner else before),
            "changes": [
                {"name": p.name, "summary": p.summary, "contribution": verdict.contribution(p.name)}
                for p in parts
            ],
            "candidates": [
                {
                    "name": name,
                    "speedup": verdict.alone.get(name),
                    "fault": self._faults.get(name),
                    "left_out": self._left_out.get(name),
                }
                for name in names
            ],
            "runs": self._runs,
        }


def _spread(runs: Sequence[Run]) -> dict[str, object]:
    values = [run.value for run in runs]
    return {
        "median": statistics.median(values),
        "lowest": min(values),
        "highest": max(values),
        "peak_memory_bytes": max(run.peak_bytes for run in runs),
        "values": values,
    }
