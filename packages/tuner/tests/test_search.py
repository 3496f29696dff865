import itertools
import math
import random
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from hostfit.tuner.engine import budget, size_search
from hostfit.tuner.engine.backend import KernelsToTry
from hostfit.tuner.engine.measuring import KernelBench
from hostfit.tuner.engine.racing import Standing, race
from hostfit.tuner.engine.search import propose, shortlist
from hostfit.tuner.engine.trials import Trial, Verdict
from hostfit.tuner.gemm import Call, Number, Size, Trans


class Lines:
    """KernelsToTry are (family, x), with x from 0 to 40. Only neighbours lead to most of them."""

    def starts(self):
        return [("a", 0), ("b", 0), ("c", 0)]

    def listed(self):
        return ()

    def neighbours(self, candidate):
        return [(candidate[0], x) for x in (candidate[1] + 1, candidate[1] - 1) if 0 <= x <= 40]

    def coordinates(self, candidate):
        return "abc".index(candidate[0]) / 2, candidate[1] / 40

    def group_of(self, candidate):
        return candidate[0]


class Grid:
    """Five parameters with six values each, all listed."""

    def starts(self):
        return ()

    def listed(self):
        return itertools.product(range(6), repeat=5)

    def neighbours(self, candidate):
        return ()

    def coordinates(self, candidate):
        return [each / 5 for each in candidate]


def run(space, cost, trials=None, times=(), **more):
    times, order = dict(times), []
    for candidate in itertools.islice(propose(space, times, **more), trials):
        times[candidate] = cost(candidate)
        order.append(candidate)
    return order


def test_no_candidate_is_proposed_twice_and_failures_do_not_end_the_search():
    order = run(Lines(), lambda each: math.inf if each[0] == "c" else 100 - each[1])
    assert sorted(order) == sorted(itertools.product("abc", range(41)))


def test_a_space_in_which_everything_fails_is_exhausted():
    assert len(run(Lines(), lambda _: math.inf)) == 3 * 41


def test_hints_come_first_and_stored_trials_are_not_repeated():
    order = run(Lines(), lambda _: 1, 3, {("b", 0): 1}, hints=[("c", 7), ("b", 0), ("c", 7)])
    assert order == [("c", 7), ("a", 0), ("c", 0)]


@pytest.mark.parametrize("seed", range(3))
def test_the_model_finds_one_candidate_in_thousands_within_a_hundred_trials(seed):
    best = (4, 1, 3, 0, 5)

    def cost(each):
        return 1 + sum(abs(a - b) for a, b in zip(each, best, strict=True)) / 8

    assert best in run(Grid(), cost, 100, seed=seed)


def test_the_shortlist_starts_with_each_close_familys_best():
    times = {("a", 0): 1.0, ("a", 1): 1.01, ("b", 0): 1.2, ("b", 1): 1.1, ("c", 0): 3.0}
    assert shortlist(Lines(), times) == [("a", 0), ("b", 1), ("a", 1), ("b", 0)]


@dataclass(frozen=True)
class Named:
    name: str


@pytest.mark.parametrize(
    ("call", "expected"), [(0.01, ["guess", "hint", "second"]), (0.9, ["guess"])]
)
def test_a_size_whose_operands_use_up_its_time_still_tries_a_few(monkeypatch, call, expected):
    tried, slowness = [], {"guess": 1, "hint": 6, "second": 0.5}
    monkeypatch.setattr(size_search, "time", SimpleNamespace(monotonic=lambda: 5 * len(tried)))
    space = SimpleNamespace(starts=lambda: map(Named, ["guess", "second", "third"]), group_of=type)

    def trial(size, kernel, best):
        tried.append(kernel.name)
        return Trial(Verdict.OK, call * slowness[kernel.name])

    runner = SimpleNamespace(
        kind=Named,
        fallback=None,
        candidates=lambda *_: KernelsToTry(space, [Named("hint"), Named("farther")]),
        trial=trial,
        race=lambda *_: Standing(0, call, 1, 0),
    )
    job = size_search.Job(Size(50257, 8, 768), 1, {}, [], None)
    assert size_search.search_size(job, runner, lambda *_: None).kernel == f"name: {expected[-1]}"
    assert tried == expected


def test_a_race_is_not_decided_by_drift_and_a_favourite_keeps_a_tie():
    clock = itertools.count()

    def timer(seconds):
        return lambda _: seconds * (1 + next(clock) / 1e4)  # the machine keeps slowing down

    speeds = random.Random(0).sample(range(10, 26), 16)
    assert speeds[race([*map(timer, speeds)], 0.05)[0].at] == 10
    assert race([lambda _: 1.0, lambda _: 1.005], 0, favourite=1)[0].at == 1
    assert race([lambda _: 1.0, lambda _: 1.05], 0, favourite=1)[0].at == 0


class Scripted(KernelBench):
    """A kernel is a list of the times of its calls, of which the last repeats."""

    def _operands_for(self, size):
        return None

    def _timer(self, size, kernel, alpha=1, beta=0):
        return lambda calls: kernel.pop(0) if len(kernel) > 1 else kernel[0]

    def _check(self, size, kernel, multiply, alpha, beta):
        multiply()


def test_a_trial_waits_for_the_caches_to_fill_but_not_for_a_long_and_hopeless_kernel():
    filling = [0.012, 0.011, 0.009, 0.007, 0.004]
    assert Scripted().trial(None, filling, best=0.005).seconds == 0.004
    assert Scripted().trial(None, [1.0, 0.9], best=0.1).seconds == 1.0


def test_the_budget_follows_calls_times_duration():
    small, large = Size(64, 64, 64), Size(512, 512, 512)
    for calls, order in ((1, [large, small]), (10**5, [small, large])):
        weights = budget.weights({small: Call(small, calls=calls), large: Call(large)}, True)
        assert list(weights) == order
        assert weights[order[0]] > 5 * weights[order[1]] > 0


def test_hints_are_from_the_nearest_sizes_of_the_same_layout_and_type():
    size, near, far = Size(64, 8, 64), Size(96, 8, 64), Size(64, 512, 64)
    others = [far, size, Size(64, 8, 64, Trans.T), Size(64, 8, 64, type=Number.F64), near]
    assert budget.Neighbours(others).nearest(size, 3) == [near, far]


def test_the_default_budget_reaches_a_very_large_size():
    large = Size(4096, 4096, 4096)
    assert budget.default_work([Size(9, 9, 9)] * 3) == 24
    assert budget.default_work([large]) > 2 * budget.least_seconds(large) > 16
