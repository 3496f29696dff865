"""The tasks on logic files alone, with real files from rocBLAS and Tensile."""

import json
import shutil

import pytest

LOGIC = "library/src/blas3/Tensile/Logic/asm_full"
SB = "arcturus_Cijk_Alik_Bljk_SB.yaml"


@pytest.fixture
def real(reference):
    return reference / "tensile"


@pytest.fixture
def tuned(real):
    return lambda run, name=SB: real / "tuned" / run / "3_LibraryLogic" / name


def test_conversions_with_the_shipped_rates_mean_the_same_and_happen_once(terminal, real, meaning):
    cases = json.loads((real / "cases.json").read_text())
    cases = cases["cases"] if isinstance(cases, dict) else cases
    cases = [each for each in cases if each["tool"] == "efficiency" and each["name"] != "per-cu"]
    assert len(cases) == 4
    out = terminal.folder / "out.yaml"
    for case in cases:
        sclk, _, flag = case["arguments"]
        words = [
            "--sclk",
            sclk,
            *{"--mfma": ["--rate=matrix"], "--mi50": ["--compute-units=60"]}[flag],
        ]
        terminal.invoke("tune.efficiency", real / case["inputs"][0], out, *words)
        assert meaning(once := out.read_text()) == meaning((real / case["expected"]).read_text())
        assert "left as it is" in terminal.invoke("tune.efficiency", out, out, *words).stdout
        assert out.read_text() == once


def test_an_unknown_rate_or_an_impossible_speed_is_refused(terminal, real, tuned):
    half = tuned("vega20-bert", "vega20_Cijk_Alik_Bljk_HB.yaml")
    words = ("tune.efficiency", half, "out.yaml", "--sclk")
    assert "no matrix rate is known" in terminal.refusal(*words, 1801, "--rate=matrix", status=1)
    assert "above the vector peak" in terminal.refusal(*words, 180, status=1)
    assert "not for files of 'vega20'" in terminal.refusal(*words, 1801, "--target=arcturus")
    assert not (terminal.folder / "out.yaml").exists()


def test_unlike_units_and_unlike_problems_are_not_merged(terminal, tuned):
    percent, gflops = tuned("arcturus-rk-percent"), tuned("arcturus-rk-gflops")
    other = tuned("vega20-mlp", "vega20_Cijk_Ailk_Bljk_SB.yaml")
    for files, message in (
        ((percent, gflops), "tune.efficiency"),
        ((gflops, percent), "--unit gflops"),
        ((gflops, other), "its architecture is gfx906, not gfx908"),
    ):
        assert message in terminal.refusal("tune.merge", *files, "out.yaml", status=1)
        assert not (terminal.folder / "out.yaml").exists()
    assert "GFLOPS" in terminal.refusal("tune.diff", percent, gflops, status=1)
    told = terminal.invoke("tune.merge", percent, gflops, "out.yaml", "--unit", "gflops")
    assert "in GFLOPS, as told" in told.stdout


def test_folders_pair_by_meaning_across_layouts_and_renamed_types(terminal, real):
    old, new = (real / f"rocblas-{year}" / LOGIC for year in (2021, 2024))
    results = terminal.folder / "results"
    results.mkdir()
    for name in ("cu_efficiency/*_HBH", "*Bljk_HBH_GB", "*Bjlk_HBH_GB"):
        shutil.copy(*old.glob(f"{name}.yaml"), results)
    planned = terminal.json("tune.merge", new, results, "out", "--plan")
    assert not (terminal.folder / "out").exists()
    assert {each["file"]: each["new"] for each in planned["files"]} == {
        "arcturus/cu_efficiency/arcturus_Cijk_Ailk_Bjlk_HHS_BH.yaml": False,
        "arcturus/arcturus_Cijk_Ailk_Bljk_HHS_BH_GB.yaml": False,
        "arcturus/arcturus_Cijk_Ailk_Bjlk_HBH_GB.yaml": True,
    }
    assert terminal.json("tune.merge", new, results, "out") == planned | {"written": True}
    assert len(list(terminal.folder.glob("out/**/*.yaml"))) == 3


