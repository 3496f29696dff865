"""The stages that try a built library: is it right, and how fast is it against the baseline?"""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import TunerError
from ..gemm import Call, Size
from ..pipeline.stages import Outcome, RunningStage
from .backend import KernelRunner
from .tuning import gflops

_SECONDS = 0.4  # of the benchmark, for each size


def verify(
    runner: KernelRunner[Any],
    library: Path,
    tuned: Sequence[Size],
    untuned: Sequence[Size],
    stage: RunningStage,
) -> Outcome:
    sizes = list(dict.fromkeys([*tuned, *untuned]))
    for done, size in enumerate(sizes):
        stage.observer.progress(done, len(sizes), str(size))
        if fault := runner.verify(library, size):
            raise TunerError(f"do not use {library}. At {size}: {fault}")
        stage.log(f"{size}: right")
    return Outcome(f"{len(tuned)} tuned and {len(sizes) - len(tuned)} other sizes match float64")


def compare(runner: KernelRunner[Any], library: Path, size: Size) -> tuple[float, float | None]:
    """Return the seconds of the library, and of the faster of the baseline's GEMM and GEMV."""
    ours, *theirs = runner.compare(library, size, _SECONDS)
    return ours, min(theirs, default=None)


def benchmark(
    runner: KernelRunner[Any], library: Path, kernels: Mapping[Call, str], stage: RunningStage
) -> Outcome:
    """`kernels` has each call's kernel in a few words."""
    baseline, rows = runner.baseline(), list[dict[str, Any]]()
    peaks = {number: runner.peak(number) for number in {call.size.type for call in kernels}}
    for call, kernel in kernels.items():
        size, peak = call.size, peaks[call.size.type]
        stage.observer.progress(len(rows), len(kernels), str(size))
        ours, theirs = compare(runner, library, size)
        ratio = theirs and round(theirs / ours, 3)
        row: dict[str, Any] = {
            "name": call.name,
            "size": str(size),
            **size.to_data(),
            "calls": call.calls,
            "kernel": kernel,
            "share_of_peak": peak and round(size.flops / ours / peak, 3),
            "gflops": gflops(size, ours),
            "baseline_gflops": theirs and gflops(size, theirs),
            "ratio": ratio,
        }
        stage.log(str(row))
        rows.append(row)
    lacking = f"{baseline} has none of these types" if baseline else "there is no BLAS"
    mean, summary = None, f"no comparison, as {lacking}" if rows else "no size is tuned"
    if ratios := [max(row["ratio"], 1e-3) for row in rows if row["ratio"] is not None]:
        mean = round(statistics.geometric_mean(ratios), 3)
        summary = f"{mean:.2f} times {baseline} in geometric mean"
    return Outcome(summary, {"sizes": rows, "baseline": baseline, "geometric_mean": mean})
