import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostfit.tuner import TunerError
from hostfit.tuner.gemm import Number, Size, Trans, as_csv, read_workload

CLEAN = "name,m,n,k,trans_a,trans_b\nup,3072,8,768,T,N\nsmall,9,9,64,N,T\n"
SIZES = {Size(3072, 8, 768, Trans.T, Trans.N): "up", Size(9, 9, 64, Trans.N, Trans.T): "small"}


def names(path):
    return {size: call.name for size, call in read_workload(path).sizes.items()}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("workload") / "shapes"

    def read(text):
        path.write_bytes(text.encode())
        return names(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        "Sizes (m n k) of our model,,\n\n" + CLEAN,
        "Sizes by m, n, k, and layout\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n\n,,,,,\n# a remark\n"),
        CLEAN.replace("name,m,n,k,trans_a,trans_b", '"Name","M","N","K","Trans A","transB"'),
        CLEAN.replace("T,N", "true,no").replace("N,T", "n,t"),
        CLEAN.replace("3072", "3072.0"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + CLEAN,
        "k,origin,n,m,trans_b,trans_a,name\n768,x,8,3072,N,T,up\n64,y,9,9,T,N,small",
        "- {name: up, m: 3072, n: 8, k: 768, trans_a: T, trans_b: N}\n"
        "- {Name: small, M: 9, N: 9, K: 64, transA: no, transB: yes}",
        "\ufeff# Our model\r\nshapes:\r\n- {name: up, m: 3072, n: 8, k: 768, trans_a: T}\r\n"
        "-\r\n- {name: small, m: 9, n: 9, k: 64, trans_b: t}\r\n",
    ],
)
def test_a_list_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == SIZES


def test_only_the_dimensions_are_required(read):
    assert read("m,n,k\n1,2,3") == {Size(1, 2, 3): ""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("3072", "-4"), "line 2: m is '-4'"),
        (CLEAN.replace(",64", ",0"), "line 3: k is '0'"),
        (CLEAN.replace("3072", "3.000"), "line 2: m is '3.000'"),
        (CLEAN.replace("3072", "3,072"), "line 2: 7 cells, where the header has 6"),
        (CLEAN.replace("3072", "9" * 10), "line 2: m is '9999999999'"),
        (CLEAN.replace("T,N", "X,N"), "line 2: trans_a is 'X'"),
        (CLEAN.replace(",64,N,T", ",6"), "line 3: 4 cells, where the header has 6"),
        (CLEAN.replace("up,", '"up,'), "line 2: a quotation mark is not closed"),
        (CLEAN.replace("trans_a", "transpose"), "is the column 'transpose' trans_a or trans_b"),
        ("m,n,k,M\n1,2,3,4", "two columns stand for m"),
        ("m,n,k,dtype\n1,2,3,i4", "line 2: the type is 'i4'"),
        ("shapes:\n- [1, 2, 3]\n- [1, 2, x]", "line 3: k is 'x'"),
        ("- [1, 2, 3]\n- {m: 1, n: 2}", "line 2: k is missing"),
        ("m,n,k\n", "no sizes"),
        ("1,2,3\n", "no header with the columns m, n and k"),
        ("", "no header"),
    ],
)
def test_a_fault_names_its_line_and_value(read, text, message):
    with pytest.raises(TunerError, match=message):
        read(text)


dimensions, letters = st.integers(1, 2**31 - 1), st.sampled_from(Trans)


@given(
    st.lists(
        st.builds(Size, *[dimensions] * 3, letters, letters, st.sampled_from(Number)), min_size=1
    ),
    st.sampled_from(",;\t|"),
)
def test_sizes_survive_a_trip_through_csv(read, sizes, separator):
    rows = [sizes[0].to_data().keys(), *(size.to_data().values() for size in sizes)]
    text = "\n".join(separator.join(map(str, row)) for row in rows)
    assert list(read(text)) == list(dict.fromkeys(sizes))


def test_the_reference_list_has_its_24_sizes(reference):
    sizes = names(reference / "gemm/shapes.csv")
    assert (len(sizes), sizes[Size(49, 2048, 512, Trans.N, Trans.T)]) == (24, "resnet50_conv5_1x1")


def test_what_a_spreadsheet_adds_is_not_misread(tmp_path):
    path = tmp_path / "sizes.csv"
    path.write_text("name,m,n,k,ta\n\x1b[32ma\x1b[0m,1.024E+03,9.00E+00,3,N\nTotal,1024,9,4,\n")
    assert names(path) == {Size(1024, 9, 3): "a"}
    path.write_text("m,n,k\n1.02E+03,9,3\n")
    with pytest.raises(TunerError, match="line 2: m is"):
        read_workload(path)


def test_repeats_become_calls_and_an_export_reads_back_with_no_formula(tmp_path):
    (path := tmp_path / "sizes.csv").write_text("name,m,n,k,count\n=1+1,1,2,3,4\n,1,2,3,5\n")
    path.write_text(text := as_csv(read_workload(path)))
    assert text.splitlines()[1] == "'=1+1,1,2,3,N,N,f32,1,9"
    assert read_workload(path).sizes[Size(1, 2, 3)].calls == 9


@pytest.mark.parametrize("text", [CLEAN, "MKL_VERBOSE SGEMM(N,N,1,2,3,0x1)\n"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_what_powershell_redirects_is_named_as_not_utf8(tmp_path, text, encoding):
    (tmp_path / "sizes").write_text(text, encoding=encoding)
    with pytest.raises(TunerError, match="Save it as UTF-8"):
        read_workload(tmp_path / "sizes")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("m,n,k,ta,Layout\n1,2,3,T,Row-major", Size(2, 1, 3, Trans.N, Trans.T)),
        ("m,n,k,ta,order\n1,2,3,T,CblasColMajor", Size(1, 2, 3, Trans.T, Trans.N)),
        ("m,n,k,layout\n1,2,3,NT", Size(1, 2, 3, Trans.N, Trans.T)),
        ("m,n,k,ta,tb,layout\n1,2,3,,,TN", Size(1, 2, 3, Trans.T, Trans.N)),
        ("- {m: 1, n: 2, k: 3, layout: row}", Size(2, 1, 3)),
    ],
)
def test_a_layout_is_followed(read, text, size):
    assert [*read(text)] == [size]


@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,tpye,lda,layout\n1,2,3,f64,8,NHWC",
        "- {m: 1, n: 2, k: 3, tpye: f64, lda: 8}\n- {m: 1, n: 2, k: 3, layout: NHWC}",
    ],
)
def test_what_is_ignored_is_named_with_a_suggestion(tmp_path, text):
    (tmp_path / "sizes").write_text(text)
    (warning,) = (workload := read_workload(tmp_path / "sizes")).warnings
    assert [*workload.ignored] == ["tpye", "layout"]
    assert "'tpye' (did you mean type?)" in warning
