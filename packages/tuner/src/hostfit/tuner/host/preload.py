"""The stage `preload`, which builds an interposer for the sizes at which the library wins."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from hostfit.datafiles import counted

from ..doors.blas.build import INPUTS, PRELOAD, build_preload
from ..doors.rules import FASTER, Served, stretches_won, where_won
from ..engine import proving
from ..gemm import Size
from ..gemm.ranges import SizeRange
from ..pipeline.stages import Outcome, RunningStage
from .runner import KernelRunner
from .toolchain import Toolchain

PRELOAD_FOLDER = "library/preload"
_MATRICES_PER_THREAD = 4  # of the batch that is timed
_MOST_BATCHED_FLOPS, _MOST_BATCHED = 1e8, 50


@dataclass(frozen=True)
class PreloadStage:
    toolchain: Toolchain
    library: Path
    archive: Path  # the same kernels, behind `product.h`
    sizes: Sequence[Size]
    ranges: Sequence[SizeRange]
    known_ratios: Mapping[str, float]  # on all its threads
    open_runner: Callable[[Path, int], AbstractContextManager[KernelRunner]]  # on so many threads

    def inputs(self) -> dict[str, object]:
        winners = [size for size, ratio in self.known_ratios.items() if ratio > FASTER]
        families = [*map(str, self.ranges)]
        return {"archive": self.archive, "winners": winners, "families": families, "source": INPUTS}

    def run(self, stage: RunningStage) -> Outcome:
        """Serve each size that wins. With fewer threads, it must have won on one as well."""
        threads, known, sizes = self.toolchain.threads, self.known_ratios, self.sizes
        ratios = {size: known[str(size)] for size in sizes if str(size) in known}
        ratios |= self._ratios([size for size in sizes if size not in ratios], threads, stage)
        winners = [size for size in sizes if ratios[size] > FASTER]
        alone = ratios if threads == 1 else self._ratios(winners, 1, stage)
        served = [s for w in winners for s in where_won(w, {1: alone[w], threads: ratios[w]})]
        served += self._batches({size: alone[size] for size in winners}, stage)
        if stretches := self._stretches(stage):
            served += [Served(size, is_refused=True) for size in sizes if size not in winners]
        library, compiler = stage.output(PRELOAD_FOLDER) / PRELOAD, self.toolchain.compiler
        build_preload(compiler, served + stretches, self.archive, library, stage.scratch)
        ranges = [*dict.fromkeys(each.sizes for each in stretches)]
        around = f" and {counted(len(ranges), 'range')}" if ranges else ""
        return Outcome(
            f"{PRELOAD} serves the {counted(len(winners), 'size')}{around} that won, "
            f"in place of a BLAS on up to {counted(threads, 'thread')}",
            {"served": [*map(str, winners)], "stretches": ranges},
        )

    def _ratios(
        self, sizes: Sequence[Size], threads: int, stage: RunningStage
    ) -> dict[Size, float]:
        ratios: dict[Size, float] = {}
        if sizes:
            with self.open_runner(stage.scratch, threads) as runner:
                for size in sizes:
                    title = f"{size} on {counted(threads, 'thread')}"
                    stage.observer.progress(len(ratios), len(sizes), title)
                    ours, theirs = proving.compare(runner, self.library, size)
                    ratios[size] = (theirs or 0) / ours
                    stage.log(f"{title}: {ratios[size]:.3f}")
        return ratios

    def _batches(self, alone: Mapping[Size, float], stage: RunningStage) -> list[Served]:
        """On one thread a batch is a loop of products. On more it is timed as a whole."""
        ratios = {size: {1: ratio} for size, ratio in alone.items()}
        small = [size for size in alone if size.flops <= _MOST_BATCHED_FLOPS][:_MOST_BATCHED]
        if (threads := self.toolchain.threads) > 1 and small:
            with self.open_runner(stage.scratch, threads) as runner:
                for size in small:
                    batch = _MATRICES_PER_THREAD * threads
                    ratios[size][threads] = runner.scan(self.library, [size], batch)[size]
        return [each for size in ratios for each in where_won(size, ratios[size], is_batch=True)]

    def _stretches(self, stage: RunningStage) -> list[Served]:
        ratios = {span: dict[int, Mapping[Size, float]]() for span in self.ranges}
        for threads in sorted({1, self.toolchain.threads}) if ratios else ():
            with self.open_runner(stage.scratch, threads) as runner:
                for done, span in enumerate(ratios):
                    title = f"{span} on {counted(threads, 'thread')}"
                    stage.observer.progress(done, len(ratios), title)
                    ratios[span][threads] = runner.scan(self.library, span.scanned)
        return [each for span in ratios for each in stretches_won(span, ratios[span])]
