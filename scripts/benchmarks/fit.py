"""What `fit` gains on unchanged programs, timed apart from its own figure.

    scripts/run python scripts/benchmarks/fit.py --python PYTHON_WITH_TORCH [CASE ...]

`pretrained.py` has the suite of pretrained models, with a scikit-learn and a pandas job. Its ports
need onnx, onnxruntime and openvino in that Python. For llama.cpp it needs gguf, and LLAMA must name
the folder of llama-bench.

Each other program is fitted on a short run, by the seconds that it prints. Then a longer run is
timed from outside, start-up and all: as it comes, under bigdl-llm-init's `-j` settings, and under
the profile. The case `ranges` times batches that the fit never saw, `sleep` counts the gains
claimed for `sleep 1`, and `forwarding` times a call that the preload library passes on.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pretrained
from fitting import HOSTFIT, fit, output_of, pinned_to
from interleaved import medians, timed

HERE = Path(__file__).parent
# The program, its cores, and its steps for the fit and for the measurement.
CASES = {
    "transformer-1": ("transformer", 1, 100, 2000),
    "transformer-2": ("transformer", 2, 100, 1500),
    "blocks-1": ("blocks", 1, 100, 1000),
    "blocks-2": ("blocks", 2, 100, 1000),
    "convolutions": ("convolutions", 2, 1, 15),
    "formula": ("formula", 2, 150, 1500),
    "sentences": ("sentences", 1, 6, 100),
}
EMPTY_BLAS = "void sgemm_(void) {}"
CALLER = r"""#include <stdio.h>
#include <time.h>
void sgemm_(char *, char *, int *, int *, int *, float *, float *, int *, float *, int *, float *,
            float *, int *);
int main(void) {
    int n = 3;
    float x[9] = {1};
    const clock_t start = clock();
    for (int i = 0; i < 20000000; i++) sgemm_("N", "T", &n, &n, &n, x, x, &n, x, &n, x, x, &n);
    printf("%f", (clock() - start) * 1e9 / CLOCKS_PER_SEC / 20000000);
}
"""


def measure(name, python, folder, rounds, rival):
    program, cores, short, long = CASES[name]
    pinned, command = pinned_to(cores), (python, HERE / f"programs/{program}.py")
    launchers = {"default": (), "-j": (HOSTFIT, "env.run", "-j", "--")}
    for title, hostfit in {"profile": HOSTFIT, **({"rival": rival} if rival else {})}.items():
        short_run = (*command, str(short), os.devnull)
        fit(f"{name}, {title}", (*pinned, hostfit), f"{name}.{title}", short_run)
        launchers[title] = hostfit, "env.run", "--profile", f"{name}.{title}", "--"
    loops = {each: [] for each in launchers}

    def run(each):
        said = output_of(*pinned, *launchers[each], *command, str(long), folder / each)
        loops[each].append(float(re.search(r"seconds (\S+)", said)[1]))

    whole = medians({each: timed(partial(run, each)) for each in launchers}, rounds, 0)
    inner = {each: statistics.median(loops[each]) for each in loops}
    before, after = (np.fromfile(folder / each, np.float32) for each in ("default", "profile"))
    for title, seconds in (("whole process", whole), ("its loop", inner)):
        gains = (f"{n} {seconds['default'] / seconds[n]:.2f}" for n in [*launchers][1:])
        print(f"  {title}: {seconds['default']:.1f} s;", ", ".join(gains))
    error = np.abs(after - before).max() / np.abs(before).max()
    print(f"  outputs differ by {error:.1e} of the largest", flush=True)


def ranges(python, rounds):
    pinned, command = pinned_to(1), (python, HERE / "programs/blocks.py")
    seen = map(str, range(10, 15))
    fit("ranges", (*pinned, HOSTFIT), "ranges", (*command, "20", os.devnull, *seen))
    launchers = {"default": (), "profile": (HOSTFIT, "env.run", "--profile", "ranges", "--")}
    for steps, batches in ((300, [1]), (10, range(2, 41)), (4, [1000])):
        gains = []
        for turn in range(rounds):
            seconds = {}
            for each in sorted(launchers, reverse=bool(turn % 2)):
                words = map(str, (steps, os.devnull, *batches))
                said = output_of(*pinned, *launchers[each], *command, *words)
                seconds[each] = np.array(re.findall(r"took (\S+)", said), float)
            gains.append(seconds["default"] / seconds["profile"])
        pairs = zip(batches, np.median(gains, axis=0), strict=True)
        print("  gain at each batch:", ", ".join(f"{rows}: {gain:.2f}" for rows, gain in pairs))


def sleep():
    words = ("fit", "--name", "sleep", "--json", "--", "sleep", "1")
    fits = [json.loads(output_of(HOSTFIT, *words, stderr=subprocess.DEVNULL)) for _ in range(20)]
    claims, runs = sum(bool(each["changes"]) for each in fits), [each["runs"] for each in fits]
    print(f"sleep 1: {claims} gains claimed in {len(fits)} fits, of at most {max(runs)} runs")


def forwarding(folder, rounds):
    words = ("tune.library", "host", "--json", "--budget=8", f"--work={folder / 'work'}")
    preload = json.loads(output_of(HOSTFIT, *words))["preload"]
    output_of("cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "blas.so", input=EMPTY_BLAS)
    output_of(
        "cc", "-O2", "-xc", "-", "-xnone", folder / "blas.so", "-o", folder / "a", input=CALLER
    )
    environs = {"direct": {}, "forwarded": {"LD_PRELOAD": preload}}
    times = medians(
        {n: lambda n=n: float(output_of(folder / "a", env=environs[n])) for n in environs}, rounds
    )
    print(f"forwarding adds {times['forwarded'] - times['direct']:.1f} ns to a call")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "cases", nargs="*", default=[*pretrained.SUITE, *CASES, "ranges", "forwarding", "sleep"]
    )
    parser.add_argument("--python", default=sys.executable, help="with torch and transformers")
    parser.add_argument("--rival", help="another hostfit command, whose profile is timed too")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=1, help="for the pretrained suite")
    parser.add_argument(
        "--beside",
        default="launchers,edits,ports,sizes",
        help="what that suite times beside the profiles",
    )
    parser.add_argument("--bits", action="append", help="only this fit, such as exact or 8-8")
    parser.add_argument("--keep", type=Path, help="a folder in which profiles and ports are reused")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        kept = (options.keep or Path(folder)).absolute()
        (kept / "ports").mkdir(parents=True, exist_ok=True)
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        os.environ["XDG_DATA_HOME"] = os.environ["XDG_CACHE_HOME"] = str(kept)
        os.environ["PORTS"] = str(kept / "ports")
        for name in options.cases:
            if name == "sleep":
                sleep()
            elif name in pretrained.SUITE:
                pretrained.measure(name, options)
            elif name == "ranges":
                ranges(options.python, options.rounds)
            elif name == "forwarding":
                forwarding(Path(folder), options.rounds)
            else:
                measure(name, options.python, Path(folder), options.rounds, options.rival)


if __name__ == "__main__":
    main()
