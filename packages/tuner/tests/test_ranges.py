"""Ranges of sizes: finding them, listing them, and the stretches of them that are served."""

import random
import subprocess
from itertools import product

import pytest

from hostfit.tuner import TunerError, doors, inspection
from hostfit.tuner.doors.blas import build
from hostfit.tuner.doors.rules import Served, stretches_won
from hostfit.tuner.gemm import Number, Size, Trans, as_csv, read_workload
from hostfit.tuner.gemm.header import write_headers
from hostfit.tuner.gemm.ranges import SizeRange, ranges_among

T, N = Trans.T, Trans.N


def found(sizes):
    return {str(span): len(members) for span, members in ranges_among(sizes).items()}


def test_an_encoder_has_a_family_for_each_weight_and_two_for_attention():
    sizes = [Size(768, 1, 768, T), Size(2, 1, 768, T)]
    for n in (4, 8, 9, 11, 15):
        sizes += [Size(m, n, k, T) for m, k in ((768, 768), (3072, 768), (768, 3072))]
        sizes += [Size(n, n, 64, T), Size(64, n, n)]
    assert found(sizes) == {
        "768x1..1024x768 TN": 6,
        "3072x1..847x768 TN": 5,
        "768x1..847x3072 TN": 5,
        "1..64x1..64x64 TN": 5,
        "64x1..64x1..64 NN": 5,
    }


def test_the_layers_of_one_batch_are_no_family_but_each_weight_is():
    for rows in 12, 400, 832, 100_000:
        sizes = [Size(m, rows, 384, T) for m in (384, 1536, 768)] + [Size(5, 6, 7)]
        assert found(sizes) == {f"{m}x1..1024x384 TN": 1 for m in (384, 1536, 768)}


def test_attention_at_one_length_has_its_families():
    sizes = Size(26, 26, 32, T), Size(32, 26, 26), Size(48, 48, 48, T, T)
    assert found(sizes) == {"1..104x1..104x32 TN": 1, "32x1..104x1..104 NN": 1}


def test_a_growing_cache_and_a_gradient_vary_in_other_places():
    sizes = [Size(m, 1, 64, T) for m in range(70, 90)] + [Size(512, 256, k, N, T) for k in (7, 32)]
    assert found(sizes) == {"1..1424x1x64 TN": 20, "512x256x1..1024 NT": 2}


def listed(tmp_path, text):
    (tmp_path / "sizes.csv").write_text(text)
    return read_workload(tmp_path / "sizes.csv")


@pytest.mark.parametrize("cell", ["3..20", "3-20", "3 to 20", "3\u201320", "3\u202620"])
def test_a_range_in_a_list_becomes_some_sizes_that_share_its_calls(tmp_path, cell):
    workload = listed(tmp_path, f"m,n,k,calls,layout\n{cell},96,32,700,row")
    assert [*map(str, workload.ranges)] == ["96x3..20x32 NN"]
    calls = {size.n: call.calls for size, call in workload.sizes.items()}
    assert calls == dict.fromkeys((3, 4, 6, 8, 12, 16, 20), 100)


@pytest.mark.parametrize(
    ("row", "said"),
    [("9..2,1,1", "smaller end first"), ("1..2,1..2,1..2", "at most 2"), ("0..4,1,1", "from 1")],
)
def test_a_bad_range_is_refused(tmp_path, row, said):
    with pytest.raises(TunerError, match=f"line 2: .*{said}"):
        listed(tmp_path, f"m,n,k\n{row}")


