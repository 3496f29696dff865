"""Runs numpy's and scipy's own tests of linear algebra under a preload that serves their calls.

    scripts/run python scripts/check_linalg.py PYTHON

PYTHON has what tests/programs.txt lists. The tests run once to trace their sizes, and again with
every one of them served. The heaviest get kernels that are split between two threads however small
they are, and the others get the general kernel.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from hostfit.hwinfo import probe
from hostfit.tasks import data_file
from hostfit.tuner import load_target
from hostfit.tuner.doors.blas.build import PRELOAD, build_preload, build_tracer
from hostfit.tuner.doors.ledger import Ledger
from hostfit.tuner.doors.rules import Served
from hostfit.tuner.engine.backend import spell
from hostfit.tuner.engine.logic import Logic, Row
from hostfit.tuner.host import HostOptions, HostPipeline
from hostfit.tuner.host.kernels import KernelPlan
from hostfit.tuner.host.pipeline import ARCHIVE
from hostfit.tuner.host.space import KernelSpace
from hostfit.tuner.host.toolchain import find_toolchain

SUITES = ("numpy.linalg", "numpy._core.tests.test_multiarray", "scipy.linalg")
SELECTED = "not slow and not xslow"
SPLIT_SIZES = 300


def run_tests(python, library, folder):
    """Return their exit status and their calls."""
    with Ledger() as ledger:
        environ = os.environ | ledger.variables
        environ |= {"LD_PRELOAD": str(library), "OMP_NUM_THREADS": "2"}
        statuses = [
            subprocess.run(
                [python, "-m", "pytest", "-q", "--pyargs", suite, "-m", SELECTED, *only],
                env=environ,
                cwd=folder,
            ).returncode
            for suite in SUITES
            for only in [("-k", "matmul or dot or inner") if "multiarray" in suite else ()]
        ]
        return max(statuses), ledger.read()


def split_kernel(size, core):
    kernels = (
        replace(kernel, threads_m=down, threads_n=2 // down)
        for kernel in KernelSpace(size, core, 1).starts()
        for down in (2, 1)
    )
    return next(
        (each for each in kernels if not KernelPlan(size, each, core.unit.bits).fault), None
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python")
    python, machine = parser.parse_args().python, probe()
    toolchain = find_toolchain(machine, 2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = run_tests(python, build_tracer(toolchain.compiler, folder), folder)[1].sizes
        kernels = ((size, split_kernel(size, toolchain.core)) for size in sizes)
        rows = [Row.of(size, 2, 1, spell(kernel)) for size, kernel in kernels if kernel]
        logic = Logic(1, "host", machine.fingerprint, toolchain.identity, (*rows[:SPLIT_SIZES],))
        logic.write(folder / "logic.yaml")
        options = HostOptions(logic=folder / "logic.yaml", threads=2)
        target = load_target(data_file("targets", "host"))
        HostPipeline(target, machine, folder, options, until="build").run()
        build_preload(
            toolchain.compiler, map(Served, sizes), folder / ARCHIVE, folder / PRELOAD, folder
        )
        status, trace = run_tests(python, folder / PRELOAD, folder)
    split = {row.size for row in logic.rows}
    print(
        f"{sum(row.served for row in trace.rows)} of {sum(row.calls for row in trace.rows)} calls "
        f"were served, at {len({row.size for row in trace.rows if row.served})} sizes; "
        f"{sum(r.served for r in trace.rows if r.size in split and r.threads == 2)} on two threads"
    )
    sys.exit(status)


if __name__ == "__main__":
    main()
