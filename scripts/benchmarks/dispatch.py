"""The nanoseconds that it takes to find a size's kernel among many, in a library and in a preload.

    scripts/run python scripts/benchmarks/dispatch.py [--sizes 10000]

The real tables and searches are compiled with kernels that do nothing.
"""

import argparse
import itertools
import random
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from hostfit.hwinfo import probe
from hostfit.tuner import doors
from hostfit.tuner.doors.blas import build
from hostfit.tuner.doors.rules import Served
from hostfit.tuner.gemm import Size, Trans
from hostfit.tuner.host import generator
from hostfit.tuner.host.kernels import KernelPlan
from hostfit.tuner.host.space import KernelSpace
from hostfit.tuner.host.toolchain import find_toolchain

MAIN = r"""#include <stdio.h>
#include <time.h>
#include "gemm.h"
int is_served(long m, long n, long k, int kind, int threads);
static long planned;
int run_plan(const struct plan *plan, const struct problem *x) { return ++planned; }
int run_general(const struct problem *x) { return 1; }
void *workspace(size_t bytes) { return 0; }
static int sizes[1 << 20][3], count;
#define TIME(title, statement) { double best = 1e9; planned = 0; \
    for (int turn = 0; turn < 200; turn++) { \
        struct timespec start, end; clock_gettime(CLOCK_MONOTONIC, &start); \
        for (int at = 0; at < count; at++) { \
            const int m = sizes[at][0], n = sizes[at][1], k = sizes[at][2]; statement; } \
        clock_gettime(CLOCK_MONOTONIC, &end); \
        const double all = 1e9 * (end.tv_sec - start.tv_sec) + end.tv_nsec - start.tv_nsec; \
        best = all / count < best ? all / count : best; } \
    printf("  %s: %.1f ns; %.0f%% found\n", title, best, planned / 2.0 / count); }
int main(void) {
    while (scanf("%d %d %d", sizes[count], sizes[count] + 1, sizes[count] + 2) == 3) count++;
    struct problem x = {.a.along_k = 1, .b.along_k = 1};
    TIME("library", x.m = m; x.n = n; x.k = k; run_tuned(&x))
    TIME("preload", planned += is_served(m, n, k, 3, -1) && is_served(m, n, k, 3, 1))
}
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", type=int, default=10_000)
    count, rng, toolchain = parser.parse_args().sizes, random.Random(0), find_toolchain(probe(), 1)
    core, sizes = toolchain.core, set()
    while len(sizes) < count:
        m, k = (64 * rng.randint(4, 64) for _ in "mk")
        sizes.add(Size(m, 2 * rng.randint(4, 64), k, Trans.T))
    sizes = rng.sample(sorted(sizes, key=str), count)
    plans = [KernelPlan(s, KernelSpace(s, core, 1).starts()[0], core.unit.bits) for s in sizes]
    served = [Served(size) for size in sizes]
    served += [Served(replace(size, n=1), last=replace(size, n=200)) for size in sizes[::10]]
    with tempfile.TemporaryDirectory() as folder:
        sources = generator.write_library(Path(folder), plans, core, 1)["f32"].kernels
        Path(folder, "served.h").write_text(build.served_header(served))
        Path(folder, "main.c").write_text(MAIN)
        sources = [name for name in sources if name not in ("driver.c", "f32/general.c")]
        flags = [
            *generator.FLAGS,
            *core.compiler_flags,
            "-I.",
            "-If32",
            f"-I{doors.CORE}",
        ]
        command = [
            *toolchain.compiler.command,
            *flags,
            *sources,
            build.SOURCES / "serving.c",
            "main.c",
        ]
        subprocess.run(command, cwd=folder, check=True)
        orders = {"all in random order": sizes, "a loop over 100": sizes[:100] * 100}
        for order, offset in itertools.product(orders, (0, 1)):
            print(
                f"{'Sizes with one more column' if offset else 'Tuned sizes'}, {order}", flush=True
            )
            text = "\n".join(f"{size.m} {size.n + offset} {size.k}" for size in orders[order])
            subprocess.run("./a.out", cwd=folder, input=text, text=True, check=True)


if __name__ == "__main__":
    main()
