"""Two one-core Dask workers against one, and the caller's cost on a very long workload.

    scripts/run python scripts/benchmarks/cluster.py scaling
    scripts/run python scripts/benchmarks/cluster.py replay SPACE.csv.gz --sizes 10000

`scaling` times the whole search stage on real kernels. In `replay` no kernel runs: each trial's
time comes at once from a recorded space, so the rate is what the caller and Dask can take.
"""

import argparse
import contextlib
import random
import resource
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import dask
import yaml
from distributed import LocalCluster
from replay import Recorded

from hostfit.hwinfo import probe
from hostfit.tasks import data_file
from hostfit.tuner import load_target
from hostfit.tuner.engine.backend import KernelsToTry
from hostfit.tuner.engine.cluster_keys import write_keys
from hostfit.tuner.engine.racing import Standing
from hostfit.tuner.engine.trials import Trial, Verdict
from hostfit.tuner.host import HostOptions, HostPipeline


@dataclass(frozen=True)
class Kernel:
    row: int


class Replay:
    """A toolchain, its runner and a size's space, all in one."""

    threads, gpus, compiler_name, context, kind, fallback = 1, (), "none", "replay", Kernel, None

    def __init__(self, times):
        self._times, self.identity = times, {"machine": "replayed"}

    def __call__(self, machine):
        return self

    def open_runner(self, *_):
        return contextlib.nullcontext(self)

    def candidates(self, size, winners):
        return KernelsToTry(self, [kernel for _, kernel in winners])

    def starts(self):
        return map(Kernel, range(len(self._times)))

    def warm_up(self, *_):
        return ()

    listed = neighbours = coordinates = group_of = warm_up

    def trial(self, size, kernel, best):
        return Trial(Verdict.OK, self._times[kernel.row] / 1000)

    def race(self, size, kernels, seconds, favourite):
        return Standing(0, self._times[kernels[0].row] / 1000, 1, 0)


@contextlib.contextmanager
def workers(count):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with tempfile.TemporaryDirectory() as folder:
        write_keys(keys := Path(folder, "keys.yaml"))
        dask.config.update(dask.config.config, yaml.safe_load(keys.read_text()))
    with LocalCluster(n_workers=count, protocol="tls://", **settings) as cluster:
        yield cluster.scheduler_address


def search(kind, address, shapes):
    with tempfile.TemporaryDirectory() as work:
        options = HostOptions(shapes, threads=1, cluster=address)
        target = load_target(data_file("targets", "host"))
        return kind(target, probe(), Path(work), options, until="search").run().stages[0]


def scaling(options):
    ratios = []
    for _ in range(options.rounds):
        results = []
        for count in (1, 2):
            with workers(count) as address:
                stage = search(HostPipeline, address, data_file("workloads", options.shapes))
            results.append((stage.seconds, stage.facts["trials_run"] / stage.seconds))
            print("{} workers: {:.1f} s, {:.1f} trials a second".format(count, *results[-1]))
        ratios.append((results[0][0] / results[1][0], results[1][1] / results[0][1]))
    sooner, more = map(statistics.median, zip(*ratios, strict=True))
    print(f"Two finish {sooner:.2f} times as fast, and run trials {more:.2f} times as fast.")


def replay(options):
    rng = random.Random(0)

    class Replayed(HostPipeline):
        _toolchain_finder = _toolchain = Replay(
            rng.sample(Recorded(options.space).times, options.trials)
        )

    with tempfile.NamedTemporaryFile("w") as shapes, workers(2) as address:
        rows = (divmod(at, 500) for at in rng.sample(range(250_000), options.sizes))
        print("m,n,k", *(f"{m + 1},{n + 1},64" for m, n in rows), sep="\n", file=shapes, flush=True)
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.thread_time()
        stage = search(Replayed, address, Path(shapes.name))
        busy, after = time.thread_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    trials = stage.facts["trials_run"]
    print(f"{stage.summary}, in {stage.seconds:.0f} s; {stage.facts['unfinished']} unfinished")
    print(f"The caller was busy for {busy:.0f} s: {trials / busy:.0f} trials a second.")
    print(f"Its peak memory, with the scheduler's, grew from {before >> 10} to {after >> 10} MiB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    kinds = parser.add_subparsers(required=True)
    (first := kinds.add_parser("scaling")).set_defaults(run=scaling)
    first.add_argument("--shapes", default="transformer")
    first.add_argument("--rounds", type=int, default=3)
    (second := kinds.add_parser("replay")).set_defaults(run=replay)
    second.add_argument("space", type=Path)
    second.add_argument("--sizes", type=int, default=10_000)
    second.add_argument("--trials", type=int, default=40, help="for each size")
    (parsed := parser.parse_args()).run(parsed)
