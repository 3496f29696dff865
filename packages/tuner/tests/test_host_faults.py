"""Faults are put into real generated code, and must end as recorded outcomes."""

import math
import sqlite3
from contextlib import closing

import pytest

from hostfit.buildcfg import find_c_compiler
from hostfit.hwinfo import probe
from hostfit.processes import BuildError
from hostfit.tuner import Policy, TunerError
from hostfit.tuner.engine import measuring
from hostfit.tuner.engine.trials import Verdict, open_store
from hostfit.tuner.gemm import Size
from hostfit.tuner.host import HostOptions, HostPipeline, HostTarget, generator
from hostfit.tuner.host.core import Core
from hostfit.tuner.host.kernels import Form, Kernel
from hostfit.tuner.host.toolchain import Toolchain

pytestmark = pytest.mark.device

CORE = Core(probe().vector_units[0])
ENTRY = "    const idx depth"


def plan(cols):
    return Size(CORE.lanes, cols, 20), Kernel(Form.OUTER, False, 1, cols)


@pytest.fixture
def sabotage(monkeypatch):
    """Starts the tile functions that `chosen` accepts with some more code."""
    honest = generator.tile_source

    def install(code, chosen):
        def source(tiles, core):
            text = honest(tiles, core)
            return text.replace(ENTRY, f"{code}\n{ENTRY}") if any(map(chosen, tiles)) else text

        monkeypatch.setattr(generator, "tile_source", source)

    return install


@pytest.fixture
def pipeline(tmp_path):
    (tmp_path / "shapes.csv").write_text("m,n,k\n32,12,40\n")
    target = HostTarget("host", "host", "", HostTarget.ALL_STAGES, Policy.FORCED, "")

    def make(until, budget=1):
        options = HostOptions(tmp_path / "shapes.csv", threads=1, budget=budget)
        return HostPipeline(target, probe(), tmp_path / "work", options, until=until)

    return make


@pytest.mark.long
@pytest.mark.parametrize(
    ("code", "verdict", "detail"),
    [
        ("not C;", Verdict.COMPILE_ERROR, "error"),
        ("*(volatile int *)8 = 0;", Verdict.CRASHED, "Segmentation fault"),
        ('for (;;) __asm__ volatile("");', Verdict.TIMED_OUT, "no answer"),
        ("return;", Verdict.WRONG, "an error of nan"),
        ("((struct strip *)s)->alpha = 1.01;", Verdict.WRONG, "an error of"),
        ("s->c[-1] = 0;", Verdict.WRONG, "wrote outside C"),
    ],
)
def test_a_bad_kernel_gets_a_verdict_and_the_next_trial_runs(
    tmp_path, monkeypatch, sabotage, code, verdict, detail
):
    sabotage(code, lambda tile: tile.cols == 2)
    with Toolchain(find_c_compiler(), CORE, 1).open_runner(tmp_path, 1) as bench:
        with monkeypatch.context() as patch:
            if verdict is Verdict.TIMED_OUT:
                patch.setattr(measuring, "patience", lambda size: 2)
            bad = bench.trial(*plan(2), math.inf)
        assert (bad.verdict, bad.seconds) == (verdict, math.inf)
        assert detail in bad.detail
        assert bench.trial(*plan(3), math.inf).verdict is Verdict.OK


def test_a_kernel_that_is_wrong_only_with_other_scalars_cannot_win(tmp_path, sabotage):
    sabotage("((struct strip *)s)->beta = 0;", lambda tile: True)
    with Toolchain(find_c_compiler(), CORE, 1).open_runner(tmp_path, 1) as bench:
        assert bench.trial(*plan(2), math.inf).verdict is Verdict.OK
        assert bench.race(plan(2)[0], [plan(2)[1]], 0, None) is None


@pytest.mark.long
def test_a_kernel_that_crashes_only_in_the_final_race_loses_it(tmp_path, sabotage):
    sabotage("if (s->beta) *(volatile int *)8 = 0;", lambda tile: tile.cols == 2)
    with Toolchain(find_c_compiler(), CORE, 1).open_runner(tmp_path, 1) as bench:
        assert bench.race(plan(2)[0], [plan(2)[1], plan(1)[1]], 0, None).at == 1


def test_a_compiler_that_fails_on_everything_is_no_kernels_verdict(tmp_path, monkeypatch):
    with Toolchain(find_c_compiler(), CORE, 1).open_runner(tmp_path, 1) as bench:
        assert bench.trial(*plan(2), math.inf).verdict is Verdict.OK
        monkeypatch.setattr(generator, "FLAGS", ("--as-if-the-disk-were-full",))
        with pytest.raises(BuildError):
            bench.trial(*plan(3), math.inf)


@pytest.mark.long
def test_a_search_goes_on_past_every_kind_of_fault(pipeline, monkeypatch, tmp_path):
    honest, faults = generator.tile_source, ["not C;", "*(volatile int *)8 = 0;", "return;"]

    def source(tiles, core):
        return honest(tiles, core).replace(ENTRY, f"{faults.pop() if faults else ''}\n{ENTRY}")

    monkeypatch.setattr(generator, "tile_source", source)
    report = pipeline("search", budget=4).run()
    with closing(sqlite3.connect(tmp_path / "work/trials.sqlite")) as store:
        verdicts = {verdict for (verdict,) in store.execute("SELECT verdict FROM trials")}
    assert verdicts > {"ok"}
    assert report.stages[-1].summary.startswith("1 size;")


def test_trials_from_another_machine_are_refused(tmp_path):
    with open_store(tmp_path / "trials.sqlite", "a", {"model_name": "One", "l2": "1"}):
        pass
    other = open_store(tmp_path / "trials.sqlite", "b", {"model_name": "Two", "l2": "1"})
    with pytest.raises(TunerError, match=r"machine: model_name is One there and Two here\."), other:
        pass


@pytest.mark.long
def test_a_search_with_no_working_kernel_fails_and_keeps_its_record(pipeline, sabotage, tmp_path):
    sabotage("return;", lambda tile: True)
    with pytest.raises(TunerError, match="kernels tried for 32x12x40 NN works"):
        pipeline("search").run()
    with closing(sqlite3.connect(tmp_path / "work/trials.sqlite")) as store:
        assert store.execute("SELECT DISTINCT verdict FROM trials").fetchall() == [
            ("wrong answer",)
        ]


@pytest.mark.long
def test_a_library_that_was_built_wrong_fails_verification(pipeline, sabotage):
    pipeline("merge").run()
    sabotage("if (s->alpha != 1) return;", lambda tile: True)
    with pytest.raises(TunerError, match=r"stage verify failed: do not use .* At 32x12x40 NN"):
        pipeline("verify").run()
