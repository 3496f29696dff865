"""`tune.library host`, and the library that it builds."""

import ctypes
import itertools
import random
import re
import shutil
import signal
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml

from hostfit.hwinfo import probe
from hostfit.tasks import data_file
from hostfit.tuner import load_target
from hostfit.tuner.gemm import Size
from hostfit.tuner.host import HostOptions, HostPipeline

pytestmark = pytest.mark.device

SHAPES = "name,m,n,k,trans_a,trans_b,type\nup,70,9,50,T,N,\n<i>wide,130,150,90,N,T,f64\n"
TUNE = ("tune.library", "host", "--shapes", "sizes.csv", "--budget", "6")
ROW_MAJOR, COLUMN_MAJOR, PLAIN, TRANSPOSED = 101, 102, 111, 112

PROJECT = """cmake_minimum_required(VERSION 3.18)
project(app C)
find_package(hostfit_gemm REQUIRED)
add_executable(app app.c)
target_link_libraries(app hostfit::gemm)
enable_testing()
add_test(app app)
"""
APP = """#include <hostfit_gemm.h>
static int refused;
void xerbla_(const char *name, const int *position) { refused = name[0] == 'D' ? *position : -1; }
int main(void) {
    double two = 2, c = 1;
    int one = 1, none = -1;
    dgemm_("n", "T", &one, &one, &one, &two, &two, &one, &two, &one, &two, &c, &one);
    dgemm_("n", "T", &one, &none, &one, &two, &two, &one, &two, &one, &two, &c, &one);
    return c != 10 || refused != 4;
}
"""
THREADS = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <hostfit_gemm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static void multiply(void) {
    float *a = calloc(90000, 4), *c = calloc(90000, 4);
    cblas_sgemm(102, 111, 111, 300, 300, 300, 1, a, 300, a, 300, 0, c, 300);
}
static int started;
int pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *with) {
    __atomic_add_fetch(&started, 1, __ATOMIC_RELAXED);
    return ((typeof(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(id, how, run, with);
}
int main(int count, char **words) {
#pragma omp parallel if (count > 1)
    multiply();
    printf("%d", 1 + started);
}
"""


@pytest.fixture(scope="module")
def tuned(new_terminal):
    """One real run: its terminal and its report."""
    terminal = new_terminal()
    (terminal.folder / "sizes.csv").write_text(SHAPES)
    return terminal, terminal.json(*TUNE)


@pytest.fixture
def again(tuned, terminal):
    """A terminal with its own copy of that run's folder."""
    shutil.copytree(tuned[0].folder, terminal.folder, dirs_exist_ok=True)
    return terminal


@pytest.fixture(scope="module")
def sgemm(tuned):
    function = ctypes.CDLL(tuned[1]["library"]).cblas_sgemm
    operand = [np.ctypeslib.ndpointer(np.float32), ctypes.c_int]
    scalar = ctypes.c_float
    function.argtypes = [*[ctypes.c_int] * 6, scalar, *operand, *operand, scalar, *operand]
    return function


def statuses(report):
    return {stage["name"]: stage["status"] for stage in report["stages"]}


def assert_multiplies(sgemm, order, trans_a, trans_b, m, n, k, alpha=1.0, beta=0.0):
    rng, layout = np.random.default_rng(m), "C" if order == ROW_MAJOR else "F"
    shapes = (k, m) if trans_a else (m, k), (n, k) if trans_b else (k, n), (m, n)
    a, b, c = (np.asarray(rng.uniform(-1, 1, each), np.float32, layout) for each in shapes)
    product = (a.T if trans_a else a).astype(float) @ (b.T if trans_b else b).astype(float)
    expected = alpha * product + beta * c
    if beta == 0:
        c[:] = np.nan
    lda, ldb, ldc = (max(1, each[order == ROW_MAJOR]) for each in shapes)
    sgemm(order, PLAIN + trans_a, PLAIN + trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    np.testing.assert_allclose(c, expected, atol=1e-4)


def test_a_run_reports_each_size_and_leaves_a_log_for_each_stage(tuned):
    report = tuned[1]
    assert statuses(report) == dict.fromkeys(
        ["search", "merge", "build", "verify", "benchmark", "preload"], "done"
    )
    assert all(Path(stage["log"]).read_text() for stage in report["stages"])
    assert report["trials_run"] >= 2
    assert report["trials_reused"] == 0
    assert [row["name"] for row in report["sizes"]] == ["up", "<i>wide"]
    for row in report["sizes"]:
        assert row["ratio"] == pytest.approx(row["gflops"] / row["baseline_gflops"], rel=0.02)


@pytest.mark.parametrize("size", [(70, 9, 50), (130, 150, 90), (9, 70, 50), (33, 5, 0), (1, 1, 1)])
def test_the_library_is_a_cblas_sgemm(sgemm, size):
    for order, trans_a, trans_b in itertools.product((ROW_MAJOR, COLUMN_MAJOR), (0, 1), (0, 1)):
        for alpha, beta in ((1, 0), (-0.5, 2), (0, 1)):
            assert_multiplies(sgemm, order, trans_a, trans_b, *size, alpha, beta)


def test_many_threads_may_call_it_at_once(sgemm):
    calls = [(1, 0, 70, 9, 50), (0, 1, 130, 150, 90), (0, 0, 200, 190, 180)] * 10
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda call: assert_multiplies(sgemm, COLUMN_MAJOR, *call), calls))


def test_a_forked_child_may_call_it_and_a_bad_argument_changes_nothing(tuned):
    code = """if True:
        import ctypes, os, signal, sys
        sgemm, one = ctypes.CDLL(sys.argv[1]).cblas_sgemm, ctypes.c_float(1)
        a, c = (ctypes.c_float * 160000)(*[1] * 160000), (ctypes.c_float * 160000)()
        call = lambda lda: sgemm(102, 111, 111, 400, 400, 400, one, a, lda, a, 400, one, c, 400)
        call(400), call(399)
        if os.fork():
            sys.exit(os.wait()[1] != 0)
        signal.alarm(60)
        call(400)
        print(set(c))
    """
    terminal, report = tuned
    result = terminal.run(sys.executable, "-c", code, report["library"])
    assert result.stdout == "{800.0}\n"
    assert "argument 9 is not valid" in result.stderr


def test_it_exports_nothing_else(tuned, program):
    terminal, report = tuned
    symbols = terminal.run(program("nm"), "-D", "--defined-only", report["library"]).stdout
    own = (
        "sgemm_strided",
        "dgemm_strided",
        "gemm_mixed",
        "packed_bytes",
        "attention",
        "pack",
        "linear",
    )
    standard = {"cblas_dgemm", "cblas_sgemm", "dgemm_", "sgemm_"}
    assert set(symbols.split()[2::3]) == standard | {f"hostfit_{each}" for each in own}


def test_a_second_run_does_no_work_and_shows_the_same_table(tuned, again):
    report = again.json(*TUNE)
    assert set(statuses(report).values()) == {"skipped"}
    assert (report["trials_run"], report["trials_reused"]) == (0, tuned[1]["trials_run"])
    header, up, *_ = again.invoke(*TUNE).stdout.splitlines()
    assert header.split() == ["name", "size", "kernel", "GFLOP/s", "speed-up"]
    assert up.split()[:3] == ["up", "70x9x50", "TN"]


@pytest.mark.long
def test_new_sizes_are_merged_with_earlier_ones(again):
    logic = again.folder / "work/host/library/merge/host.yaml"
    before = yaml.safe_load(logic.read_text())["rows"]
    (again.folder / "sizes.csv").write_text("M;N;K\n5;6;7\n")
    assert again.json(*TUNE, "--until", "merge")["logic"] == str(logic)
    added, *kept = yaml.safe_load(logic.read_text())["rows"]
    assert (kept, added["size"]["k"]) == (before, 7)


def test_results_from_another_machine_are_refused(again):
    logic = again.folder / "work/host/library/merge/host.yaml"
    data = yaml.safe_load(logic.read_text())
    data["machine"]["model_name"] = "Another"
    logic.write_text(yaml.safe_dump(data))
    assert "model_name is Another there" in again.refusal(*TUNE, status=1)


def test_every_obstacle_is_named_before_anything_is_written(terminal):
    (terminal.folder / "sizes.csv").write_text("m,n,k\n9000000,9000000,9\n")
    message = terminal.refusal(*TUNE, "--threads", "99999", status=1, CC="no-such-cc")
    for part in ("3 prerequisites", "no-such-cc", "99999 threads", "9000000x9000000x9"):
        assert part in message
    assert not (terminal.folder / "work").exists()


def test_the_netlib_testers_pass_with_the_library_preloaded(tuned, terminal, lacking):
    folder = next(Path("/usr/lib").glob("*/blas/xblat3s"), None) or lacking("libblas-test")
    library = Path(tuned[1]["library"])  # LD_PRELOAD cannot hold the space in its path
    environ = {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": f"{folder.parent}:{library.parent}"}
    for letter in "sd":
        for tester, given, symbol, passes in (
            (f"xblat3{letter}", f"{letter}blat3.in", f"{letter}gemm_", 2),
            (f"x{letter}cblat3", f"{letter}in3", f"cblas_{letter}gemm", 3),
        ):
            line = f'LD_DEBUG=bindings "$0"/{tester} < "$0"/{given}'
            result = terminal.run("sh", "-c", line, folder.parent, **environ)
            assert f"libhostfit_gemm.so [0]: normal symbol `{symbol}'" in result.stderr
            text = result.stdout + "".join(
                p.read_text() for p in terminal.folder.glob(f"{letter}*.out")
            )
            assert len(re.findall(rf"(?i){symbol.rstrip('_')} +PASSED", text)) >= passes, text
            assert "*****" not in text


def test_it_is_found_by_cmake_and_pkg_config_wherever_it_is_moved(
    tuned, terminal, write_tree, program
):
    prefix = shutil.copytree(
        Path(tuned[1]["library"]).parents[1], write_tree({}, "moved") / "prefix"
    )
    project = write_tree({"CMakeLists.txt": PROJECT, "app.c": APP})
    words = ("--source", project, "--set", f"CMAKE_PREFIX_PATH={prefix}")
    assert terminal.json("build.run", *words)["tests"]["passed"] == ["app"]
    line = f'cc "$0" $({program("pkg-config")} --cflags --libs hostfit_gemm) && ./a.out'
    environ = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    terminal.run("sh", "-c", line, project / "app.c", **environ)


@pytest.mark.parametrize(("threads", "is_nested", "most"), [(1, 0, 1), (2, 0, 2), (2, 1, 2)])
def test_it_keeps_to_omp_num_threads_and_is_serial_in_a_parallel_region(
    tuned, terminal, threads, is_nested, most
):
    (terminal.folder / "app.c").write_text(THREADS)
    library = Path(tuned[1]["library"])
    terminal.run("cc", "-fopenmp", f"-I{library.parents[1]}/include", "app.c", library)
    environ = {
        "OMP_NUM_THREADS": threads,
        "OMP_MAX_ACTIVE_LEVELS": 4,
        "LD_LIBRARY_PATH": library.parent,
    }
    count = terminal.run("./a.out", *["nested"] * is_nested, **environ).stdout
    expected = most if is_nested else min(most, tuned[1]["threads"])
    assert int(count) == expected


@pytest.mark.long
def test_the_baseline_is_the_faster_of_gemm_and_gemv_and_sizes_past_the_table_are_served(
    terminal, host_logic, monkeypatch
):
    # Its gemm loses to anything, and its gemv, which does nothing, beats anything.
    terminal.compile("rival.so", "int usleep(); void sgemm_() { usleep(50000); } void sgemv_() {}")
    sizes = [Size(2048, 1, 512), Size(8, 2, 8), Size(8, 3, 8)]
    host_logic(logic := terminal.folder / "logic.yaml", sizes, 1)
    monkeypatch.setattr("hostfit.tuner.engine.pipeline._MOST_SHOWN", 1)
    options = HostOptions(logic=logic, threads=1, blas=terminal.folder / "rival.so")
    target = load_target(data_file("targets", "host"))
    results = HostPipeline(target, probe(), terminal.folder / "work", options).run().results
    (row,) = results["sizes"]
    assert (row["size"], row["ratio"] < 1) == ("2048x1x512 NN", True)
    assert (row["baseline_gflops"] > row["gflops"], results["geometric_mean"] < 1) == (True, True)
    assert results["served"] == ["8x2x8 NN", "8x3x8 NN"]


@pytest.mark.long
def test_adding_a_size_tunes_only_that_one(tuned, again):
    (again.folder / "sizes.csv").write_text(SHAPES + "new,5,6,7,N,N,\n")
    again.invoke(*TUNE, "--until", "search")
    log = (again.folder / "work/host/logs/search.log").read_text()
    assert set(re.findall(r"(?m)^(\d+x.*?): ", log)) == {"5x6x7 NN"}


@pytest.mark.long
def test_a_log_is_tuned_cold_and_a_size_too_large_for_the_budget_is_named(terminal):
    lines = ["MKL_VERBOSE SGEMM(T,N,64,4,96,0x1,0x2,96,0x3,96,0x4,0x5,64) 1.2us"] * 3
    lines += ["rocblas-bench -f gemm -m 3000 -n 3000 -k 3000", "other output"]
    (terminal.folder / "run.log").write_text("\n".join(lines))
    words = ("--shapes=run.log", "--budget=2", "--cold", "--until=search")
    report = terminal.json("tune.library", "host", *words)
    assert ([*report["stages"][0]["facts"]["history"]], report["unfinished"]) == (["64x4x96 TN"], 1)


def test_the_report_is_one_page_that_keeps_names_as_text(again):
    page = Path(again.json("tune.report")["report"]).read_text()
    assert ("&lt;i&gt;wide" in page, "<i>" in page, page.count("<polyline")) == (True, False, 2)
    assert not re.search(r"(src|href)=|url\(|<script|renew", page)
    assert "tune.library" in again.refusal("tune.report", "--work", "xdg", status=1)


@pytest.mark.long
def test_a_library_built_from_a_logic_file_has_a_report_too(again):
    (again.folder / "work/host/.hostfit/search.json").unlink()
    again.invoke("tune.library", "host", "--logic", "work/host/library/merge/host.yaml")
    page = Path(again.json("tune.report")["report"]).read_text()
    assert ("Built from a logic file" in page, page.count("<meter")) == (True, 2)


def stored_trials(terminal):
    path = terminal.folder / "work/host/trials.sqlite"
    with closing(sqlite3.connect(path)) as store:
        return set(store.execute("SELECT size, candidate, verdict, seconds FROM trials"))


@pytest.mark.long
def test_a_run_ended_at_random_points_loses_no_trial_and_resumes(terminal):
    (terminal.folder / "sizes.csv").write_text(SHAPES)
    log, rng, stored = terminal.folder / "work/host/logs/search.log", random.Random(0), set()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        log.unlink(missing_ok=True)
        with terminal.start("invoke", *TUNE[:-1], "600") as process:
            while not (log.exists() and "GFLOP/s" in log.read_text()):
                assert process.poll() is None
                time.sleep(0.01)
            time.sleep(rng.random())
            process.send_signal(ending)
            assert "Traceback" not in process.communicate()[1]  # its workers have gone too
        before, stored = stored, stored_trials(terminal)
        assert before < stored
        assert len(stored - before) >= log.read_text().count("GFLOP/s") - log.read_text().count(
            "winner"
        )
    report = terminal.json(*TUNE, "--until", "search")
    assert report["stages"][0]["reason"] == "its last run did not finish"
    assert report["trials_reused"] == len(stored)


@pytest.mark.long
def test_a_full_disk_ends_the_run_with_a_message_and_loses_no_trial(again):
    before = stored_trials(again)
    # No file may grow past 100 KiB, which the store's journal soon does.
    line = 'trap "" XFSZ; ulimit -f 200; exec invoke "$@"'
    result = again.run("sh", "-c", line, "sh", *TUNE[:-1], "60", status=1)
    assert "Is the disk full?" in result.stderr
    assert before < (stored := stored_trials(again))
    assert {row[2] for row in stored} == {"ok"}
    assert again.json(*TUNE, "--until", "search")["trials_reused"] == len(stored)
