"""A built library against OpenBLAS, MKL, BLIS and oneDNN, and against the FMA peak.

    apt install libblis4-openmp libdnnl2
    scripts/run pip install -e '.[benchmarks]'
    scripts/run python scripts/benchmarks/gemm.py LIBRARY SHAPES [--threads N] [--offset N]

All are called from C on the same operands from malloc, in shuffled turns, and each one's best time
counts. Where n is 1, a peer may use gemv. Every answer is checked first.
"""

import argparse
import ctypes
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from hostfit.hwinfo import probe
from hostfit.tuner.gemm import read_workload

LIBC = ctypes.CDLL(None)
LIBC.malloc.restype = ctypes.c_void_p
BATCH_SECONDS = 3e-4
SETTLE_SECONDS = 0.03  # for which a library's idle threads keep a core busy
LARGE_FLOPS = 0.4e9


class Call(ctypes.Structure):
    _fields_ = (
        ("routine", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("m", "n", "k", "trans_a", "trans_b")),
        *((name, ctypes.c_void_p) for name in "abc"),
    )


def load_peers(prefix, threads):
    """Return each peer that is installed, with the prefix of its symbols."""
    for name in ("OMP", "OPENBLAS", "MKL", "BLIS"):
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    os.environ["MKL_THREADING_LAYER"] = "GNU" if threads > 1 else "SEQUENTIAL"
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "24"
    places = {
        "OpenBLAS": (prefix.glob("lib/*/*/scipy_openblas32/lib/libscipy_openblas*.so"), "scipy_"),
        "MKL": (prefix.glob("lib/libmkl_rt.so*"), ""),
        "BLIS": (["libblis.so.4"], ""),
        "oneDNN": (["libdnnl.so.3", "libdnnl.so.2"], ""),
    }
    peers = {}
    for name, (paths, symbols) in places.items():
        for path in paths:
            try:
                peers[name] = ctypes.CDLL(str(path)), symbols
            except OSError:
                continue
        if name not in peers:
            print(f"{name} is not installed, and is left out.", file=sys.stderr)
    return peers


def compile_timers(folder, real):
    unit, output = probe().vector_units[0], f"{folder}/{real}.so"
    flags = ["-O2", "-ffp-contract=fast", "-shared", "-fPIC", *unit.compiler_flags]
    flags += [f"-DREAL={real}", f"-DVECTOR_BYTES={unit.bits // 8}"]
    subprocess.run(["cc", *flags, Path(__file__).with_suffix(".c"), "-o", output], check=True)
    timers = ctypes.CDLL(output)
    for name in ("gemm", "gemv", "dnnl", "peak"):
        getattr(timers, f"time_{name}").restype = ctypes.c_double
    return timers


def operands(size):
    """Return the addresses of A, B and C, and a function that checks C."""
    import numpy as np

    kind = ctypes.c_float if size.type.bytes == 4 else ctypes.c_double
    counts = size.m * size.k, size.k * size.n, size.m * size.n
    addresses = [LIBC.malloc(ctypes.c_size_t(count * size.type.bytes)) for count in counts]
    pairs = zip(counts, addresses, strict=True)
    a, b, c = (np.ctypeslib.as_array((kind * count).from_address(at)) for count, at in pairs)
    rng = np.random.default_rng(0)
    a[:], b[:] = rng.uniform(-1, 1, a.size), rng.uniform(-1, 1, b.size)
    left = a.reshape(size.m, size.k) if size.a_along_k else a.reshape(size.k, size.m).T
    right = b.reshape(size.n, size.k).T if size.b_along_k else b.reshape(size.k, size.n)
    expected = (left.astype(float) @ right.astype(float)).T.ravel()

    def check(name, timer):
        c[:] = np.nan
        timer(1)
        if not np.abs(c - expected).max() <= 4 * np.finfo(c.dtype).eps * (size.k + 8):
            sys.exit(f"{name} is wrong at {size}")

    return addresses, check