def test_a_tree_merged_into_itself_in_place_is_unchanged(terminal, real, writable_copy):
    tree = writable_copy(real / "rocblas-2024" / LOGIC, terminal.folder / "tree")
    twice = tree / "aldebaran/equality/aldebaran_Cijk_Alik_Bljk_BBS_BH.yaml"
    shutil.copy(twice, tree / "aldebaran")  # rocBLAS has such namesakes
    before = {path: path.read_bytes() for path in tree.rglob("*.yaml")}
    assert len(terminal.json("tune.merge", tree, tree, tree)["files"]) == len(before)
    assert {path: path.read_bytes() for path in tree.rglob("*.yaml")} == before
    assert terminal.invoke("tune.diff", tree, tree).stdout == "They mean the same.\n"


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_of_several_results_the_fastest_counts_in_any_order(terminal, tuned, meaning, order):
    name = "arcturus_Cijk_Ailk_Bljk_SBIc.yaml"
    slow, fast = tuned("arcturus-ext2-tn", name), tuned("arcturus-ext2-nn", name)
    for run, path in zip(order, (slow, fast), strict=True):
        shutil.copytree(path.parent, terminal.folder / "runs" / run / "3_LibraryLogic")
    (terminal.folder / "runs/config.yaml").write_text("GlobalParameters: {}\n")
    terminal.invoke("tune.merge", slow, "runs", "out.yaml", "--policy", "forced")
    assert meaning((terminal.folder / "out.yaml").read_text()) == meaning(fast.read_text())


def test_a_diff_shows_what_a_merge_did_and_git_sees_little_else(terminal, real, tuned):
    base = real / "rocblas-2021" / LOGIC / SB
    report = terminal.json("tune.merge", base, tuned("arcturus-bert-percent"), "out.yaml")
    assert (report["improved"], report["policy"]) == (34, "faster")
    (file,) = terminal.json("tune.diff", base, "out.yaml")["files"]
    assert [each["change"] for each in file["changes"]] == ["faster"] * 34
    assert "34 slower; geometric mean 0." in terminal.invoke("tune.diff", "out.yaml", base).stdout
    lines = terminal.run("diff", base, "out.yaml", status=1).stdout.splitlines()
    assert sum(line[0] == "<" for line in lines) == 34


def test_a_second_massage_changes_nothing(terminal, real, meaning):
    archive = real / "rocblas-2021" / LOGIC / "../archive"
    terminal.invoke("tune.massage", archive, "out")
    name = "vega20_Cijk_Ailk_Bljk_ZB.yaml"
    got = (terminal.folder / "out" / name).read_text()
    assert meaning(got) == meaning((real / "expected/massage/vega20-zb" / name).read_text())
    notes = {each["note"] for each in terminal.json("tune.massage", "out", "out")["files"]}
    assert notes == {"0 solutions and 0 rows added"}


def test_each_bad_file_is_named_and_nothing_is_written(terminal, tuned, write_tree):
    text = tuned("arcturus-rk-percent").read_text()
    files = {"a.yaml": text, "cut.yaml": text[:30000], "config.yaml": "GlobalParameters: {}\n"}
    folder = write_tree(files)
    result = terminal.invoke("tune.check", folder, status=1)
    assert "taken as percent" in result.stdout
    for part in ("cut.yaml: it has 6 elements", "config.yaml: not a logic file", "2 of 3"):
        assert part in result.stderr
    for words in (("tune.merge", folder / "a.yaml"), ("tune.massage",), ("tune.efficiency", "-s1")):
        assert "config.yaml" in terminal.refusal(*words, folder, "out", status=1)
    assert "cut.yaml" in terminal.refusal("tune.merge", folder, folder / "a.yaml", "out", status=1)
    assert "no such file" in terminal.refusal("tune.merge", "absent", folder / "a.yaml", "out")
    assert not (terminal.folder / "out").exists()


def test_host_logic_is_compared_and_is_checked_beside_tensiles(terminal):
    def write(name, *rows):
        lines = (
            f"- {{size: {{m: {m}, n: 2, k: 3}}, threads: {threads}, gflops: {speed}, "
            f"kernel: {{form: dot, rows: {height}}}}}\n"
            for m, threads, speed, height in rows
        )
        head = "format: 1\nbackend: host\n'fingerprint': '0'\nmachine: {}\nrows:\n"
        (terminal.folder / name).write_text(head + "".join(lines))

    write("old.yaml", (1, 1, 2.0, 1), (2, 1, 2.0, 1), (3, 1, 2.0, 1))
    write("new.yaml", (2, 1, 2.0, 1), (3, 1, 3.0, 2), (3, 2, 5.0, 1))
    (file,) = terminal.json("tune.diff", "old.yaml", "new.yaml")["files"]
    assert [tuple(each.values()) for each in file["changes"]] == [
        ("1x2x3 NN", "removed", 2.0, None, []),
        ("3x2x3 NN", "faster", 2.0, 3.0, ["rows"]),
        ("3x2x3 NN, 2 threads", "added", None, 5.0, []),
    ]
    assert "1.500" in terminal.invoke("tune.diff", "old.yaml", "new.yaml").stdout
    (terminal.folder / "cut.yaml").write_text("- {MinimumRequiredVersion: 4.33.0}\n")
    files = terminal.json("tune.check", ".", status=1)["files"]
    assert {each["file"]: not each["fault"] for each in files} == {
        "new.yaml": True,
        "old.yaml": True,
        "cut.yaml": False,
    }
