"""How quickly the flags package imports and reads a flag, against absl-py.

scripts/run pip install -e '.[benchmarks]'
scripts/run python scripts/benchmarks/flag_reads.py
"""

import timeit

from absl import flags as absl
from interleaved import in_new_processes, medians

from hostfit.flags import FlagSet

# The package imports its names on first use, so one is asked for.
OURS, THEIRS = "import hostfit.flags as f; f.FlagSet", "import absl.flags as f"
IMPORTS = {
    "hostfit, import": OURS,
    "absl-py, import": THEIRS,
    "hostfit, to a parsed flag": f"{OURS}; s = f.FlagSet(); s.int32('n', 1, ''); s.parse([])",
    "absl-py, to a parsed flag": f"{THEIRS}; f.DEFINE_integer('n', 1, ''); f.FLAGS(['prog'])",
}
READS = 200_000


def main() -> None:
    for name, (seconds, _) in in_new_processes(IMPORTS, rounds=21).items():
        print(f"{name}: {seconds * 1e3:.1f} ms")
    ours, theirs = FlagSet().int32("n", 1, ""), absl.DEFINE_integer("n", 1, "")
    absl.FLAGS(["prog"])
    names = {"hostfit": ours, "absl": theirs, "FLAGS": absl.FLAGS}
    rivals = {
        text: lambda text=text: timeit.timeit(text, globals=names, number=READS) / READS
        for text in ("hostfit.value", "absl.value", "FLAGS.n")
    }
    for name, seconds in medians(rivals, rounds=11).items():
        print(f"{name}: {seconds * 1e9:.0f} ns")


if __name__ == "__main__":
    main()
