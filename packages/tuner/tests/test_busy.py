"""The tuner on a crowded CPU. The waiting here is real."""

import math
import os
from dataclasses import replace

import pytest

from hostfit.buildcfg import find_c_compiler
from hostfit.hwinfo import probe
from hostfit.processes import TooBusy
from hostfit.tuner import Policy
from hostfit.tuner.engine import tuning
from hostfit.tuner.engine.worker import Worker
from hostfit.tuner.gemm import Size
from hostfit.tuner.host import HostOptions, HostPipeline, HostTarget
from hostfit.tuner.host.core import Core
from hostfit.tuner.host.kernels import Form, Kernel
from hostfit.tuner.host.toolchain import Toolchain


def test_a_worker_that_waits_for_a_cpu_has_not_hung(crowd, tmp_path):
    work = (
        "from time import process_time as t\nend = t() + 0.3\nwhile t() < end: pass\nheld['a'] = 1"
    )
    (tmp_path / "held.py").write_text("class Held(dict):\n def run(s, w): exec(w, {'held': s})")
    with crowd(7), Worker("held:Held", (), os.environ, tmp_path) as worker:
        worker.call("run", work, timeout=1.5)
        assert worker.call("get", "a", timeout=60) == 1


@pytest.mark.long
@pytest.mark.device
def test_a_trial_on_a_crowded_cpu_gives_neither_a_time_nor_a_verdict(crowd, tmp_path):
    core = Core(probe().vector_units[0])
    size, kernel = Size(1024, 1024, 1024), Kernel(Form.OUTER, False, 1, 1)
    with crowd(0), Toolchain(find_c_compiler(), core, 1).open_runner(tmp_path, 1) as runner:
        runner.warm_up([size])
        with crowd(2), pytest.raises(TooBusy):
            runner.trial(size, kernel, math.inf)


@pytest.mark.long
@pytest.mark.device
def test_a_search_that_lost_its_time_to_other_programs_goes_on_later(tmp_path, monkeypatch):
    (tmp_path / "shapes.csv").write_text("m,n,k\n32,12,40\n")
    target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")
    options = HostOptions(tmp_path / "shapes.csv", threads=1, budget=0.5, allow_busy=True)
    search, shares = tuning.search_size, iter([0.9, 0])
    monkeypatch.setattr(
        tuning, "search_size", lambda *a: replace(search(*a), lost_share=next(shares))
    )
    pipeline = HostPipeline(target, probe(), tmp_path / "work", options, until="search")
    assert [pipeline.run().stages[0].status.value for _ in range(3)] == ["done", "done", "skipped"]
    assert next(shares, None) is None
