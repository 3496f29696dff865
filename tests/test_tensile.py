"""`tune.library arcturus`.

Tensile, rocBLAS's installer and hipcc are small stand-ins here, as the real ones must be fetched.
git is real.
"""

import json
import shutil
from pathlib import Path

import pytest
import yaml

LOGIC = "library/src/blas3/Tensile/Logic"
NAME = "arcturus_Cijk_Ailk_Bljk_SB.yaml"
TUNE = ("tune.library", "arcturus", "--work", "w")
CLOCK = ("--sclk", "1000")
# The example's GFLOPS as percent of 1000 MHz * 128 * 120, where they beat rocBLAS's.
MERGED = {256: 11.5, 1024: 63.802, 2048: 80.729, 4096: 91.0}

CREATE_LIBRARY = """
import argparse, os, pathlib, msgpack, yaml
parser = argparse.ArgumentParser()
parser.add_argument("logic"), parser.add_argument("out"), parser.add_argument("language")
parser.add_argument("--architecture", required=True)
parser.add_argument("--code-object-version", choices=["V2", "V3"], required=True)
given, fault = parser.parse_args(), os.environ.get("FAULT")
assert os.environ["HIP_PLATFORM"] == "amd"
files = [yaml.safe_load(path.read_text()) for path in pathlib.Path(given.logic).rglob("*.yaml")]
table = [
    {"key": [m, n, k], "index": 0, "speed": speed}
    for file in files
    for (m, n, _, k), (_, speed) in file[7]
    if (fault, m) != ("drop", 2048)
]
library = pathlib.Path(given.out, "library")
library.mkdir(parents=True)
code = b"text" if fault == "text" else b"__CLANG_OFFLOAD_BUNDLE__"
(library / f"TensileLibrary_{given.architecture}.co").write_bytes(code)
problems = {"map": {"Contraction_l_Ailk_Bljk_Cijk_Dijk": {"table": table}}}
index = {"solutions": [{"index": 0}], "library": problems}
(library / "TensileLibrary.dat").write_bytes(msgpack.packb(index))
if fault == "exit":
    parser.exit(3, "error: the assembler failed")
"""
INSTALLER = """#!/bin/sh
rm -rf build
mkdir -p build/release/clients/staging .git/hooks
echo "$@" > build/release/clients/staging/rocblas-bench
"""


def speeds(path):
    return {size[0]: speed for size, (_, speed) in yaml.safe_load(path.read_text())[7]}


def statuses(report):
    return {stage["name"]: stage["status"] for stage in report["stages"]}


@pytest.fixture(scope="module")
def example(new_terminal):
    return new_terminal().json("tune.library", "arcturus", "--example")


@pytest.fixture
def user(terminal, example):
    """A terminal with a rocBLAS tree, and tuning results in its work folder."""
    made_up = Path(example["work"], "example")
    shutil.copytree(made_up / "rocBLAS", terminal.folder / "rocBLAS")
    shutil.copytree(made_up / "make", terminal.folder / "w/make/first run")
    return terminal


@pytest.fixture
def tensile(user, write_tree):
    tools = ("llvm/bin/clang++", "llvm/bin/clang-offload-bundler", "llvm/bin/ld.lld", "bin/hipcc")
    files = dict.fromkeys([*tools, "include/hip/hip_runtime.h"], "#!/bin/sh\necho HIP version 1\n")
    user.environ["ROCM_PATH"] = str(write_tree(files, "rocm"))
    return write_tree({"Tensile/bin/TensileCreateLibrary": CREATE_LIBRARY}, "Tensile")


def test_the_example_is_labelled_and_runs_as_far_as_massage(example):
    assert list(statuses(example)) == ["provision", "collect", "efficiency", "merge", "massage"]
    assert example["example"] is True
    result = Path(example["logic"], "arcturus", NAME)
    assert speeds(result) == MERGED
    assert "made-up" in result.read_text().splitlines()[0]
    assert len(yaml.safe_load(result.read_text())[7]) == 2 * len(MERGED)


def test_the_report_shows_what_the_merge_changed(terminal, example):
    page = Path(terminal.json("tune.report", example["work"])["report"]).read_text()
    for part in ("[1024, 1024, 1, 1024]", "1.33", "[2048, 2048, 1, 2048]", "added", "made-up"):
        assert part in page


def test_all_that_is_missing_is_named_at_once_and_nothing_is_fetched(terminal, write_tree):
    empty = write_tree({})
    message = terminal.refusal(*TUNE, "--tensile-path", empty, status=1, ROCM_PATH=empty, PATH="")
    for part in (f"{terminal.folder}/w/make", "arcturus --example", "git is", "hipcc", "has no Te"):
        assert part in message
    assert not (terminal.folder / "w").exists()


