import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostfit.datafiles import SettingsError, is_untouched
from hostfit.flags import (
    Catalog,
    Declaration,
    Type,
    as_data,
    as_flagfile,
    as_markdown,
    as_variables,
    dump_catalog,
    load_catalog,
    resolve,
)
from hostfit.flags.features import feature_set, holds
from hostfit.flags.values import spell

# A catalogue as format 1 has it. It must always open.
TEXT = """format: 1
dialect: gflags
flags:
  jobs: {type: int32, machine_default: usable_cores * 3 / 2, minimum: 1, env: JOBS}
  country: {type: String, default: no, choices: [no, 010, ""]}
  fast: {type: bool, default: ON, help: "A | *b*"}
  limit: {type: double, default: .inf}
  size: {type: uint64, expression: 1 << 20}
  blocks:
    - {type: int32, default: 0x80, needs: cuda && !defined(USE_ROCM)}
    - {type: int32}
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "mine.yaml"

    def load(text):
        path.write_text(text)
        return load_catalog(path)

    return load


def values(catalog, **more):
    resolved = resolve(catalog, environ={}, **more)
    return [each["value"] for each in as_data(resolved, resolved.flags).values()]


def test_a_catalogue_means_what_its_author_meant(load):
    catalog = load(TEXT)
    assert values(catalog, facts={"usable_cores": 5}) == [7, "no", True, "inf", None, 0]
    assert values(catalog, features=["CINN_WITH_CUDA"])[::5] == [None, 128]
    assert catalog.flags()["country"].choices == ("no", "010", "")
    assert load(dump_catalog(catalog)) == catalog


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("minimum", "minimun", "jobs: unknown key 'minimun'. Did you mean minimum"),
        ("uint64", "uint46", "size: type: .*Did you mean uint64"),
        ("default: ON", "default: maybe", "fast: default is 'maybe'"),
        ("0x80", "0x80000000", "blocks: .*does not fit the type int32"),
        ("usable_cores", "cores", "jobs: write machine_default as"),
        ("minimum: 1", "minimum: 1, maximum: 0", "minimum is above"),
        ("minimum: 1", "default: 1", "only one of"),
        ("env: JOBS", "env: a;b", "cannot be the name of a variable"),
        ("  limit:", "  fast:", "'fast' is given twice"),
        ("flags:", "flag:", "Did you mean flags"),
        ("format: 1", "format: 2", "Upgrade"),
    ],
)
def test_a_fault_names_the_file_the_flag_and_the_cause(load, old, new, message):
    with pytest.raises(SettingsError, match=f"mine.yaml.*{message}"):
        load(TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("defined(PADDLE_WITH_CUDA) || defined PADDLE_WITH_HIP", True),
        ("!(cuda && cudnn) && 1", True),
        ("cuda && !CUDA || 0", False),
        ("cuda && CUDA_VERSION >= 11000", None),
        ("rocm && __has_include(<x.h>)", False),
        ("(" * 900, None),
    ],
)
def test_conditions(condition, expected):
    assert holds(condition, feature_set(["use_cuda"])) is expected


TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
TYPED = st.one_of(
    st.tuples(st.just(Type.BOOL), st.booleans()),
    st.tuples(st.just(Type.DOUBLE), st.floats(allow_subnormal=False, allow_nan=False)),
    st.tuples(st.just(Type.STRING), TEXTS | st.sampled_from(["null", "~", "no", " a "])),
    *(st.tuples(st.just(t), st.integers(t.span[0], t.span[-1])) for t in Type if t.python is int),
)


@given(TYPED, TEXTS)
def test_any_declaration_survives_its_file(load, typed, help):
    catalog = Catalog("mine", (Declaration("x", *typed, help),))
    text = dump_catalog(catalog)
    assert (load(text), is_untouched(text), is_untouched(text + "#")) == (catalog, True, False)


@given(TYPED)
def test_any_value_survives_a_flag_file_and_a_variable(tmp_path_factory, typed):
    kind, value = typed
    catalog = Catalog("x", (Declaration("x", kind, env="X"),))
    resolved = resolve(catalog, [f"--x={spell(value)}"], environ={})
    assert resolve(catalog, environ=as_variables(resolved, "x")).settings["x"].value == value
    if kind is Type.STRING and {"\r", "\n"} & set(value):
        with pytest.raises(SettingsError, match="line break"):
            as_flagfile(resolved, "x")
    else:
        path = tmp_path_factory.getbasetemp() / "exported"
        path.write_bytes(as_flagfile(resolved, "x").encode())
        assert resolve(catalog, [f"--flagfile={path}"], environ={}).settings["x"].value == value


def test_nan_is_outside_every_range():
    assert not Declaration("x", Type.DOUBLE, 0.0, minimum=0).allows(math.nan)


def test_the_markdown_reference_keeps_text_as_text(load):
    lines = as_markdown(load(TEXT)).splitlines()
    assert lines[4] == "| `jobs` | int32 | `usable_cores * 3 / 2` | `JOBS` | Takes: at least 1. |"
    assert lines[6] == r"| `fast` | bool | `true` |  | A \| \*b\* |"
