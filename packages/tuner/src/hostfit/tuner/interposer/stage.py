"""The stage `preload`, which builds an interposer for the sizes at which a server wins."""

from collections.abc import Callable, Mapping

from hostfit.datafiles import counted

from ..gemm import Size
from ..pipeline.serving import PRELOAD, PRELOAD_FOLDER, Server
from ..pipeline.stages import Outcome, RunningStage, Stage
from .build import SOURCES, build_preload
from .served import FASTER, Served, stretches_won, where_won

_MATRICES_PER_THREAD = 4  # of the batch that is timed
_MOST_BATCHED_FLOPS, _MOST_BATCHED = 1e8, 50


def preload_stage(server: Callable[[], Server]) -> Stage:
    """`server` is asked only once the earlier stages have run."""
    return Stage(lambda stage: _run(server(), stage), lambda: _inputs(server()), (PRELOAD_FOLDER,))


def _inputs(server: Server) -> dict[str, object]:
    winners = [size for size, ratio in server.known_ratios.items() if ratio > FASTER]
    families = [*map(str, server.families)]
    return {**server.inputs, "winners": winners, "families": families, "source": SOURCES}


def _run(server: Server, stage: RunningStage) -> Outcome:
    """Serve each size that wins. With fewer threads, it must have won on one as well."""
    threads, known, sizes = server.threads, server.known_ratios, server.sizes
    ratios = {size: known[str(size)] for size in sizes if str(size) in known}
    ratios |= server.time_ratios([size for size in sizes if size not in ratios], threads, stage)
    winners = [size for size in sizes if ratios[size] > FASTER]
    alone = ratios if threads == 1 else server.time_ratios(winners, 1, stage)
    served = [
        s for size in winners for s in where_won(size, {1: alone[size], threads: ratios[size]})
    ]
    served += _batches(server, {size: alone[size] for size in winners}, stage)
    if stretches := _stretches(server, stage):
        served += [Served(size, is_refused=True) for size in sizes if size not in winners]
    library = stage.output(PRELOAD_FOLDER) / PRELOAD
    build_preload(server.compiler, served + stretches, server.archive, library, stage.scratch)
    ranges = [*dict.fromkeys(each.sizes for each in stretches)]
    around = f" and {counted(len(ranges), 'range')}" if ranges else ""
    return Outcome(
        f"{PRELOAD} serves the {counted(len(winners), 'size')}{around} that won, "
        f"in place of a BLAS on up to {counted(threads, 'thread')}",
        {"served": [*map(str, winners)], "stretches": ranges},
    )


def _batches(server: Server, alone: Mapping[Size, float], stage: RunningStage) -> list[Served]:
    """On one thread a batch is a loop of products. On more it is spread, and timed as a whole."""
    ratios = {size: {1: ratio} for size, ratio in alone.items()}
    small = [size for size in alone if size.flops <= _MOST_BATCHED_FLOPS][:_MOST_BATCHED]
    if (threads := server.threads) > 1 and small:
        with server.open_survey(stage.scratch, threads) as survey:
            for size in small:
                ratios[size][threads] = survey([size], _MATRICES_PER_THREAD * threads)[size]
    return [each for size in ratios for each in where_won(size, ratios[size], is_batch=True)]


def _stretches(server: Server, stage: RunningStage) -> list[Served]:
    ratios = {family: dict[int, Mapping[Size, float]]() for family in server.families}
    for threads in sorted({1, server.threads}) if ratios else ():
        with server.open_survey(stage.scratch, threads) as survey:
            for done, family in enumerate(ratios):
                title = f"{family} on {counted(threads, 'thread')}"
                stage.observer.progress(done, len(ratios), title)
                ratios[family][threads] = survey(family.surveyed, 1)
    return [each for family in ratios for each in stretches_won(family, ratios[family])]
