"""The logic files of the backends that time kernels, and how sizes are shared out."""

import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostfit.datafiles import SettingsError
from hostfit.tuner import Policy, TunerError
from hostfit.tuner.engine import budget
from hostfit.tuner.engine.logic import FORMAT, Logic, Row, read_logic
from hostfit.tuner.gemm import Call, Number, Size, Trans
from hostfit.tuner.pipeline.policy import Tally

small = st.integers(1, 3)
sizes = st.builds(Size, small, small, st.just(5), st.sampled_from(Trans), type=st.just(Number.F64))
rows = st.builds(Row.of, sizes, small, small.map(float), small.map("form: dot, rows: {}".format))
logics = st.lists(rows, unique_by=lambda row: (row.size, row.threads)).map(
    lambda each: Logic(FORMAT, "host", "0123", {"model_name": "é: #1", "L2": "no"}, tuple(each))
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logic") / "host.yaml"


@given(st.lists(logics, min_size=1, max_size=4), st.randoms())
def test_the_order_of_merging_changes_no_byte_and_a_file_reads_back(path, parts, rng):
    texts = set()
    for order in (parts, rng.sample(parts, len(parts))):
        logic = functools.reduce(lambda a, b: a.merged(b, Policy.FASTER, Tally()), order)
        logic.write(path)
        texts.add(path.read_text())
    back = read_logic(path)
    assert (len(texts), back.machine) == (1, logic.machine)
    assert sorted(map(repr, back.rows)) == sorted(map(repr, logic.rows))
    best = {(row.size, row.threads): row.gflops for row in back.rows}
    assert all(best[row.size, row.threads] >= row.gflops for part in parts for row in part.rows)


def test_code_in_a_kernel_and_a_newer_format_are_refused(path):
    Logic(FORMAT, "host", "0", {}, (Row.of(Size(1, 2, 3), 1, 1.0, "rows: 2"),)).write(path)
    text = path.read_text()
    path.write_text(text.replace("rows: 2", "rows: 'exit(1)'"))
    with pytest.raises(SettingsError, match="only plain words"):
        read_logic(path)
    path.write_text(text.replace("format: 1", "format: 2"))
    with pytest.raises(TunerError, match="Upgrade"):
        read_logic(path)


@given(st.lists(sizes, unique=True), st.integers(1, 9), st.booleans())
def test_shards_cover_each_size_once_whatever_the_order_of_the_list(listed, parts, is_counted):
    shards = [
        budget.shard({size: Call(size) for size in listed[:: (-1) ** at]}, is_counted, at, parts)
        for at in range(1, parts + 1)
    ]
    assert sorted(str(size) for shard in shards for size in shard) == sorted(map(str, listed))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