def measure(size, libraries, timers, threads, seconds):
    """Return each library's best seconds, and the peak's for as many operations."""
    addresses, check = operands(size)
    shape = size.m, size.n, size.k, size.a_along_k, not size.b_along_k
    rivals = []
    for name, (library, prefix) in libraries.items():
        routines = {"gemm": f"{prefix}cblas_{size.type.letter}gemm"}
        if name == "oneDNN":
            routines = {"dnnl": f"dnnl_{size.type.letter}gemm"}
        elif size.n == 1 and name not in ("hostfit", "rival"):
            routines["gemv"] = f"{prefix}cblas_{size.type.letter}gemv"
        for kind, symbol in routines.items():
            if routine := getattr(library, symbol, None):
                call = Call(ctypes.cast(routine, ctypes.c_void_p), *shape, *addresses)
                timer = partial(getattr(timers, f"time_{kind}"), ctypes.pointer(call))
                check(name, timer)
                rivals.append((f"{name}+gemv" if kind == "gemv" else name, timer))
    rivals = [(name, t, max(1, round(BATCH_SECONDS / t(2)))) for name, t in rivals]
    rivals.append(("peak", lambda calls: timers.time_peak(None, calls) * size.flops / threads, 300))
    best, rng = dict.fromkeys((name for name, _, _ in rivals), math.inf), random.Random(0)
    deadline, rounds = time.monotonic() + seconds, 0
    while (rounds := rounds + 1) <= 7 or time.monotonic() < deadline:
        for name, timer, calls in rng.sample(rivals, len(rivals)):
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            end = time.monotonic() + (SETTLE_SECONDS if threads > 1 else 0.005)
            while time.monotonic() < end:
                best[name] = min(best[name], timer(calls))
    for address in addresses:
        LIBC.free(ctypes.c_void_p(address))
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each size")
    parser.add_argument("--offset", type=int, default=0, help="added to m and k: untuned sizes")
    parser.add_argument("--rival", type=Path, help="another library of hostfit's; it is no peer")
    parser.add_argument("--peers", nargs="*", default=["OpenBLAS", "MKL", "BLIS", "oneDNN"])
    parser.add_argument(
        "--prefix", type=Path, default=Path(sys.prefix), help="of the peers' wheels"
    )
    options = parser.parse_args()
    peers = load_peers(options.prefix, options.threads)
    peers = {name: peers[name] for name in options.peers if name in peers}
    libraries = {"hostfit": (ctypes.CDLL(str(options.library.resolve())), ""), **peers}
    if options.rival:
        libraries["rival"] = ctypes.CDLL(str(options.rival.resolve())), ""
    with tempfile.TemporaryDirectory() as folder:
        timers = {4: compile_timers(folder, "float"), 8: compile_timers(folder, "double")}
    print(f"{probe().processor.model_name}; threads: {options.threads}; GFLOP/s")
    print(f"{'size':<24}", *(f"{n:>8}" for n in (*libraries, "peak", "/OpenBLAS", "/fastest")))
    results = []
    for size in read_workload(options.shapes).sizes:
        size = replace(size, m=size.m + options.offset, k=size.k + options.offset)
        best = measure(size, libraries, timers[size.type.bytes], options.threads, options.seconds)
        own = {n: min(best.get(n, math.inf), best.get(f"{n}+gemv", math.inf)) for n in libraries}
        ours, fastest = own["hostfit"], min(own[name] for name in peers)
        ratios = own.get("OpenBLAS", math.nan) / ours, fastest / ours
        results.append(
            (
                *ratios,
                best["peak"] / ours,
                own.get("rival", math.nan) / ours,
                size.flops >= LARGE_FLOPS,
            )
        )
        speeds = (f"{size.flops / each / 1e9:8.1f}" for each in (*own.values(), best["peak"]))
        print(f"{size!s:<24}", *speeds, *(f"{each:8.2f}" for each in ratios), flush=True)
    large = [each for each in results if each[4]]
    for title, values in (
        ("Against OpenBLAS", [each[0] for each in results]),
        ("Against the fastest peer", [each[1] for each in results]),
        ("The same, from 0.4 GFLOP", [each[1] for each in large]),
        ("Share of the peak, from 0.4 GFLOP", [each[2] for each in large]),
        ("Against the rival", [each[3] for each in results if options.rival]),
    ):
        if values:
            mean = statistics.geometric_mean(values)
            print(
                f"{title}: geometric mean {mean:.3f}, from {min(values):.2f} to {max(values):.2f}"
            )


if __name__ == "__main__":
    main()