def test_until_merge_needs_no_amd_software_and_reruns_only_what_changed(user):
    words = (*TUNE, "-p", "rocBLAS", "--until", "merge")
    assert "--sclk" in user.refusal(*words, status=1)
    assert "Check --sclk" in user.refusal(*words, "--sclk", "1.087", status=1)
    user.json(*words, *CLOCK, PATH="")
    merged = user.folder / "w/library/merge/arcturus" / NAME
    assert speeds(merged) == MERGED
    forced = user.json(*words, *CLOCK, "--policy", "forced")
    assert list(statuses(forced).values()) == ["skipped", "skipped", "skipped", "done"]
    assert speeds(merged) == MERGED | {4096: 83.984}


def test_two_runs_at_once_do_the_work_once(user):
    words = ("invoke", *TUNE, *CLOCK, "-p", "rocBLAS", "--until", "merge")
    with user.start(*words) as first, user.start(*words) as second:
        messages = first.communicate()[1] + second.communicate()[1]
    assert (first.returncode, second.returncode, messages.count(" done in ")) == (0, 0, 4)


def test_a_full_run_fetches_rocblas_and_the_tensile_that_it_pins(user, tensile, commit):
    rocblas = user.folder / "rocBLAS"
    pinned = commit(tensile)
    (tensile / "Tensile/bin/TensileCreateLibrary").write_text("raise SystemExit('too new')")
    commit(tensile)
    (rocblas / "tensile_tag.txt").write_text(pinned + "\n")
    (rocblas / "install.sh").write_text(INSTALLER)
    (rocblas / "install.sh").chmod(0o755)
    tagged = commit(rocblas, "v1")
    shutil.rmtree(rocblas / "library")
    commit(rocblas)
    words = (*TUNE, *CLOCK, "--rocblas-url", "rocBLAS", "--tensile-url", tensile)
    assert f"has no {LOGIC} at develop" in user.refusal(*words, status=1)
    report = user.json(*words, "-t", "v1", "--build-rocblas")
    assert set(statuses(report).values()) == {"done"}
    assert report["stages"][0]["facts"]["commits"] == {"rocBLAS": tagged, "Tensile": pinned}
    assert Path(report["library"], "TensileLibrary.dat").is_file()
    assert Path(report["rocblas_bench"]).is_file()
    assert statuses(user.json(*words, "-c", tagged[:8]))["create"] == "skipped"


def test_a_monorepo_brings_its_own_tensile(user, tensile, commit):
    monorepo = user.folder / "rocm-libraries"
    shutil.copytree(user.folder / "rocBLAS", monorepo / "projects/rocblas")
    shutil.copytree(tensile, monorepo / "shared/tensile")
    (monorepo / "projects/other.txt").touch()
    commits = dict.fromkeys(["rocBLAS", "Tensile"], commit(monorepo))
    assert user.json(*TUNE, *CLOCK, "--rocblas-url", monorepo, "-i", "x")["commits"] == commits
    assert not (user.folder / "w/rocblas/rocBLAS-x/projects/other.txt").exists()
    (monorepo / "projects/rocblas" / LOGIC / "archive" / NAME).unlink()
    report = user.json(*TUNE, *CLOCK, "-p", monorepo / "projects/rocblas")
    assert report["commits"] == commits | {"rocBLAS": commits["rocBLAS"] + "-edited"}


def test_the_drop_in_script_builds_rocblas_and_leaves_the_checkout_alone(
    user, tensile, checkout, write_tree
):
    rocblas = write_tree({"install.sh": INSTALLER, "build/mine": ""}, "my rocBLAS")
    shutil.copytree(user.folder / "rocBLAS", rocblas, dirs_exist_ok=True)
    before, script = sorted(rocblas.rglob("*")), checkout / "scripts/provision_verification.sh"
    words = (
        script,
        "-s1000",
        "w",
        "-p",
        rocblas,
        tensile,
        "--log-dir=my logs",
        "arcturus",
        "--json",
    )
    report = json.loads(user.run(*words).stdout)
    assert sorted(rocblas.rglob("*")) == before
    assert Path(report["rocblas_bench"]).read_text().startswith("-c -a gfx908 -t ")
    folders = {path.name for path in (user.folder / "w/library").iterdir()}
    assert folders >= {"exact", "merge", "asm_full", "archive", "massage", "tensile_library"}
    assert (user.folder / "my logs/merge.log").is_file()
    assert "-m 2048 -n 2048 -k 2048 --lda 2048" in Path(report["bench_lines"]).read_text()
    report = json.loads(user.run(*words, "--redo", "--install-dependencies").stdout)
    assert Path(report["rocblas_bench"]).read_text().startswith("-d ")
    assert "--no-massage" in user.run(script, "-h").stdout
    assert "got 2" in user.run(script, "w", "arcturus", status=2).stderr
    assert "needs a value" in user.run(script, "w", tensile, "hip", "--tag", status=2).stderr


