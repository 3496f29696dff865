"""The stage that times each size with rocblas-bench, under the installed library and the new."""

import itertools
import os
import shutil
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostfit.buildcfg import Problem
from hostfit.datafiles import counted
from hostfit.hwinfo import Accelerator
from hostfit.processes import BuildError, run_command

from ..errors import TunerError
from ..pipeline.stages import Outcome, RunningStage
from .bench_lines import bench_options
from .compiling import Compiling
from .configs.sizes import WantedSize
from .layout import LIBRARY
from .planning import Planning

MOST_SIZES = 200
SLOWER_BELOW = 0.98
LIBRARY_VARIABLE = "ROCBLAS_TENSILE_LIBPATH"

_ROUNDS = 3
_FLOPS_PER_RUN = 2e12  # a tenth of a second, or less
_LEAST_CALLS, _MOST_CALLS = 10, 2000
_SPEED = "rocblas-Gflops"


@dataclass(frozen=True)
class Benchmarking:
    planning: Planning
    compiling: Compiling
    gpus: Sequence[Accelerator]

    @property
    def program(self) -> Path | None:
        """The one that is named, or that the stage `build` makes, or else ROCm's."""
        compiling = self.compiling
        if named := compiling.options.rocblas_bench:
            return named.absolute()
        if compiling.sources.rocblas and compiling.installer.bench.is_file():
            return compiling.installer.bench
        roots = (str(each.root / "bin") for each in compiling.machine.toolkits(compiling.rocm))
        found = shutil.which("rocblas-bench", path=os.pathsep.join([*roots, *os.get_exec_path()]))
        return Path(found) if found else None

    @property
    def why_off(self) -> str | None:
        options = self.compiling.options
        if options.rocblas_bench:
            return None
        if not self.gpus:
            return f"no {self.compiling.target.architecture} GPU is usable here"
        if not self.program and not options.build_rocblas:
            return "rocblas-bench was not found; give --rocblas-bench or --build-rocblas"
        return None

    def problems(self) -> list[Problem]:
        named = self.compiling.options.rocblas_bench
        if named and not shutil.which(named.absolute()):
            return [Problem(f"--rocblas-bench: {named} is not a program.", "Name rocblas-bench.")]
        return []

    def inputs(self) -> dict[str, object]:
        return {
            "library": self.compiling.work / LIBRARY,
            "sizes": repr(self.planning.workload.gpu_calls),
            "rocblas-bench": self.program,
            "GPU": [(each.device_id, each.compute_units) for each in self.gpus[:1]],
        }

    def benchmark(self, stage: RunningStage) -> Outcome:
        sizes, speeds, faults = self.planning.sizes[:MOST_SIZES], {}, []
        for done, size in enumerate(sizes):
            stage.observer.progress(done, len(sizes), str(size.call))
            try:
                speeds[size] = self._compare(size, stage)
            except TunerError as error:
                faults.append(f"{size.call} could not be timed {error}")
        if not speeds:
            raise TunerError(faults[0])
        device = (self.gpus[0].name or self.gpus[0].gfx) if self.gpus else None
        outcome = benchmark_outcome(speeds, device)
        warnings = [*outcome.facts["warnings"], *faults]
        if len(self.planning.sizes) > MOST_SIZES:
            warnings.append(f"Only the {MOST_SIZES} heaviest sizes were timed.")
        more = {"warnings": warnings, "failed": faults, "library": LIBRARY}
        return Outcome(outcome.summary, {**outcome.facts, **more})

    def _compare(self, size: WantedSize, stage: RunningStage) -> tuple[float, float]:
        """Return the median GFLOPS of each library. They take turns to go first."""
        installed = {
            k: v for k, v in os.environ.items() if k not in (LIBRARY_VARIABLE, "ROCBLAS_LAYER")
        }
        new = {LIBRARY_VARIABLE: str(self.compiling.work / LIBRARY), "ROCBLAS_USE_HIPBLASLT": "0"}
        environs = {"installed": installed, "new": installed | new}
        call = size.call._replace(is_xf32=size.problem.is_xf32)
        calls = min(max(round(_FLOPS_PER_RUN / call.flops), _LEAST_CALLS), _MOST_CALLS)
        command = [str(self.program), *bench_options(call)]
        command += ["--alpha", str(call.alpha), "--beta", str(call.beta), "-i", str(calls)]
        command += ["--device", str(self.gpus[0].index)] if self.gpus else []
        speeds: dict[str, list[float]] = {name: [] for name in environs}
        for turn in range(_ROUNDS):
            for name in sorted(environs, reverse=bool(turn % 2)):
                try:
                    output = run_command(command, environ=environs[name], log=stage.log)
                    speeds[name].append(read_speed(output))
                except (BuildError, ValueError) as error:
                    raise TunerError(f"with the {name} library: {error}") from error
        return statistics.median(speeds["installed"]), statistics.median(speeds["new"])


def read_speed(output: str) -> float:
    """rocblas-bench prints a line of names, and then one of values."""
    lines = [[cell.strip() for cell in line.split(",")] for line in output.splitlines() if line]
    for names, values in itertools.pairwise(lines):
        if _SPEED in names and len(values) >= len(names):
            speed = float(values[names.index(_SPEED)])
            if 0 < speed < float("inf"):
                return speed
    raise ValueError(f"rocblas-bench printed no {_SPEED}")


def benchmark_outcome(
    speeds: Mapping[WantedSize, tuple[float, float]], device: str | None
) -> Outcome:
    """`speeds` has those of the installed library and the new. With no device they are made up."""
    rows: list[dict[str, Any]] = [
        {
            "size": str(size.call),
            "calls": size.calls,
            "baseline_gflops": old,
            "gflops": new,
            "ratio": round(new / old, 4),
        }
        for size, (old, new) in speeds.items()
    ]
    seconds = [sum(size.work / pair[at] for size, pair in speeds.items()) for at in (0, 1)]
    slower = [row for row in rows if row["ratio"] < SLOWER_BELOW]
    mark = "" if device else " (made up)"
    mean = round(statistics.geometric_mean(new / old for old, new in speeds.values()), 4)
    facts = {
        "sizes": rows,
        "geometric_mean": mean,
        "workload_ratio": round(seconds[0] / seconds[1], 4),
        "slower": [row["size"] for row in slower],
        "baseline": "the installed library",
        "device": device,
        "made_up": not device,
        "warnings": [
            f"{row['size']} got slower: {row['ratio']:.2f} times its speed before{mark}."
            for row in slower
        ],
    }
    summary = f"{counted(len(rows), 'size')} at {mean:.2f} times {facts['baseline']}"
    summary += f", {len(slower)} slower" + ("" if device else " (made-up speeds)")
    return Outcome(summary, facts)
