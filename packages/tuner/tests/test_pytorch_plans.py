"""What is served inside PyTorch, from made-up recordings and timings."""

from dataclasses import replace

import pytest

from hostfit.tuner.doors.ledger import CallKey, Traced
from hostfit.tuner.gemm import Number, Size, Trans
from hostfit.tuner.gemm.products import Product
from hostfit.tuner.serving.pytorch.layers import Allowance, Layer, Recording, advice_on_weights
from hostfit.tuner.serving.pytorch.plan import ServingPlan
from hostfit.tuner.serving.pytorch.scan import Rung, requests_for

F32, BF16 = (
    CallKey(Size(2048, 1, 1024, Trans.T, type=each), False, 1) for each in (Number.F32, Number.BF16)
)
FAST = Rung(4, {Number.F16: 2, Number.BF16: 2, Number.I8: 1})
SLOW = Rung(4, {Number.F16: 3.9, Number.BF16: 3.9, Number.I8: 5})


def recording(key=F32, rows=1, exact=None):
    layer = Layer(7, 9, key, exact, {Number.F16: 1e-4, Number.BF16: 1e-7, Number.I8: 0.01})
    product = Product(key.with_rows(rows).size)
    calls = Traced(product, (0, 0, 0), "aten::mm", "", 1, 100, 1.0, 0.01, 0, notes=[100])
    return Recording([calls], [layer])


@pytest.mark.parametrize(
    ("allowance", "exact", "form", "error"),
    [
        (Allowance(), None, None, None),
        (Allowance(), Number.BF16, None, None),
        (Allowance(16, 0.02), Number.BF16, Number.BF16, None),
        (Allowance(16, 0.02), Number.F16, Number.F16, None),
        (Allowance(16, 0.02), None, Number.F16, 1e-4),
        (Allowance(16, 0), Number.BF16, Number.BF16, None),
        (Allowance(16, 1e-5), None, None, None),
        (Allowance(8, 0.02), Number.BF16, Number.I8, 0.01),
        (Allowance(8, 0.005), None, Number.F16, 1e-4),
    ],
)
def test_a_layer_is_rounded_only_as_far_as_is_allowed(allowance, exact, form, error):
    chosen = ServingPlan.of(recording(exact=exact), {F32: {1: FAST}}, allowance)
    assert [(each.type, each.error) for each in chosen.copied] == ([(form, error)] if form else [])
    assert [each.copy for each in chosen.stretches] == ([form] if form else [])
    assert ("rounded" in chosen.summary) == bool(error)
    assert all(bool(each.rule.allowed_error) == bool(error) for each in chosen.copied)


def test_only_the_rungs_that_won_and_the_rows_between_them_are_served():
    timings = {F32: {1: FAST, 2: FAST, 8: FAST, 16: SLOW, 32: FAST, 64: Rung(4, {})}}
    chosen = ServingPlan.of(recording(), timings, Allowance(16, 1))
    assert [(each.size.n, each.last.n) for each in chosen.stretches] == [(1, 8), (32, 32)]
    assert not ServingPlan.of(recording(rows=16), timings, Allowance(16, 1)).stretches


def test_more_rounding_must_gain_more():
    timings = {F32: {1: Rung(4, FAST.ours | {Number.I8: 1.95})}}
    assert ServingPlan.of(recording(), timings, Allowance(8, 1)).copied[0].type is Number.F16
    timings = {BF16: {1: Rung(4, {None: 2, Number.I8: 1.9})}}
    chosen = ServingPlan.of(recording(BF16), timings, Allowance(8, 1))
    assert (chosen.copied, [each.copy for each in chosen.stretches]) == ([], [None])


def test_no_copy_is_timed_or_measured_unasked_not_even_an_exact_one():
    for seen in recording(), recording(exact=Number.BF16):
        assert (requests_for(seen, Allowance()), Allowance().copies_to_measure(seen)) == ([], [])
    assert requests_for(recording(BF16), Allowance())[0].copies == [None]


def test_rounding_is_advised_where_reading_weights_takes_the_time():
    (advice,) = advice_on_weights(recording(), 0.5, 1 << 20)
    assert "50%" in advice
    assert "--weights 16 or --weights 8" in advice
    assert "--weights 16" not in advice_on_weights(recording(BF16), 0.5, 1 << 20)[0]
    assert not advice_on_weights(recording(rows=100), 0.5, 1 << 20)
    assert not advice_on_weights(recording(), 0.1, 1 << 20)
    assert not advice_on_weights(recording(), 0.5, 8 << 20)


def test_16_bits_are_advised_where_they_lose_nothing():
    seen = recording(exact=Number.BF16)
    (advice,) = advice_on_weights(seen, 0.1, 1 << 20)
    assert advice.endswith("--weights 16 gains at no cost in accuracy, with 4 MiB more memory.")
    assert "--weights 16" not in advice_on_weights(seen, 0.5, 1 << 20)[1]
    mixed = replace(seen, layers=[*seen.layers, *recording().layers])
    assert "may also round 1 other layer" in advice_on_weights(mixed, 0.1, 1 << 20)[0]
    assert not advice_on_weights(recording(rows=100, exact=Number.BF16), 0.5, 1 << 20)