def test_a_list_gives_each_matrix_its_type(tmp_path):
    rows = "1,2,3,i8,,,\n1,2,3,i8,bf16,bf16,\n1,2,3,i8,,,row\n1,2,3,f32,f16,,row"
    workload = listed(tmp_path, f"m,n,k,type,type_b,type_c,layout\n{rows}")
    assert [*map(str, workload.sizes)] == [
        "1x2x3 NN i8",
        "1x2x3 NN i8/bf16/bf16/f32",
        "2x1x3 NN i8",
        "2x1x3 NN f16/f32/f32/f32",
    ]
    assert listed(tmp_path, as_csv(workload)).sizes == workload.sizes
    assert next(iter(workload.sizes)).types[1:] == (Number.F32,) * 3


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        (",bf16,,", "1x2x3 NN bf16/f32/f32/f32"),
        ("bf16,f32,,", "1x2x3 NN f32/bf16/bf16/f32"),
        ("i8,bf16,,row", "2x1x3 NN i8/bf16/f32/f32"),
        ("i8,,bf16,row", "type_b gives the weights another"),
        (",,i8,", "only the weights"),
        ("f64,,f32,", "f64 cannot be mixed"),
    ],
)
def test_a_matrixs_type_is_its_own_and_an_impossible_one_is_refused(tmp_path, cells, found):
    text = f"m,n,k,type,type_a,type_b,layout\n1,2,3,{cells}"
    if "NN" in found:
        assert [*map(str, listed(tmp_path, text).sizes)] == [found]
    else:
        with pytest.raises(TunerError, match=f"line 2: .*{found}"):
            listed(tmp_path, text)


def test_ranges_survive_a_trip_through_csv(tmp_path):
    workload = listed(tmp_path, "m,n,k,calls\n96,4,32,5\n96,1..20,32,90\n8,8,8,1")
    again = listed(tmp_path, as_csv(workload))
    assert (again.ranges, again.sizes) == (workload.ranges, workload.sizes)


def test_a_stretch_ends_at_the_last_size_that_gained():
    span = SizeRange(Size(64, 1, 64), Size(64, 200, 64))
    ratios = {size: 2 if 1 < size.n <= 64 and size.n != 7 else 1.05 for size in span.scanned}
    on_two = {size: 2 * (size.n < 5) for size in ratios}
    won = stretches_won(span, {1: ratios, 2: on_two})
    assert sorted((s.size.n, s.last.n, s.fewest_threads, s.most_threads) for s in won) == [
        (1, 1, 2, 2),
        (2, 4, 1, 2),
        (5, 6, 1, 1),
        (8, 64, 1, 1),
    ]


@pytest.mark.toolchain
def test_the_preload_serves_just_the_sizes_that_winners_surround(tmp_path, program):
    rng, span = random.Random(0), SizeRange(Size(1, 1, 8), Size(40, 40, 8))
    ratios = {size: rng.choice((0.9, 2, 2, 2, 2)) for size in span.scanned}
    singles = {Size(rng.randint(1, 50), rng.randint(1, 50), 9) for _ in range(300)}
    refused = {span.at((rng.randint(1, 40), rng.randint(1, 40), 8)) for _ in range(50)}
    served = stretches_won(span, {1: ratios}) + [Served(size) for size in singles]
    served += [Served(size, is_refused=True) for size in refused]
    (tmp_path / "served.h").write_text(build.served_header(served))
    write_headers(tmp_path)
    (tmp_path / "main.c").write_text("""#include <stdio.h>
#include "serving.c"
int main(void) {
    for (int m = 1; m <= 50; m++) for (int n = 1; n <= 50; n++) for (int k = 7; k <= 9; k++)
        if (is_served(m, n, k, 1, ANY_THREADS) && is_served(m, n, k, 1, 1))
            printf("%dx%dx%d NN\\n", m, n, k);
}""")
    folders = (".", build.SOURCES, inspection.FOLDER, doors.CORE)
    subprocess.run(
        [program("cc"), *(f"-I{x}" for x in folders), "main.c"], cwd=tmp_path, check=True
    )

    def around(length):
        lengths = span.scanned_lengths[0]
        return max(x for x in lengths if x <= length), min(x for x in lengths if x >= length)

    expected = singles | {
        span.at((m, n, 8))
        for m, n in product(range(1, 41), repeat=2)
        if all(ratios[span.at(each)] > 1 for each in product(around(m), around(n), [8]))
    }
    said = subprocess.check_output([tmp_path / "a.out"], text=True)
    assert set(said.splitlines()) == set(map(str, expected - refused))
