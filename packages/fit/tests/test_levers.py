import csv
import io
import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostfit.datafiles import convert
from hostfit.envinit import Preset
from hostfit.envinit.hooks import write_hook
from hostfit.fit import FitOptions
from hostfit.fit.levers.collector import HOOK
from hostfit.fit.levers.gemm import TunedKernels
from hostfit.fit.levers.idle_threads import IdleThreads
from hostfit.fit.levers.offers import Offers
from hostfit.fit.levers.presets import Presets
from hostfit.fit.levers.threads import Threads
from hostfit.fit.levers.tried import TriedValues
from hostfit.hwinfo import probe

# It prints the full collections during imports and after them, and the thresholds at the end.
IMPORTING = """import gc, sys
def grow(count):
    before = gc.get_stats()[2]["collections"]
    for at in range(count):
        kept.append([[] for _ in range(500)])
        yield at
    print(gc.get_stats()[2]["collections"] - before)
kept = []
for at in grow(1500):
    try:
        __import__(f"absent{at}")
    except ImportError:
        pass
for at in grow(2500):
    try:
        import absent0
    except ImportError:
        pass
print(gc.get_threshold(), gc.callbacks)
"""


def preset(name, role, **more):
    return convert(Preset, {"name": name, "summary": name, "role": role, **more}, name)


PRESETS = [
    preset("heap", "allocator", variables={"MALLOC_ARENA_MAX": "1"}),
    preset("other-heap", "allocator", variables={"MALLOC_TOP_PAD_": "1"}),
    preset("mine", "other", variables={"MINE": "1"}),
    preset("runtime", "openmp", variables={"KMP_SETTINGS": "0"}),
]


def weighed(evidence, **options):
    candidates = Offers(FitOptions(["true"], **options), probe(), PRESETS, {})
    candidates.weigh(evidence, lambda _: True)
    return candidates


def test_each_preset_is_offered_or_left_out_with_a_reason(lever):
    presets = [
        preset("mine", "other", variables={"MINE": "1"}),
        preset("absent", "allocator", libraries=["libabsent.so"], install="Install it."),
        preset("few", "threads", variables={"OMP_NUM_THREADS": "1"}),
    ]
    offer = lever(Presets, presets=presets).offer()
    assert [each.plan().applied_to({}) for each in offer.parts] == [{"MINE": "1"}]
    assert offer.left_out["absent"] == "Install it."
    assert "role other" in offer.left_out["few"]


@pytest.mark.parametrize(
    ("kind", "variable"), [(Threads, "OMP_NUM_THREADS"), (IdleThreads, "GOMP_SPINCOUNT")]
)
def test_a_users_own_choice_is_left_alone(lever, kind, variable):
    offer = lever(kind, environ={variable: "3"}).offer()
    assert not offer.parts
    assert [*offer.left_out.values()] == [f"you have set {variable}"]


def test_what_cannot_matter_is_left_out_unless_the_fit_is_thorough(evidence):
    idle = evidence(allocating=0.01, page_faults=0.01)
    candidates = weighed(idle, try_=["X=1"])
    assert candidates.promising == ["X=1", "mine"]
    assert "2% of its time allocating memory" in candidates.left_out["heap"]
    assert candidates.left_out["runtime"] == "the command loads no OpenMP runtime"
    thorough = weighed(idle, thorough=True)
    assert thorough.promising == [*thorough.offered]


def test_what_may_matter_is_tried_and_so_is_what_is_unclear(evidence, lever):
    candidates = weighed(evidence(page_faults=0.5, collecting=0.1))
    assert {"heap", "other-heap", "python-imports"} <= set(candidates.promising)
    assert candidates.prospects["heap"].at_most == 2
    unclear = weighed(evidence())
    assert {"heap", "python-imports"} <= set(unclear.promising)
    assert unclear.prospects["heap"].at_most == math.inf
    assert lever(TunedKernels).prospect(None, evidence(products=0.75)).at_most == 4


def test_parts_of_one_role_or_one_variable_are_rivals(evidence):
    candidates = weighed(evidence(), try_=["MINE=2,3", "X=1"])
    names = ("MINE=2", "MINE=3", "X=1", "mine", "heap", "other-heap")
    candidates.entered = {name: candidates.offered[name][1] for name in names}
    assert {" ".join(sorted(pair)) for pair in candidates.rivals()} == {
        *("MINE=2 MINE=3", "MINE=2 mine", "MINE=3 mine", "heap other-heap")
    }


def test_a_tried_value_takes_the_place_of_the_one_that_it_was_raced_against(lever):
    offer = lever(TriedValues, environ={"A": "1"}, try_=["A=1,2", "B=3"]).offer()
    assert [*offer.left_out] == ["A=1"]
    users = {"A": "1", "B": "4"}
    assert [each.plan().applied_to(users) for each in offer.parts] == [{"A": "2", "B": "4"}, users]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(st.sampled_from('ab,"= \n$é'), min_size=1), min_size=1, unique=True))
def test_any_value_can_be_tried(values):
    csv.writer(row := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="").writerow(values)
    options = FitOptions(["true"], try_=[f"V={row.getvalue()}"])
    assert options.tried_values() == [("V", each) for each in values]


def python(code, *folders):
    environ = {"PYTHONPATH": ":".join(map(str, folders))}
    done = subprocess.run([sys.executable, "-c", code], env=environ, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="it counts the collections of one design")
def test_full_collections_wait_for_the_imports_and_then_come_as_ever(tmp_path):
    during, after, state = python(IMPORTING)
    ours = python(IMPORTING, write_hook(HOOK, tmp_path / "hook"))
    assert (int(during) > 3, ours[0]) == (True, "0")
    assert int(ours[1]) >= int(after) > 0
    assert ours[2] == state


def test_a_hook_keeps_the_programs_thresholds_and_runs_the_users_own_sitecustomize(tmp_path):
    hook = write_hook(HOOK, tmp_path / "hook")
    (tmp_path / "sitecustomize.py").write_text("MARK = 7")
    code = (
        "import gc, sys, sitecustomize; gc.set_threshold(5, 6, 7); import json; gc.collect();"
        f"print(sitecustomize.MARK, gc.get_threshold()[:2], {str(hook)!r} in sys.path)"
    )
    assert python(code, hook, tmp_path) == ["7 (5, 6) False"]
    assert sorted(each.name for each in hook.rglob("*")) == ["__pycache__", "sitecustomize.py"]