@pytest.mark.long
def test_every_shipped_gpu_runs_the_example(terminal, checkout):
    names = {path.stem for path in (checkout / "configs/targets").iterdir()} - {"host", "cuda"}
    assert names >= {"vega20", "vega10", "mi25", "r9nano", "hip", "aldebaran", "navi31"}
    for name in names:
        (merged,) = terminal.json("tune.library", name, "--example")["merged"]
        assert (merged["new"], merged["added"], merged["improved"]) == (False, 1, 1), name


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit", "the assembler failed"),
        ("drop", "lacks size [2048, 2048, 1, 2048]"),
        ("text", "not an AMD GPU code object"),
    ],
)
def test_a_faulty_library_fails_the_run(user, tensile, fault, message):
    words = (*TUNE, *CLOCK, "-p", "rocBLAS", "--tensile-path", tensile)
    assert message in user.refusal(*words, status=1, FAULT=fault)
    assert (user.folder / "w/library/tensile_library").exists() == (fault != "exit")


def test_a_tensile_that_compresses_gets_a_bundler_that_can(user, tensile, write_tree):
    write_tree({"Tensile/BuildCommands/Shared.py": 'args = ["--compress"]'}, "Tensile")
    newer = write_tree({"clang-offload-bundler": "#!/bin/sh\necho --compress\n"}, "newer")
    words = (*TUNE, *CLOCK, "-p", "rocBLAS", "--tensile-path", tensile)
    assert "that has --compress" in user.refusal(*words, status=1, PATH="")
    assert Path(user.json(*words, PATH=newer)["library"], "TensileLibrary.dat").is_file()


def test_no_merge_builds_the_results_as_they_are(user, tensile):
    report = user.json(*TUNE, "-n", "-p", "rocBLAS", "--tensile-path", tensile)
    assert statuses(report)["merge"] == "off"
    assert report["stages"][-1]["facts"]["sizes"] == 3
    assert speeds(Path(report["logic"], NAME))[2048] == 12400


@pytest.mark.long
@pytest.mark.parametrize("place", ["", "arcturus"], ids=["flat", "per-gpu"])
def test_real_results_get_the_reference_meaning(terminal, reference, meaning, writable_copy, place):
    real, name = reference / "tensile", "arcturus_Cijk_Alik_Bljk_SB.yaml"
    rocblas = terminal.folder / "rocBLAS"
    writable_copy(real / ("rocblas-2024" if place else "rocblas-2021"), rocblas)
    base = real / "history/arcturus-2020-08/before" / name
    shutil.copyfile(base, rocblas / LOGIC / "asm_full" / place / name)
    shutil.copytree(real / "tuned/arcturus-rk-gflops", terminal.folder / "w/make/rk")
    report = terminal.json(*TUNE, "--rocblas-path", rocblas, "--sclk", "1087", "--until", "merge")
    got = meaning(Path(report["logic"], place, name).read_text(), 4)
    expected = meaning((real / "expected/merge/big-2020-anchors" / name).read_text(), 4)
    assert [(size, kernel) for size, _, kernel in got] == [(s, k) for s, _, k in expected]
    # AMD's own conversion cut the peak down to a whole number.
    assert [row[1] for row in got] == pytest.approx([row[1] for row in expected], abs=0.004)


@pytest.mark.parametrize(
    ("target", "run", "name", "folder"),
    [
        ("vega20", "vega20-bert", "vega20_Cijk_Ailk_Bljk_HB.yaml", "asm_full"),  # a stale archive
        ("mi25", "vega10-rnn", "vega10_Cijk_Ailk_Bjlk_SB.yaml", "archive"),  # its only copy
    ],
)
def test_no_size_of_rocblas_is_lost_whichever_folder_has_it(
    terminal, reference, meaning, target, run, name, folder
):
    real = reference / "tensile"
    text = (real / "tuned" / run / "3_LibraryLogic" / name).read_text()
    result = terminal.folder / "w/make/3_LibraryLogic/tuned.yaml"
    result.parent.mkdir(parents=True)
    result.write_text(text.replace("- vega10\n", "- mi25\n"))
    words = ("--work", "w", "-p", real / "rocblas-2021", "--until", "massage")
    report = terminal.json("tune.library", target, *words)
    assert report["stages"][-1]["facts"]["massaged"] == [name]
    got = meaning(Path(report["logic"], name).read_text())
    base = meaning((real / "rocblas-2021" / LOGIC / folder / name).read_text(), 4)
    assert {tuple(row[0]) for row in got} == {tuple(row[0]) for row in base + meaning(text, 4)}
    for size, speed, _ in meaning(text, 4):
        assert {each[1] for each in got if each[0] == size} == {speed}
