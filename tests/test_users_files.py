"""No task loses a file that the user did not name for it."""

import os
import re
import shutil
from pathlib import Path

import pytest

NAME = "arcturus_Cijk_Ailk_Bljk_SB.yaml"
EXAMPLE = ("tune.library", "arcturus", "--example")


@pytest.fixture(scope="module")
def example(new_terminal):
    return Path(new_terminal().json(*EXAMPLE)["work"])


@pytest.fixture
def work(terminal, example):
    return shutil.copytree(example, terminal.folder / "w")


def test_a_projects_own_folders_and_logs_stay_as_they_are(terminal):
    mine = [terminal.folder / name for name in ("logs/merge.log", "configs/model.yaml")]
    for path in mine:
        path.parent.mkdir()
        path.write_text("mine")
    assert "configs is not hostfit's" in terminal.refusal(*EXAMPLE, "--work=.", status=1)
    assert not (terminal.folder / ".hostfit").exists()
    assert mine.pop().read_text() == "mine"
    shutil.rmtree(terminal.folder / "configs")
    logs = {each["name"]: each["log"] for each in terminal.json(*EXAMPLE, "--work=.")["stages"]}
    assert (Path(logs["merge"]).name, mine.pop().read_text()) == ("merge.1.log", "mine")


def test_a_real_run_has_no_use_for_a_folder_named_example(terminal, example):
    shutil.copytree(example / "example/make", terminal.folder / "make")
    (mine := terminal.folder / "example/mine.py").parent.mkdir()
    mine.touch()
    words = ("--work=.", "--until=merge", "--sclk=1000", "-p", example / "example/rocBLAS")
    terminal.invoke("tune.library", "arcturus", *words)
    shutil.rmtree(terminal.folder / "make")
    assert "example is not hostfit's" in terminal.refusal(*EXAMPLE, "--work=.", status=1)
    assert mine.exists()


def test_a_report_replaces_only_an_untouched_report(terminal, work):
    (page := work / "report.html").write_text("mine")
    for words in (("--plan",), ()):
        assert terminal.json("tune.report", "w", *words)["report"].endswith("/report.1.html")
    assert page.read_text() == "mine"
    # As an earlier release left it: with no receipt, and then edited.
    page.write_text((work / "report.1.html").read_text() + "my note")
    assert terminal.json("tune.report", "w")["report"] == str(page)
    assert (work / "report.html.~1~").read_text().endswith("my note")
    terminal.invoke("tune.report", "w")
    assert len([*work.glob("report*")]) == 3


def test_a_trace_keeps_a_workload_that_was_edited(terminal):
    terminal.compile("libblas.so", "void sgemm_() {}")
    call = 'sgemm_("N", "N", &n, &n, &n, x, x, &n, x, &n, x, x, &n);'
    source = f"void sgemm_(); int main(void) {{ int n = 1; float x[1] = {{0}}; {call} }}"
    terminal.compile("app", source, "./libblas.so")
    terminal.invoke("tune.trace", "--", "./app")
    with (terminal.folder / "work/trace.csv").open("a") as file:
        file.write("# mine\n")
    assert "trace.csv.~1~" in terminal.invoke("tune.trace", "--", "./app").stderr
    assert "# mine" in (terminal.folder / "work/trace.csv.~1~").read_text()


def test_a_step_keeps_what_has_its_results_name_in_the_folder(terminal, work):
    words = ("tune.massage", work / "library/exact", "out")
    (there := terminal.folder / "out" / NAME).parent.mkdir()
    there.write_text("my: settings")
    assert "not a logic file" in terminal.refusal(*words)
    shutil.copy(other := work / "library/archive" / NAME, there)
    assert f"{NAME}.~1~" in terminal.invoke(*words, "--plan").stderr
    assert os.listdir(there.parent) == [NAME]
    for _ in range(2):
        terminal.invoke(*words)
    assert sorted(os.listdir(there.parent)) == [NAME, f"{NAME}.~1~"]
    assert there.with_name(f"{NAME}.~1~").read_text() == other.read_text()


def test_a_merge_of_the_hosts_logic_keeps_it_too(terminal, checkout):
    first, second = (checkout / "tests/released" / each for each in ("", "0.2.0"))
    shutil.copyfile(first / "host.yaml", terminal.folder / "host.yaml")
    terminal.invoke("tune.merge", second / "host.yaml", second / "host.yaml", ".")
    assert (terminal.folder / "host.yaml.~1~").read_text() == (first / "host.yaml").read_text()


def test_a_few_gflops_of_a_tiny_size_are_not_taken_for_percent(terminal, work):
    """They would replace rocBLAS's rows, however slow they are."""
    results = work / "example/make"
    text = (path := results / "3_LibraryLogic" / NAME).read_text()
    path.write_text(re.sub(r"\b\d{4,5}\.0\b", "40.0", re.sub(r"\b(10|20|40)\d\d\b", r"\1", text)))
    base, clock = work / "library/asm_full", ("--sclk", "1000")
    shutil.copytree(results, terminal.folder / "real/make")
    library = ("tune.library", "arcturus", "--work=real", "--until=merge", *clock)
    for words in (
        ("tune.merge", base, results, "out"),
        ("tune.efficiency", results, results, *clock),
        (*library, "--rocblas-path", work / "example/rocBLAS"),
    ):
        assert "--unit gflops" in terminal.refusal(*words, status=1)
    terminal.invoke("tune.efficiency", results, results, *clock, "--unit=gflops")
    assert terminal.json("tune.merge", base, results, "out")["added"] == 3


def test_out_never_costs_a_task_its_input(terminal, checkout):
    guest = shutil.copy(checkout / "packages/hwinfo/tests/zen3-guest.tar.xz", terminal.folder)
    shutil.copy(checkout / "configs/presets/glibc.yaml", terminal.folder)
    (terminal.folder / "job.flags").write_text("# why\n--v=1\n")
    (terminal.folder / "a.cc").write_text('DEFINE_bool(a, true, "");')
    for words in (
        ("env.init", "--snapshot", guest, "--out", guest),
        ["env.init", "--preset", "glibc.yaml", "--out", "glibc.yaml"],
        ["flags.export", "--catalog", "glog", "--out", "job.flags", "--", "--flagfile=job.flags"],
        ["flags.import", "a.cc", "--out", "a.cc", "--force"],
    ):
        assert "which is being read" in terminal.invoke(*words, status=2).stderr
    (terminal.folder / "a.csv").write_text(text := "m,n,k,note\n1,2,3,mine\n")
    terminal.invoke("tune.shapes", "a.csv", "--out", "a.csv")
    assert (terminal.folder / "a.csv.~1~").read_text() == text
